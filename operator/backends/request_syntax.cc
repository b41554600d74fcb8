#include "operator/backends/request_syntax.h"

#include <algorithm>
#include <cctype>

#include "operator/base/text.h"
#include "operator/model/node.h"

namespace allot {
namespace {

Result<Share> ParseFraction(std::string_view text) {
  const auto millionths = ParseQuantity(Trim(text), Scale::kMillionths, Round::kDown);
  if (millionths && *millionths > 0 && ParseQuantity(Trim(text), Scale::kMillionths) <= kMillion) {
    return Share::Fraction(*millionths);
  }
  const std::string_view hint = text.find(',') != std::string_view::npos ? "; write it with a decimal point"
                                : text.find('%') != std::string_view::npos
                                    ? "; write it as a decimal, not a percentage"
                                    : "";
  return Fail("{} is {}: it must be a number from 0.000001 to 1, such as \"0.5\"{}", keys::kFraction,
              Quote(text), hint);
}

Result<Share> ParseMemory(std::string_view text) {
  if (const std::optional<std::int64_t> mib = ParseMib(text)) return Share::Mib(*mib);
  return Fail(
      "{} is {}: it must be a whole number of MiB from 1 to {}, such as \"8192\", or a quantity such as "
      "\"20Gi\"",
      keys::kMemory, Quote(text), kMaxGpuMib);
}

Result<std::int64_t> ParseWhole(std::string_view key, JsonView value, std::int64_t most,
                                std::int64_t least = 0) {
  const std::string text = value.Scalar();
  const auto up = ParseQuantity(Trim(text));
  if (up && up == ParseQuantity(Trim(text), Scale::kUnits, Round::kDown) && *up >= least && *up <= most)
    return *up;
  return Fail("{} is {}: it must be a whole number from {} to {}", key, Quote(text), least, most);
}

// The API server records who wrote which field before it calls any webhook, so what those add has no owner.
// Once the pod is wired, its annotation says which container was meant.
bool WrittenByAuthor(const PodView& pod, const ContainerView& container) {
  if (pod.annotations[keys::kWiredFor] || pod.annotations[keys::kKaiConfigMap]) return false;
  const std::string entry = fmt::format(R"(k:{{"name":"{}"}})", container.name());
  for (const JsonView manager : pod.metadata["managedFields"].Items()) {
    if (manager["fieldsV1"]["f:spec"]["f:containers"][entry]) return true;
  }
  return false;
}

Result<const ContainerView*> FractionContainer(const PodView& pod) {
  const JsonView named = pod.annotations[keys::kContainerName];
  std::vector<std::string> names;
  for (const ContainerView& container : pod.containers) {
    if (!named && container.kind == ContainerKind::kApp && WrittenByAuthor(pod, container)) return &container;
  }
  for (const ContainerView& container : pod.containers) {
    if (named ? container.name() == Trim(named.View()) : container.kind == ContainerKind::kApp)
      return &container;
    names.emplace_back(container.name());
  }
  if (!named) return Fail("the pod has no container to give the GPU to");
  return Fail("{} is {}: it must be one of the pod's containers ({})", keys::kContainerName,
              Quote(named.View()), Join(names, ", "));
}

Result<Ask> ParseKaiAsk(const PodView& pod) {
  const JsonView fraction = pod.annotations[keys::kFraction];
  const JsonView memory = pod.annotations[keys::kMemory];
  if (fraction && memory) {
    return Fail("{} is {} and {} is {}: give only one of them", keys::kFraction, Quote(fraction.View()),
                keys::kMemory, Quote(memory.View()));
  }
  const Result<Share> share = fraction ? ParseFraction(fraction.View()) : ParseMemory(memory.View());
  if (!share) return Fail(share);
  const JsonView devices = pod.annotations[keys::kDeviceCount];
  const Result<std::int64_t> count = devices ? ParseWhole(keys::kDeviceCount, devices, kMaxGpusPerPod, 1) : 1;
  if (!count) return Fail(count);
  const Result<const ContainerView*> chosen = FractionContainer(pod);
  if (!chosen) return Fail(chosen);

  // On a vGPU backend, admission itself has given that container the plugin's count resource.
  const auto wired = ParseBackend(pod.annotations[keys::kWiredFor].View());
  for (const ContainerView& container : pod.containers) {
    for (const std::string_view list : {"limits", "requests"}) {
      for (const auto& [name, value] : container.json["resources"][list].Fields()) {
        if (wired && IsVgpu(*wired) && &container == *chosen && name == DialectOf(*wired).count) continue;
        if (name.starts_with(keys::kWholeGpu) || name.starts_with("nvidia.com/mig-") ||
            name.starts_with("volcano.sh/vgpu-")) {
          return Fail("{} cannot be combined with {} ({} in container {}): remove one of them",
                      fraction ? keys::kFraction : keys::kMemory, name, Quote(value.Scalar()),
                      Quote(container.name()));
        }
      }
    }
  }
  return Ask{(*chosen)->position, (*chosen)->kind, static_cast<int>(*count), *share};
}

// A count of zero means that the container uses no GPU.
Result<Ask> ParseVgpuAsk(const ContainerView& container, Backend syntax, const Settings& settings) {
  const keys::VgpuDialect& names = DialectOf(syntax);
  const bool hami = syntax == Backend::kHami;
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

Result<> ParseAsks(const PodView& pod, const Settings& settings, bool hami_cluster, ParsedRequest& parsed) {
  if (pod.annotations[keys::kFraction] || pod.annotations[keys::kMemory]) {
    return ParseKaiAsk(pod).map([&parsed](const Ask& ask) { parsed.request.asks.push_back(ask); });
  }
  for (const keys::Key key : {keys::kDeviceCount, keys::kContainerName}) {
    if (const JsonView value = pod.annotations[key]) {
      return Fail("{} is {}, but the pod has neither {} nor {}", key, Quote(value.View()), keys::kFraction,
                  keys::kMemory);
    }
  }
  const auto speaks = [&pod](const keys::VgpuDialect& names) {
    return pod.HasResource(names.memory) || pod.HasResource(names.percentage) || pod.HasResource(names.cores);
  };
  const bool volcano = speaks(keys::kVolcano) || pod.HasResource(keys::kVolcano.count);
  const bool hami = speaks(keys::kHami);
  const bool plain = pod.HasResource(keys::kWholeGpu);
  if (volcano && (hami || plain))
    return Fail("volcano.sh/vgpu-* resources cannot be combined with nvidia.com/gpu* ones: use one kind");
  if (!volcano && !hami && !(plain && hami_cluster)) return {};

  parsed.syntax = volcano ? Backend::kVolcano : Backend::kHami;
  for (const ContainerView& container : pod.containers) {
    const Result<Ask> ask = ParseVgpuAsk(container, parsed.syntax, settings);
    if (!ask) return Fail(ask);
    if (ask->count > 0) parsed.request.asks.push_back(*ask);
  }
  return {};
}

Result<> ParsePolicies(JsonView annotations, ParsedRequest& parsed) {
  constexpr keys::Key kNodePolicy = "hami.io/node-scheduler-policy";
  constexpr keys::Key kGpuPolicy = "hami.io/gpu-scheduler-policy";
  for (const keys::Key key : {kNodePolicy, keys::kPolicy}) {
    const JsonView value = annotations[key];
    if (!value) continue;
    parsed.node_policy = ParsePolicy(Trim(value.View()));
    if (!parsed.node_policy)
      return Fail("{} is {}: it must be binpack, spread or fragmentation", key, Quote(value.View()));
    if (key == keys::kPolicy) parsed.request.gpu_policy = parsed.node_policy;
  }
  for (const std::string& word : SplitList(annotations[kGpuPolicy].View())) {
    if (word == "mutex") {
      parsed.request.exclusive = true;
    } else if (word == "numa" || word == "topology-aware") {
      parsed.warnings.push_back(fmt::format("{}: Allot does not rank GPUs by {}", kGpuPolicy, Quote(word)));
    } else if (!ParsePolicy(word)) {
      return Fail("{} has {}: it must list binpack, spread, mutex, numa or topology-aware", kGpuPolicy,
                  Quote(word));
    } else if (!parsed.request.gpu_policy) {
      parsed.request.gpu_policy = ParsePolicy(word);
    }
  }
  return {};
}

Result<> ParseSelection(JsonView annotations, ParsedRequest& parsed) {
  const auto list = [annotations](keys::Key key, keys::Key other = {}) {
    return SplitList(annotations[key].Str() + "," + annotations[other].Str());
  };
  parsed.request.uuids = {list("nvidia.com/use-gpuuuid", "volcano.sh/vgpu-use-gpuuuid"),
                          list("nvidia.com/nouse-gpuuuid", "volcano.sh/vgpu-nouse-gpuuuid")};
  parsed.models = {list("nvidia.com/use-gputype"), list("nvidia.com/nouse-gputype")};
  for (auto* items : {&parsed.models.allowed, &parsed.models.denied}) {
    for (std::string& item : *items)
      item = item.starts_with('=') ? "=" + CanonicalModel(item.substr(1)) : CanonicalModel(item);
  }
  parsed.request.one_numa_node = annotations["nvidia.com/numa-bind"].View() == "true";
  for (const keys::Key key : {"nvidia.com/vgpu-mode", "volcano.sh/vgpu-mode"}) {
    const std::string_view mode = annotations[key].View();
    if (!mode.empty() && mode.find("hami-core") == std::string_view::npos) {
      return Fail(
          "{} is {}: Allot places pods only in mode hami-core; it accounts for MIG devices but does not "
          "place on them",
          key, Quote(mode));
    }
  }
  return {};
}

}  // namespace

std::optional<std::int64_t> ParseMib(std::string_view text) {
  const std::string_view trimmed = Trim(text);
  const bool has_unit = !trimmed.empty() && std::isalpha(static_cast<unsigned char>(trimmed.back())) != 0;
  std::optional<std::int64_t> mib = has_unit ? std::nullopt : ParseInt(trimmed);
  // Less than a MiB is a slip such as "512m", which means 0.512 bytes.
  if (const auto bytes = has_unit ? ParseQuantity(trimmed) : std::nullopt; bytes && *bytes >= kMebibyte) {
    mib = (*bytes + kMebibyte - 1) / kMebibyte;
  }
  return mib >= 1 && mib <= kMaxGpuMib ? mib : std::nullopt;
}

Result<ParsedRequest> ParseRequest(const PodView& pod, const Settings& settings, bool hami_cluster) {
  ParsedRequest parsed;
  return ParseAsks(pod, settings, hami_cluster, parsed)
      .and_then([&] { return ParsePolicies(pod.annotations, parsed); })
      .and_then([&] { return ParseSelection(pod.annotations, parsed); })
      .map([&] { return std::move(parsed); });
}

}  // namespace allot
