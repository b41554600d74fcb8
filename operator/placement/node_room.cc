#include "operator/placement/node_room.h"

#include <algorithm>

#include "operator/placement/partition_fit.h"

namespace allot {
namespace {

bool SameHardware(const Device& a, const Device& b) {
  return a.mib == b.mib && a.unit_mib == b.unit_mib && a.rounding == b.rounding && a.model == b.model &&
         a.layout == b.layout && a.claimable == b.claimable;
}

// Its free memory says all about what fits.
bool IsPlain(const Device& device) {
  return !device.layout ||
         (device.layout->undivided == Layout::Undivided::kShared && !device.HasPartitions());
}

const Device& FirstDevice(const Node& node) {
  return node.backend->uses_groups || node.devices.empty() ? node.typical : node.devices.front();
}

void AddGap(NodeRoom& room, int steps) {
  room.slack += static_cast<float>(steps) / kGpuSteps;
  if (std::ranges::count(room.gaps(), steps) > 0) return;
  if (steps < kGpuSteps && room.gap_count < room.gap_steps.size()) {
    room.gap_steps[room.gap_count++] = static_cast<std::uint16_t>(steps);
  } else {
    room.exact = false;
  }
}

}  // namespace

GpuKind GpuKind::Of(const Node& node) {
  const Device& first = FirstDevice(node);
  return {node.backend,
          node.shareable || !node.backend->uses_groups,
          {.model = first.model,
           .mib = first.mib,
           .unit_mib = first.unit_mib,
           .rounding = first.rounding,
           .claimable = first.claimable,
           .layout = first.HasPartitions() ? LayoutPtr(first.layout->Sizes()) : first.layout}};
}

std::optional<int> GpuKind::Steps(std::optional<Backend> wanted, Share share, const GpuFilter& models) const {
  if (!AllowsModel(models, device.model)) return std::nullopt;
  if (!wanted) return backend->uses_groups || device.claimable ? std::optional(kGpuSteps) : std::nullopt;
  if (wanted != backend || !shareable || (share.mib > 0 && device.mib == 0) ||
      CheckShape(device, share) != Reason::kFits)
    return std::nullopt;
  const GpuMemory size = device.Size(share);
  return size <= device.Capacity() ? std::optional(StepsOf(size, device)) : std::nullopt;
}

bool TakesPods(const Gpu& gpu, const Node& node) {
  const Device& device = gpu.device;
  const bool taken = (device.slots > 0 && gpu.used.slots >= device.slots) ||
                     (gpu.used.slots > 0 && gpu.used.cores >= device.cores);
  return gpu.is_group == node.backend->uses_groups && !gpu.Closed() && !taken;
}

NodeRoom NodeRoom::Of(const NodeBook& book) {
  const Node& node = *book.node;
  NodeRoom room{.cpu_milli = static_cast<float>(
                    std::max<std::int64_t>(node.allocatable.cpu_milli - book.used.cpu_milli, 0)),
                .memory = static_cast<float>(std::max<std::int64_t>(
                    node.allocatable.memory - book.used.memory + book.idle_memory, 0))};
  if (!node.backend->uses_groups) {
    room.exact = node.backend->uses_claims || book.FreeGpus() <= 0;
  } else {
    room.empty =
        static_cast<int>(std::clamp<std::int64_t>(book.FreeGpus() + book.idle_reservations, 0, 1 << 20));
    room.exact = node.allocatable.gpus > 0 || book.gpus.empty();  // Or the plugin has withdrawn them.
  }
  for (const Gpu& gpu : book.gpus) {
    const int gap = StepsOf(gpu.Free(), gpu.device);
    room.widest = std::max(room.widest, gap);
    room.exact = room.exact && gpu.is_group == node.backend->uses_groups &&
                 SameHardware(gpu.device, FirstDevice(node)) && IsPlain(gpu.device);
    if (!TakesPods(gpu, node) || gpu.Idle()) continue;
    if (gpu.used.slots == 0) {
      ++room.empty;
    } else {
      AddGap(room, gap);
    }
  }
  room.slack +=
      static_cast<float>(room.empty) +
      room.cpu_milli / static_cast<float>(std::max<std::int64_t>(node.allocatable.cpu_milli, 1)) / 10;
  return room;
}

}  // namespace allot
