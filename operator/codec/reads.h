#pragma once

#include "operator/backends/dra/claims.h"
#include "operator/base/json.h"
#include "operator/model/node.h"
#include "operator/model/pod.h"
#include "operator/model/queue.h"
#include "operator/model/settings.h"
#include "operator/model/volcano_group.h"

// From wire objects to the model. These never fail: whatever is in the cluster has to be accounted for, and
// what cannot be understood is read in the way that frees nothing.
namespace allot {

// Whose pods get their queue and scheduling options read.
enum class Schedulers {
  kOurs,
  kAll,  // For looking at a cluster that another scheduler runs.
};

[[nodiscard]] Pod ReadPod(JsonView object, const Settings& settings,
                          Schedulers schedulers = Schedulers::kOurs);
[[nodiscard]] Node ReadNode(JsonView object, const Settings& settings);
// What a reservation has reported of its GPU, from its own annotations or its node's.
[[nodiscard]] GpuType ReadReportedGpu(JsonView annotations);
[[nodiscard]] ClusterPolicy ReadClusterPolicy(JsonView object);
// Of the one that the GPU Operator follows, if there is any.
[[nodiscard]] std::optional<Injection> InjectionOf(std::vector<ClusterPolicyPtr> policies);
[[nodiscard]] DisruptionBudget ReadDisruptionBudget(JsonView object);
[[nodiscard]] NamespaceQuota ReadNamespaceQuota(JsonView object, const Settings& settings);
[[nodiscard]] Namespace ReadNamespace(JsonView object);
[[nodiscard]] PriorityClass ReadPriorityClass(JsonView object);

}  // namespace allot
