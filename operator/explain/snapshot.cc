#include "operator/explain/snapshot.h"

#include <algorithm>

#include "operator/placement/judge.h"

namespace allot::inspect {
namespace {

bool ScheduledByAllot(const SeenPod& seen) { return seen.pod->scheduling && !seen.pod->scheduling->foreign; }

bool HasNamespace(const Objects& objects, std::string_view name) {
  return std::ranges::any_of(objects.namespaces, [name](const NamespacePtr& ns) {
    return ns->meta.name == name && !ns->meta.deleting;
  });
}

void ObserveQueues(const Objects& objects, Snapshot& snapshot) {
  const Settings& settings = snapshot.settings;
  for (const QueuePtr& queue : objects.queues) {
    if (settings.Reads(Origin::kAllot)) snapshot.cluster.Observe(queue);
  }
  for (const QueuePtr& queue : objects.live_queues) snapshot.cluster.Observe(queue);
  for (const ForeignQueuePtr& read : objects.foreign_queues) {
    if (settings.Reads(read->queue.origin))
      snapshot.cluster.Observe(std::make_shared<const Queue>(LiveQueue(*read, settings)));
  }
  if (snapshot.allot_schedules || !objects.queues.empty()) return;
  for (const ForeignQueue& imported : ImportQueues(objects.foreign_queues)) {
    Queue queue = imported.queue;
    queue.origin = Origin::kAllot;
    queue.closed = false;
    snapshot.cluster.Observe(std::make_shared<const Queue>(std::move(queue)));
    snapshot.queue_origin = imported.title();
  }
}

void BookRequest(const BindRequestPtr& request, Snapshot& snapshot) {
  const auto seen = snapshot.pods.find(request->PodKey());
  if (seen == snapshot.pods.end()) return;
  const PodPtr pod = snapshot.BookedForm(*seen->second);
  const bool uid_made_up = pod->meta.uid == seen->first;
  if (!request->pod_uid.empty() && request->pod_uid != pod->meta.uid && !uid_made_up) return;
  snapshot.requests[seen->first] = request;
  if (!request->open() || !pod->bindable() || snapshot.cluster.ledger.Find(pod->meta.uid) != nullptr) return;
  Result<std::optional<Booking>> booking = Judge(snapshot.cluster, snapshot.packer, *request, pod);
  if (!booking) snapshot.refusals[seen->first] = booking.error();
  if (booking && *booking) snapshot.cluster.ledger.Commit(std::move(**booking));
}

}  // namespace

Snapshot::Snapshot(Objects objects, const Settings& settings, WallTime now)
    : settings(settings), now(now), cluster(settings), packer(settings.policy) {
  const auto ours = [](const SeenPodPtr& seen) { return ScheduledByAllot(*seen); };
  allot_schedules =
      settings.scheduler == Settings::Scheduler::kAllot &&
      (!objects.queues.empty() || settings.ReplacesAny() || std::ranges::any_of(objects.pods, ours));
  for (SeenNodePtr& seen : objects.nodes) nodes[seen->meta.name] = seen;
  for (SeenPodPtr& seen : objects.pods) pods[seen->meta.Key()] = seen;
  std::ranges::sort(objects.nodes, ByAge());  // As the operator has them, which decides ties.
  for (const SeenNodePtr& seen : objects.nodes) cluster.Observe(seen->node);
  for (const auto& [key, seen] : pods) cluster.Observe(BookedForm(*seen));
  for (const PodPtr& pod : objects.other_pods) cluster.Observe(pod);
  ObserveQueues(objects, *this);
  for (const DisruptionBudgetPtr& budget : objects.budgets) cluster.Observe(budget);
  for (const NamespacePtr& ns : objects.namespaces) cluster.Observe(ns);
  for (const NamespaceQuotaPtr& quota : objects.quotas) cluster.Observe(quota);
  for (const DeviceClassPtr& device_class : objects.device_classes) cluster.Observe(device_class);
  for (const DeviceTaintRulePtr& rule : objects.taint_rules) cluster.Observe(rule);
  for (const ResourceSlicePtr& slice : objects.slices) cluster.Observe(slice);
  for (const ResourceClaimPtr& claim : objects.claims) cluster.Observe(claim);
  for (const ClusterPolicyPtr& policy : objects.policies) cluster.Observe(policy);
  for (const HyperNodePtr& hyper_node : objects.hyper_nodes) cluster.Observe(hyper_node);
  if (!cluster.recent_use) cluster.recent_use = std::move(objects.recent_use);
  for (const GangSpecPtr& spec : objects.gang_specs) cluster.Observe(spec);
  // A file may have only some namespaces. Every cluster has kube-system.
  lacks_reservation_namespace =
      HasNamespace(objects, "kube-system") && !HasNamespace(objects, settings.reservation.ns);
  cluster.gang_kinds = std::move(objects.gang_kinds);
  cluster.unreadable = std::move(objects.unreadable);

  std::ranges::sort(objects.requests, {}, [](const BindRequestPtr& request) {
    return std::tie(request->meta.created, request->meta.ns, request->meta.name);
  });
  for (const BindRequestPtr& request : objects.requests) BookRequest(request, *this);
}

PodPtr Snapshot::BookedForm(const SeenPod& seen) const {
  const Pod& pod = *seen.pod;
  const bool wants_gpus = pod.sharing || pod.requests.gpus > 0 || !pod.claims.empty();
  const bool queued =
      allot_schedules ? ScheduledByAllot(seen) : wants_gpus || seen.scheduler != "default-scheduler";
  if (queued || !pod.scheduling) return seen.pod;
  auto bystander = std::make_shared<Pod>(pod);
  bystander->scheduling = nullptr;
  return bystander;
}

}  // namespace allot::inspect
