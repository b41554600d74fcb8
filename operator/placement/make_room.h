#pragma once

#include "operator/placement/plan.h"
#include "operator/placement/starvation_guard.h"

namespace allot {

// What is done for a request that does not fit: moves, if it takes no more than `most_moves` of them and no
// more than it would take victims; or else a reclaim. The ledger is left as it was.
[[nodiscard]] std::optional<Plan> PlanRoom(Cluster& cluster, const FairShares& shares, StarvationGuard& guard,
                                           Request request, std::size_t most_moves, Packer& packer,
                                           WallTime now);

}  // namespace allot
