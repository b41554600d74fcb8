#pragma once

#include <memory>

#include "operator/base/json.h"
#include "operator/model/topology.h"

namespace allot {

// From the annotations of a pod or a workload: Allot's, or else KAI's, Volcano's or Kueue's. `node_selector`
// is the pod's.
[[nodiscard]] Topology ReadTopology(JsonView annotations, JsonView node_selector = {});
// From the spec of KAI's, Volcano's or Kubernetes' PodGroup.
[[nodiscard]] Topology ReadGroupTopology(JsonView spec);

[[nodiscard]] HyperNode ReadHyperNode(JsonView object);

// From a node's annotations: its agent's inventory, or else HAMi's scores. Null if it has neither.
[[nodiscard]] std::shared_ptr<const Links> ReadLinks(JsonView annotations);

}  // namespace allot
