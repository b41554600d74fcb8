#pragma once

#include "operator/model/pod.h"
#include "operator/model/pod_view.h"

namespace allot {

// Null if the pod has none.
[[nodiscard]] std::shared_ptr<const PeerRules> ReadPeerRules(const PodView& view, const Pod& pod);

}  // namespace allot
