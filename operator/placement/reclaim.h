#pragma once

#include <optional>
#include <span>
#include <vector>

#include "operator/placement/place.h"
#include "operator/placement/victims.h"

namespace allot {

// Evict these, and the preemptors run there. No victims means that enough pods are leaving already.
struct Plan {
  std::vector<Booking> places;
  std::vector<Victim> victims;
};

// One node's trial, for explaining a decision.
struct Trial {
  std::string node;
  std::size_t evicted = 0;  // In the trial only.
  bool fitted = false;
};

// The cheapest plan that lets `needed` of the preemptors run: lowest priority, then fewest victims, and none
// to spare. The ledger is left as it was. For one pod, and for a gang with few possible victims, the search
// is exhaustive within a bound on steps; a larger gang takes the cheapest node for one member after another.
[[nodiscard]] std::optional<Plan> PlanReclaim(Cluster& cluster, std::span<const PendingPod> preemptors,
                                              std::size_t needed, Packer& packer, WallTime now,
                                              std::vector<Trial>* trials = nullptr);

// Whether the plan, already booked as nominations, still holds: the rules allow the victims that have yet to
// be evicted, each of them is needed, the preemptors fit once they are gone, and fit nowhere without that.
[[nodiscard]] bool StillSound(Cluster& cluster, const Plan& plan, const std::vector<PendingPod>& preemptors,
                              Packer& packer, WallTime now);

}  // namespace allot
