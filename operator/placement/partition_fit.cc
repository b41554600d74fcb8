#include "operator/placement/partition_fit.h"

#include <algorithm>
#include <ranges>

namespace allot {
namespace {

// How many places are left for each size, the largest first.
std::vector<int> PlacesLeft(const Layout& layout, std::span<const Partition* const> taken) {
  std::vector<int> left;
  const Partition* last = nullptr;
  for (const Partition& partition : layout.partitions | std::views::reverse) {
    if (last == nullptr || last->millionths != partition.millionths || last->cores != partition.cores)
      left.push_back(0);
    left.back() += partition.usable && layout.HasRoomFor(partition, taken) ? 1 : 0;
    last = &partition;
  }
  return left;
}

}  // namespace

Reason CheckShape(const Device& device, Share share) {
  if (device.Cuts(share))
    return device.layout && device.layout->SmallestFor(share) != nullptr ? Reason::kFits : Reason::kNoProfile;
  switch (device.layout ? device.layout->undivided : Layout::Undivided::kShared) {
    case Layout::Undivided::kShared: break;
    case Layout::Undivided::kWholeOnly:
      return device.Size(share) < device.Capacity() ? Reason::kNotShareable : Reason::kFits;
    case Layout::Undivided::kClosed: return Reason::kGpuUnusable;
  }
  return Reason::kFits;
}

const Partition* ChoosePartition(const Layout& layout, Share share, Occupancy occupancy) {
  const Partition* smallest = layout.SmallestFor(share);
  if (smallest == nullptr || occupancy.undivided) return nullptr;
  std::vector<const Partition*>& taken = occupancy.taken;
  const Partition* best = nullptr;
  std::vector<int> best_left;
  for (const Partition& partition : layout.partitions) {
    // One with as much memory and more cores will do, but only if it must.
    if (best != nullptr && partition.cores > best->cores) break;
    if (partition.millionths != smallest->millionths || !partition.Holds(share) ||
        !layout.HasRoomFor(partition, taken))
      continue;
    taken.push_back(&partition);
    std::vector<int> left = PlacesLeft(layout, taken);
    taken.pop_back();
    if (best != nullptr && left <= best_left) continue;
    best = &partition;
    best_left = std::move(left);
  }
  return best;
}

// A partition lasts as long as its pod, even if an init container has it.
Grant GrantOn(const Device& device, const Ask& ask, const Partition* partition) {
  if (partition != nullptr)
    return {device.uuid,       ask.position,     ContainerKind::kApp,
            partition->size(), partition->cores, partition->name};
  const Share memory = device.mib > 0 ? Share::Mib(ToMib(device.Size(ask.memory))) : ask.memory;
  return {device.uuid, ask.position, ask.kind, memory, ask.cores};
}

}  // namespace allot
