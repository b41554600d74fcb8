#pragma once

#include <optional>

#include "operator/placement/fit.h"

namespace allot {

// The BestFit baseline of Weng et al. (USENIX ATC 2023), to compare with their figures: the node with the
// least CPU and GPU left, scored in whole points. `packer` chooses its GPU, and should be a binpack one.
[[nodiscard]] std::optional<Booking> PlaceByBestFit(const Cluster& cluster, const PodPtr& pod,
                                                    Packer& packer);

}  // namespace allot
