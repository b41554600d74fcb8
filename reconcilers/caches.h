#pragma once

#include <list>
#include <map>
#include <vector>

#include "operator/codec/reads.h"
#include "operator/ledger/cluster.h"
#include "operator/model/bind_request.h"
#include "operator/model/volcano_group.h"
#include "operator/runtime/kube/cache.h"

namespace allot {

inline constexpr Resource kBindRequests{"scheduling.run.ai/v1alpha2", "bindrequests"};
inline constexpr Resource kQueues{"allot.gpu/v1alpha1", "queues"};
inline constexpr Resource kClusterPolicies{"nvidia.com/v1", "clusterpolicies"};

// Everything that Allot watches. Every replica keeps these warm, whether or not it leads.
struct Caches {
  Caches(Api& api, const Settings& settings, Schedulers schedulers = Schedulers::kOurs);

  [[nodiscard]] std::vector<Reflector*> All();
  // Those that a Cluster is fed from, but for nodes and pods.
  [[nodiscard]] std::vector<Reflector*> Booked();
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
  // Consistent reads, from each source of queues.
  Task<Result<>> FetchQueue(std::string name);
  Task<Result<>> RefreshQueues();

  Cache<Pod> pods;
  Cache<Node> nodes;
  Cache<BindRequest> requests;
  Cache<Namespace> namespaces;
  Cache<Queue> queues;
  Cache<DisruptionBudget> budgets;
  Cache<NamespaceQuota> quotas;
  Cache<ResourceSlice> slices;
  Cache<ResourceClaim> claims;
  Cache<DeviceClass> device_classes;
  Cache<DeviceTaintRule> taint_rules;
  Cache<HyperNode> hyper_nodes;
  Cache<ClusterPolicy> policies;
  Cache<LocalQueue> local_queues;
  std::list<Cache<GangSpec>> gang_specs;          // In the order of WorkloadKinds.
  std::map<Origin, Cache<Queue>*> queue_sources;  // Those that the settings name.
  // These are watched only where a scheduler is replaced.
  Cache<PriorityClass> priority_classes;
  Cache<VolcanoGroup> volcano_groups;

 private:
  const Settings& settings_;
  std::list<Cache<Queue>> foreign_queues_;
  std::vector<Reflector*> rules_{&budgets, &quotas, &slices, &claims, &device_classes, &taint_rules};
};

}  // namespace allot
