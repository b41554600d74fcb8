#pragma once

#include <array>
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
  // Each has been listed; or if it holds rules, has been refused, which Unreadable then says.
  [[nodiscard]] bool Synced();
  // Why some kind that holds rules cannot be read, or empty.
  [[nodiscard]] std::string Unreadable() const;
  // Keeps the cluster in step with the caches for as long as the result lives.
  [[nodiscard]] std::vector<Subscription> Feed(Cluster& cluster);
  // The part of that which no object announces.
  void NoteStanding(Cluster& cluster) const;
  // What the GPU Operator has set the nodes up for, if it is installed.
  [[nodiscard]] std::optional<Injection> OperatorInjection() const;

  Cache<Pod> pods;
  Cache<Node> nodes;
  Cache<BindRequest> requests;
  Cache<Namespace> namespaces;
  Cache<Queue> queues;
  Cache<DisruptionBudget> budgets;
  Cache<NamespaceQuota> quotas;
  Cache<ResourceSlice> slices;
  Cache<ResourceClaim> claims;
  Cache<ClusterPolicy> policies;
  std::list<Cache<GangSpec>> gang_specs;  // In the order of GangKinds.

 private:
  [[nodiscard]] std::array<const Reflector*, 5> Rules() const {
    return {&queues, &budgets, &quotas, &slices, &claims};
  }
};

}  // namespace allot
