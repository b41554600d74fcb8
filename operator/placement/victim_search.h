#pragma once

#include <functional>

#include "operator/placement/victims.h"

namespace allot {

// The cheapest victims among the candidates with which `fits` holds, by a search that is exhaustive within a
// bound on steps. `settled` are victims already, and out of the ledger. Only an answer cheaper than `to_beat`
// is returned. `fewest` is a lower bound on how many candidates it takes. The ledger is left as it was.
[[nodiscard]] std::optional<std::vector<Victim>> SearchVictims(Ledger& ledger, VictimRules& rules,
                                                               const std::function<bool()>& fits,
                                                               std::span<const Booking* const> candidates,
                                                               std::span<const Victim> settled,
                                                               std::optional<EvictionCost> to_beat,
                                                               std::size_t fewest);

// The lower the rank the sooner a pod goes, and among equals the newest, having the least work to lose.
[[nodiscard]] inline auto DearnessOf(const Pod& pod) {
  return std::tuple(-pod.rank(), pod.started, std::string_view(pod.meta.name));
}

[[nodiscard]] std::vector<PodPtr> PodsOf(std::span<const Victim> victims);

}  // namespace allot
