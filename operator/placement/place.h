#pragma once

#include <functional>
#include <optional>
#include <tl/expected.hpp>
#include <vector>

#include "operator/placement/fit.h"

namespace allot {

// Hears the verdict on each node that was tried; `cost` means something only if the pod fits.
using VerdictListener = std::function<void(const NodeBook& book, Reason reason, double cost)>;

// The best place for one pod, as a hold that has not been booked. Ties go to the node seen first.
// Without a listener, only nodes that could beat the best so far are tried. That is several times faster.
[[nodiscard]] std::optional<Booking> PlacePod(const Cluster& cluster, const PendingPod& pending,
                                              Packer& packer, When when = When::kNow,
                                              const VerdictListener& listener = {});

// The same place, or else each node's reason, by NodeBook::index. Nodes that were not offered read as kept.
[[nodiscard]] tl::expected<Booking, std::vector<Reason>> PlaceOrRefuse(const Cluster& cluster,
                                                                       const PendingPod& pending,
                                                                       Packer& packer,
                                                                       When when = When::kNow);

// Whether the booking fits beside what is really on its node: its own entry and nominations do not count.
[[nodiscard]] Reason VerifyBooking(Cluster& cluster, const Booking& booking, Packer& packer,
                                   When when = When::kNow);

// With the nodes that kube-scheduler may have left out only because of other pods: for their ports, their
// devices or their whereabouts. For these Allot's own filters must do, so a pod with volumes gets none.
[[nodiscard]] PendingPod Widen(const Cluster& cluster, PendingPod pending);

}  // namespace allot
