#include "operator/explain/move_list.h"

#include <algorithm>

namespace allot::inspect {
namespace {

std::string GpuNameOf(const Ledger& ledger, const Booking& booking) {
  const Gpu& gpu = *ledger.FindGpu(booking.node, booking.grants.front().device);
  return gpu.device.uuid.empty() ? gpu.id : gpu.device.uuid;
}

}  // namespace

MoveList ListMoves(Snapshot& snapshot) {
  const Ledger& ledger = snapshot.cluster.ledger;
  const auto most = static_cast<std::size_t>(snapshot.settings.defrag.moves_per_hour);
  const Defragmentation plan = PlanDefragmentation(snapshot.cluster, most, snapshot.packer, snapshot.now);
  MoveList list{.gpus_freed = plan.gpus_freed, .at_rate_limit = plan.moves.size() == most};
  for (const Victim& move : plan.moves) {
    const Booking& entry = *ledger.Find(move.pod->meta.uid);
    list.moves.push_back({move, ledger.FindNode(entry.node)->node->meta, move.room->node,
                          GpuNameOf(ledger, entry), GpuNameOf(ledger, *move.room),
                          ledger.ChargeOf(entry).Of("gpu")});
  }
  std::ranges::sort(list.moves, {}, [](const MoveRow& row) {
    return std::tie(row.from.name, row.from_gpu, row.move.pod->meta.ns, row.move.pod->meta.name);
  });
  for (const auto& [key, seen] : snapshot.pods) {
    const Booking* entry = ledger.Find(seen->meta.uid);
    if (entry == nullptr || entry->grants.empty() || !entry->pod->alive()) continue;
    const Gpu* gpu = ledger.FindGpu(entry->node, entry->grants.front().device);
    const std::string_view obstacle = MoveObstacle(snapshot.cluster, *entry, snapshot.now);
    if (!obstacle.empty() && gpu != nullptr && gpu->Free() > 0) list.obstacles[obstacle].push_back(key);
  }
  return list;
}

}  // namespace allot::inspect
