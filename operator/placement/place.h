#pragma once

#include <functional>
#include <optional>
#include <tl/expected.hpp>
#include <vector>

#include "operator/placement/fit.h"

namespace allot {

// Hears the verdict on each node that was tried; `cost` means something only if the pod fits.
using VerdictListener = std::function<void(const NodeBook& book, Reason reason, double cost)>;

// A Fitter that also keeps the pod's queue within its limits.
[[nodiscard]] Fitter FitterWithinLimits(const Cluster& cluster, const PodPtr& pod, Packer& packer,
                                        When when = When::kNow);

// The best place for one pod, as a hold that has not been booked. Ties go to the node seen first.
// Without a listener, only nodes that could beat the best so far are tried. That is several times faster.
[[nodiscard]] std::optional<Booking> PlacePod(const Cluster& cluster, const PendingPod& pending,
                                              Packer& packer, When when = When::kNow,
                                              const VerdictListener& listener = {});

// The same place, or else each node's reason, by NodeBook::index. Nodes that were not offered read as kept
// for a gang.
[[nodiscard]] tl::expected<Booking, std::vector<Reason>> PlaceOrRefuse(const Cluster& cluster,
                                                                       const PendingPod& pending,
                                                                       Packer& packer,
                                                                       When when = When::kNow);

// Places for `needed` of the members at once, or none. The ledger is left as it was. The search is exact for
// members that are alike; for unlike ones it goes largest first and backtracks a bounded number of times.
[[nodiscard]] std::vector<Booking> PlaceGang(Cluster& cluster, std::vector<PendingPod> members,
                                             std::size_t needed, Packer& packer, When when = When::kNow);

// Whether the booking fits beside what is really on its node: its own entry and nominations do not count.
[[nodiscard]] Reason VerifyBooking(Cluster& cluster, const Booking& booking, Packer& packer,
                                   When when = When::kNow);

// The fewest-used nodes that would take the gang if the pods that Allot placed there ended. Empty if no
// amount of waiting would let it run.
[[nodiscard]] NodeSet NodesToDrainFor(Cluster& cluster, const std::vector<PendingPod>& members,
                                      std::size_t needed, Packer& packer);

}  // namespace allot
