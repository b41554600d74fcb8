#include "operator/backends/vgpu/mig.h"

#include <algorithm>
#include <map>

#include "operator/base/json_value.h"
#include "operator/base/text.h"

namespace allot {
namespace {

constexpr int kMostSlices = 32;

std::string NameOf(JsonView profile, JsonView placement) {
  return fmt::format("{}@{}@{}", profile.View(), placement["start"].IntUpTo(kMostSlices),
                     placement["size"].IntUpTo(kMostSlices));
}

}  // namespace

LayoutPtr ParseMigProfiles(JsonView profiles, std::int64_t card_mib) {
  Layout layout{.undivided = Layout::Undivided::kClosed,
                .counters = std::vector<std::int64_t>(kMostSlices, 1)};
  for (const JsonView profile : profiles.Items()) {
    const std::string_view name = profile["name"].View();
    Partition partition = MigInstance(name, profile["memoryMB"].IntUpTo(kMaxGpuMib), card_mib);
    if (profile["core"]) partition.cores = profile["core"].IntUpTo(100);
    if (partition.mib == 0 || name.empty() || name.find('@') != std::string_view::npos) continue;
    for (const JsonView placement : profile["placements"].Items()) {
      const int start = placement["start"].IntUpTo(kMostSlices);
      const int size = placement["size"].IntUpTo(kMostSlices);
      if (size == 0 || start + size > kMostSlices) continue;
      partition.name = NameOf(profile["name"], placement);
      partition.draws.assign(kMostSlices, 0);
      std::fill_n(partition.draws.begin() + start, size, 1);
      layout.partitions.push_back(partition);
    }
  }
  layout.Sort();
  return layout.partitions.empty() ? LayoutPtr() : LayoutPtr(std::move(layout));
}

void ParseMigAllocations(std::string_view text, std::span<Grant> grants) {
  const JsonDocument allocations(text);
  for (const JsonView allocation : allocations.root().Items()) {
    const auto grant = std::ranges::find_if(grants, [allocation](const Grant& given) {
      return given.partition.empty() && given.device == allocation["gpuUUID"].View();
    });
    if (grant == grants.end()) continue;
    grant->partition = NameOf(allocation["profile"], allocation["placement"]);
    grant->kind = ContainerKind::kApp;
  }
}

std::string FormatMigAllocations(std::span<const Grant> grants) {
  Json allocations = Json::array();
  std::map<int, int> devices;  // So far, by container.
  for (const Grant& grant : grants) {
    std::vector<std::string_view> name = Split(grant.partition, '@');
    name.resize(3);
    allocations.push_back(
        {{"containerIndex", grant.position},
         {"deviceIndex", devices[grant.position]++},
         {"gpuUUID", grant.device},
         {"profile", name[0]},
         {"placement", {{"start", ParseInt(name[1]).value_or(0)}, {"size", ParseInt(name[2]).value_or(0)}}}});
  }
  return Dump(allocations);
}

}  // namespace allot
