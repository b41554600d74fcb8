#pragma once

#include "operator/placement/domains.h"
#include "operator/placement/place.h"

namespace allot {

// Above this many members, each node is filled before the next is looked for.
inline constexpr std::size_t kLargeGang = 64;

// Places for `needed` of the members at once, or none, in an order in which the rules between pods let them
// be bound. The ledger is left as it was. The search is exact for members that are alike and have no such
// rules; for others it goes largest first and backtracks a bounded number of times.
[[nodiscard]] std::vector<Booking> PlaceGang(Cluster& cluster, std::vector<PendingPod> members,
                                             std::size_t needed, Packer& packer, When when = When::kNow);

// Those that others have an affinity to come first, and then the largest.
void SortForPlacing(std::vector<PendingPod>& members);

// The indexes of the fewest-used nodes that would take the members if the pods that Allot placed there ended.
// None if a bounded search finds no such nodes.
[[nodiscard]] std::vector<std::size_t> NodesToDrainFor(Cluster& cluster,
                                                       const std::vector<PendingPod>& members,
                                                       std::size_t needed, Packer& packer);

}  // namespace allot
