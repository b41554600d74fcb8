#pragma once

#include "operator/placement/moves.h"

namespace allot {

inline constexpr std::size_t kMostMovesPerPlan = 16;

// The fewest moves, and at most `most`, after which `needed` of the pods fit; nothing if it takes none. No
// pod is moved for one of lower priority, nor to a `barred` node. The ledger is left as it was. For one pod
// the search is exhaustive within bounds; a gang takes the fewest for one member after another.
[[nodiscard]] std::optional<Plan> PlanMoves(Cluster& cluster, std::vector<PendingPod> waiting,
                                            std::size_t needed, std::size_t most,
                                            std::span<const std::size_t> barred, Packer& packer,
                                            WallTime now);

}  // namespace allot
