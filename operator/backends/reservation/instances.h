#pragma once

#include "operator/backends/rules.h"
#include "operator/ledger/cluster.h"

// Static MIG. NVIDIA's device plugin hands out the instances, so a share needs no reservation: admission
// makes it a request for that resource, and from then on it is no share.
namespace allot {

// What the node offers, under the strategy `single` or `mixed`.
[[nodiscard]] std::vector<StaticInstance> InstancesOf(const Node& node);

// Those of the smallest size that holds the share, on the nodes that the pod may use.
[[nodiscard]] std::vector<StaticInstance> SmallestInstances(const Cluster& cluster, const PodView& pod,
                                                            const ParsedRequest& parsed);

[[nodiscard]] Wiring WireInstance(const ParsedRequest& parsed, Wiring wiring);

}  // namespace allot
