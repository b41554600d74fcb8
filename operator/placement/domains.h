#pragma once

#include <functional>

#include "operator/placement/fit.h"

// A group with a topology, or with an affinity to itself, must go into one domain, which its first member
// would otherwise pick with no thought for the rest. These call `visit` with the members as they would be
// confined to one domain after another, until it returns true; or just once, if there is nothing to choose.
// The members must be sorted for placing.
namespace allot {

using DomainVisitor = std::function<bool(const std::vector<PendingPod>& confined)>;

// Those that may have room now. For a gang the tightest comes first, which leaves the roomy ones to larger
// gangs; for a group of unknown size, the roomiest. If no domain of a preferred level will do, then as few of
// them as might, and then all.
void ForEachDomainWithRoom(const Cluster& cluster, const std::vector<PendingPod>& members, std::size_t needed,
                           const DomainVisitor& visit);

// A few of those that may have room once the pods that `could_go` have gone: the nearest to that, and others
// that depend on `turn`. A preference is no reason to wait or to evict, so it is passed over.
void ForEachDomainToClear(const Cluster& cluster, const std::vector<PendingPod>& members, std::size_t needed,
                          const std::function<bool(const Booking&)>& could_go, std::size_t turn,
                          const DomainVisitor& visit);

// Orders pods by size, and is equal for those that ask for the same.
[[nodiscard]] inline auto BulkOf(const Pod& pod) {
  const Ask ask =
      pod.sharing && !pod.sharing->request.asks.empty() ? pod.sharing->request.asks.front() : Ask{.count = 0};
  return std::tuple(pod.requests.gpus, ask.count, ask.memory.millionths, ask.memory.mib,
                    pod.requests.cpu_milli, pod.requests.memory);
}

}  // namespace allot
