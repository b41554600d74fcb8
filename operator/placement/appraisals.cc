#include "operator/placement/appraisals.h"

#include <algorithm>

namespace allot {

Appraisal Appraisals::Appraise(const NodeBook& book) {
  const GpuKind kind = GpuKind::Of(*book.node);
  const auto index = static_cast<std::uint32_t>(std::ranges::find(kinds_, kind) - kinds_.begin());
  if (index == kinds_.size()) {
    kinds_.push_back(kind);
    models_.emplace_back(forecast_, kind);
  }
  const WasteModel& waste = models_[index];
  const NodeRoom room = NodeRoom::Of(book);
  // Summed as integers, so that the order of the GPUs cannot break a tie between nodes.
  std::int64_t millionths = room.empty * kMillion;
  for (const Gpu& gpu : book.gpus) {
    if (gpu.tenants.empty() || !TakesPods(gpu, *book.node)) continue;
    const int gap = StepsOf(gpu.Free(), gpu.device);
    millionths += gap * (kMillion / kGpuSteps) - static_cast<std::int64_t>(waste.OfGap(gap) * kMillion);
  }
  const float usable = static_cast<float>(millionths) / kMillion;
  return {room, usable, waste.Stranded({room.cpu_milli, room.memory, usable, room.empty}), index};
}

}  // namespace allot
