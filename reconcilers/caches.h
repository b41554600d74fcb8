#pragma once

#include <list>
#include <vector>

#include "operator/codec/reads.h"
#include "operator/ledger/cluster.h"
#include "operator/model/bind_request.h"
#include "operator/runtime/kube/cache.h"

namespace allot {

inline constexpr Resource kBindRequests{"scheduling.run.ai/v1alpha2", "bindrequests"};
inline constexpr Resource kQueues{"allot.gpu/v1alpha1", "queues"};
inline constexpr Resource kClusterPolicies{"nvidia.com/v1", "clusterpolicies"};

// Everything that Allot watches. Every replica keeps these warm, whether or not it leads.
struct Caches {
  Caches(Api& api, const Settings& settings, Schedulers schedulers = Schedulers::kOurs);

  [[nodiscard]] std::vector<Reflector*> All();
  [[nodiscard]] bool Synced();
  // Keeps the cluster in step with the caches for as long as the result lives.
  [[nodiscard]] std::vector<Subscription> Feed(Cluster& cluster);
  // The part of that which no object announces.
  void NoteGangKinds(Cluster& cluster) const;
  // What the GPU Operator has set the nodes up for, if it is installed.
  [[nodiscard]] std::optional<Injection> OperatorInjection() const;

  Cache<Pod> pods;
  Cache<Node> nodes;
  Cache<BindRequest> requests;
  Cache<Namespace> namespaces;
  Cache<Queue> queues;
  Cache<DisruptionBudget> budgets;
  Cache<ResourceSlice> slices;
  Cache<ResourceClaim> claims;
  Cache<ClusterPolicy> policies;
  std::list<Cache<GangSpec>> gang_specs;  // In the order of GangKinds.
};

}  // namespace allot
