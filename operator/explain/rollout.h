#pragma once

#include <string>
#include <vector>

#include "operator/ledger/cluster.h"

// A Deployment's rolling update, as far as its pods' names and labels show it. That takes no right to read
// Deployments.
namespace allot::inspect {

// Empty if the pod is not a Deployment's. Of a very long name, the start.
[[nodiscard]] std::string_view DeploymentOf(const Pod& pod);

// Whether `other` is a running replica of an earlier revision of the pod's Deployment.
[[nodiscard]] bool IsOldReplica(const Pod& other, const Pod& pod);

// All of those, the newest first, as their controller would remove them.
[[nodiscard]] std::vector<PodPtr> OldReplicas(const Cluster& cluster, const Pod& pod);

}  // namespace allot::inspect
