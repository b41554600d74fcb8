#pragma once

#include <string>
#include <vector>

#include "operator/explain/what_if.h"
#include "operator/placement/fair_share.h"

// How a waiting pod stands with its queue and with the other pods, as sentences. Each may have none to say.
namespace allot::inspect {

[[nodiscard]] std::vector<std::string> QuotaNotes(const Cluster& cluster, const FairShares& shares,
                                                  const Pod& pod);
// How many are ahead of it in line.
[[nodiscard]] std::vector<std::string> LineNotes(const Snapshot& snapshot,
                                                 std::shared_ptr<const FairShares> shares, const Pod& pod);
// The pods in its way that it would have a right to evict but for something else, and how long that lasts.
[[nodiscard]] std::vector<std::string> ProtectionNotes(const Snapshot& snapshot, const FairShares& shares,
                                                       std::span<const PendingPod> preemptors);

}  // namespace allot::inspect
