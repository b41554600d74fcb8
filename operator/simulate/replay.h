#pragma once

#include <functional>
#include <vector>

#include "operator/simulate/scenario.h"

namespace allot {

struct ReplayPolicy {
  std::string_view name;
  Policy policy = Policy::kFragmentation;
  bool best_fit = false;  // The published baseline chooses the node.
};

inline constexpr ReplayPolicy kReplayPolicies[] = {{"fragmentation", Policy::kFragmentation},
                                                   {"binpack", Policy::kBinpack},
                                                   {"spread", Policy::kSpread},
                                                   {"bestfit", Policy::kBinpack, true}};

// Percentages are of the cluster's GPU capacity.
struct ReplayOutcome {
  int placed = 0;
  int dropped = 0;
  int moved = 0;
  double demand_percent = 0;
  double allocated_percent = 0;
  std::int64_t empty_gpus = 0;
  std::vector<double> curve;  // What was allocated when demand reached 0%, 1%, 2% and so on.
};

// Offers each pod once, in order, to the operator's own ledger and placement. One that does not fit, after
// moves if the settings allow them, is dropped, and none leaves. `progress` hears the part that is done. The
// workload must be from DrawWorkload.
[[nodiscard]] ReplayOutcome ReplayWorkload(const Scenario& workload, const ReplayPolicy& policy,
                                           const std::function<void(double)>& progress);

}  // namespace allot
