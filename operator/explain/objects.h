#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "crds/foreign_queue.h"
#include "operator/codec/reads.h"
#include "operator/explain/node_filter.h"
#include "operator/model/bind_request.h"
#include "operator/model/gang_spec.h"

namespace allot::inspect {

// A pod as the operator reads it, and what only an explanation needs.
struct SeenPod {
  Meta meta;
  PodPtr pod;  // Has `scheduling` whoever schedules it, unless it is a reservation.
  std::string scheduler;
  std::vector<std::string> owners;  // As "kind/name", in lower case.
  // The rest is read from unbound pods only.
  NodeWishes wishes;
  std::vector<std::string> gates;
  std::string refusal;  // The message of a false PodScheduled condition.
};

struct SeenNode {
  Meta meta;
  NodePtr node;
  std::string os_image;
  std::string runtime;  // "containerd://2.1.4"
};

using SeenPodPtr = std::shared_ptr<const SeenPod>;
using SeenNodePtr = std::shared_ptr<const SeenNode>;

[[nodiscard]] SeenPod SeePod(JsonView object, const Settings& settings);
[[nodiscard]] SeenNode SeeNode(JsonView object, const Settings& settings);

// All that was read from a cluster or from files, in no order.
struct Objects {
  std::vector<SeenNodePtr> nodes;
  std::vector<SeenPodPtr> pods;
  std::vector<PodPtr> other_pods;  // They are booked as they are, and cannot be asked about.
  std::vector<BindRequestPtr> requests;
  std::vector<QueuePtr> queues;
  std::vector<ForeignQueuePtr> foreign_queues;
  std::vector<QueuePtr> live_queues;           // Of any origin, as the operator has them.
  std::map<std::string, Labels> queue_labels;  // Only those from files.
  std::vector<DisruptionBudgetPtr> budgets;
  std::vector<NamespaceQuotaPtr> quotas;
  std::vector<NamespacePtr> namespaces;
  std::vector<ResourceSlicePtr> slices;
  std::vector<ResourceClaimPtr> claims;
  std::vector<DeviceClassPtr> device_classes;
  std::vector<DeviceTaintRulePtr> taint_rules;
  std::vector<ClusterPolicyPtr> policies;
  std::vector<HyperNodePtr> hyper_nodes;
  std::vector<GangSpecPtr> gang_specs;
  std::map<std::string, double, std::less<>> recent_use;  // RecentUse::gpus.
  std::set<std::string, std::less<>> gang_kinds;
  std::string unreadable;  // What the operator says that it cannot read.
};

}  // namespace allot::inspect
