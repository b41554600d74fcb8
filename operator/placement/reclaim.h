#pragma once

#include <optional>

#include "operator/placement/plan.h"

namespace allot {

// One node's trial, for explaining a decision.
struct Trial {
  std::string node;
  std::size_t evicted = 0;  // In the trial only.
  bool fitted = false;
};

// The cheapest plan that lets `needed` of the preemptors run: lowest priority, then fewest victims, and none
// to spare. The ledger is left as it was. For one pod, and for a gang with few possible victims, the search
// is exhaustive within bounds. Other gangs take the cheapest node for one member after another, and large
// ones empty node after node. Priority evicts nobody for room that another queue would take back at once.
[[nodiscard]] std::optional<Plan> PlanReclaim(Cluster& cluster, const FairShares& shares,
                                              std::vector<PendingPod> preemptors, std::size_t needed,
                                              Packer& packer, WallTime now,
                                              std::vector<Trial>* trials = nullptr);

// False only if no pod could be a victim for this one. It takes no look at any node.
[[nodiscard]] bool MayHaveVictims(const Cluster& cluster, const FairShares& shares, const Pod& pod);

}  // namespace allot
