#include <algorithm>
#include "operator/backends/vgpu/dialect.h"
#include "operator/backends/vgpu/rules.h"
#include "operator/base/text.h"

namespace allot {
namespace {

// A count of zero means that the container uses no GPU.
Result<Ask> ParseVgpuAsk(const ContainerView& container, Backend syntax, const Settings& settings) {
  const keys::VgpuDialect& names = DialectOf(syntax);
  const bool hami = syntax == kHamiBackend;
  const std::int64_t factor = MemoryFactorOf(syntax, settings);
  std::string error;
  const auto read = [&](std::string_view name, std::int64_t most) -> std::optional<std::int64_t> {
    const JsonView value = container.Resource(name);
    if (!value) return std::nullopt;
    const Result<std::int64_t> number = ParseWhole(name, value, most);
    if (!number && error.empty()) error = number.error();
    return number.value_or(0);
  };
  const auto count = read(names.count, kMaxGpusPerPod);
  const auto memory = read(names.memory, kMaxGpuMib / factor);
  const auto percent = read(names.percentage, 100);
  const auto cores = read(names.cores, hami ? kMillion : 100);  // HAMi reads more than 100 as 100.
  if (!error.empty()) return Fail("container {}: {}", Quote(container.name()), error);
  if (!hami && !count && !memory && (percent || cores)) {
    return Fail("container {}: {} needs {} beside it", Quote(container.name()),
                percent ? names.percentage : names.cores, names.count);
  }

  Ask ask{container.position, container.kind,
          static_cast<int>(count.value_or(memory || percent || cores ? 1 : 0))};
  const bool percent_wins = percent > 0 && (!hami || memory.value_or(0) == 0);
  if (percent_wins) {
    ask.memory = Share::Fraction(*percent * kMillion / 100);
  } else if (memory > 0) {
    ask.memory = Share::Mib(*memory * factor);
  } else {
    ask.memory = hami && settings.hami.default_memory > 0 ? Share::Mib(settings.hami.default_memory)
                                                          : Share::Fraction(kMillion);
  }
  const int default_cores = !hami                                     ? 0
                            : percent == 100 || (!memory && !percent) ? 100
                                                                      : settings.hami.default_cores;
  ask.cores = static_cast<int>(std::min<std::int64_t>(cores.value_or(default_cores), 100));
  return ask;
}

}  // namespace

Result<std::vector<Ask>> ParseVgpuAsks(const PodView& pod, Backend syntax, const Settings& settings,
                                       bool serves) {
  const auto speaks = [&pod](const keys::VgpuDialect& names) {
    return pod.HasResource(names.memory) || pod.HasResource(names.percentage) || pod.HasResource(names.cores);
  };
  const keys::VgpuDialect& names = DialectOf(syntax);
  const bool volcano = syntax == kVolcanoBackend;
  std::vector<Ask> asks;
  if (!speaks(names) && !((volcano || serves) && pod.HasResource(names.count))) return asks;
  const keys::VgpuDialect& other = volcano ? keys::kHami : keys::kVolcano;
  if (speaks(other) || pod.HasResource(other.count))
    return Fail("volcano.sh/vgpu-* resources cannot be combined with nvidia.com/gpu* ones: use one kind");
  for (const ContainerView& container : pod.containers) {
    const Result<Ask> ask = ParseVgpuAsk(container, syntax, settings);
    if (!ask) return Fail(ask);
    if (ask->count > 0) asks.push_back(*ask);
  }
  return asks;
}

}  // namespace allot
