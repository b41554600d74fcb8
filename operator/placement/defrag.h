#pragma once

#include "operator/base/result.h"
#include "operator/placement/moves.h"

// Moves that empty shared GPUs into the gaps on others.
namespace allot {

struct Defragmentation {
  std::vector<Victim> moves;
  int gpus_freed = 0;
};

// As many GPUs as at most `most` moves can free, with the fewest moves that do. Exact while few GPUs could be
// emptied at all; else those with the fewest pods go first. The ledger is left as it was.
[[nodiscard]] Defragmentation PlanDefragmentation(Cluster& cluster, std::size_t most, Packer& packer,
                                                  WallTime now);

// One of those moves, as it is ordered of the operator.
struct MoveOrder {
  Meta pod;
  std::string node;               // Where to,
  std::vector<std::string> gpus;  // and which of its GPUs, by Gpu::id.
};

// The rooms for moves that would still empty every GPU that they leave, or the first thing that is wrong. The
// pods must be on the node `from`. Those that have left already are passed over.
[[nodiscard]] Result<std::vector<Victim>> JudgeOrders(Cluster& cluster, const std::string& from,
                                                      std::span<const MoveOrder> orders, Packer& packer,
                                                      WallTime now);

// Whether nobody else would stay on the GPUs that the moves which are still to be made leave.
[[nodiscard]] bool EmptiesGpus(const Ledger& ledger, std::span<const Victim> moves);

}  // namespace allot
