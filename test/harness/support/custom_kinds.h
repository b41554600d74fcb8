#pragma once

#include <array>
#include <string>

#include "operator/runtime/kube/api.h"

namespace allot::test {

// Another project's CRD, as far as an API server's behaviour depends on it.
struct CustomKind {
  Resource resource;
  std::string_view kind;
  bool namespaced = true;
  bool status_subresource = true;

  [[nodiscard]] std::string_view group() const {
    return resource.group_version.substr(0, resource.group_version.find('/'));
  }
  // What testbeds call it: "queues.scheduling.volcano.sh".
  [[nodiscard]] std::string name() const { return std::string(resource.plural).append(".").append(group()); }
};

inline constexpr CustomKind kVolcanoGroups{
    {"scheduling.volcano.sh/v1beta1", "podgroups"}, "PodGroup", true, false};
inline constexpr CustomKind kVolcanoQueues{{"scheduling.volcano.sh/v1beta1", "queues"}, "Queue", false};
inline constexpr CustomKind kVolcanoJobs{{"batch.volcano.sh/v1alpha1", "jobs"}, "Job"};
inline constexpr CustomKind kHyperNodes{{"topology.volcano.sh/v1alpha1", "hypernodes"}, "HyperNode", false};
inline constexpr CustomKind kKaiGroups{{"scheduling.run.ai/v2alpha2", "podgroups"}, "PodGroup"};
inline constexpr CustomKind kKaiQueues{{"scheduling.run.ai/v2", "queues"}, "Queue", false};
inline constexpr CustomKind kJobSets{{"jobset.x-k8s.io/v1alpha2", "jobsets"}, "JobSet"};
inline constexpr CustomKind kLeaderWorkerSets{{"leaderworkerset.x-k8s.io/v1", "leaderworkersets"},
                                              "LeaderWorkerSet"};
inline constexpr CustomKind kRayClusters{{"ray.io/v1", "rayclusters"}, "RayCluster"};
inline constexpr CustomKind kPyTorchJobs{{"kubeflow.org/v1", "pytorchjobs"}, "PyTorchJob"};
inline constexpr CustomKind kLocalQueues{{"kueue.x-k8s.io/v1beta2", "localqueues"}, "LocalQueue"};

// Kubernetes' own, which tests make in the same way.
inline constexpr CustomKind kStatefulSets{{"apps/v1", "statefulsets"}, "StatefulSet"};
inline constexpr CustomKind kDeployments{{"apps/v1", "deployments"}, "Deployment"};
inline constexpr CustomKind kReplicaSets{{"apps/v1", "replicasets"}, "ReplicaSet"};
inline constexpr CustomKind kJobs{{"batch/v1", "jobs"}, "Job"};

inline constexpr std::array kCustomKinds{kVolcanoGroups, kVolcanoQueues, kVolcanoJobs,      kKaiGroups,
                                         kKaiQueues,     kJobSets,       kLeaderWorkerSets, kRayClusters,
                                         kPyTorchJobs,   kLocalQueues,   kStatefulSets,     kDeployments,
                                         kReplicaSets,   kJobs,          kHyperNodes};

}  // namespace allot::test
