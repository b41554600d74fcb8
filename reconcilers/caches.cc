#include "reconcilers/caches.h"

#include <algorithm>
#include <set>

#include "crds/bind_request_codec.h"
#include "crds/foreign_queue.h"
#include "crds/queue_codec.h"
#include "crds/volcano_codec.h"
#include "operator/codec/topology_codec.h"
#include "operator/codec/workloads.h"

namespace allot {
namespace {

// A kind that a cluster need not have.
Reflector::Source Optional(std::vector<Resource> versions, bool dispensable) {
  return {.versions = std::move(versions), .optional = true, .dispensable = dispensable};
}

// A kind that only a cluster that is merely looked at may lack, or keep from us.
Reflector::Source Needed(Resource resource, bool dispensable) {
  return {.versions = {resource}, .optional = dispensable, .dispensable = dispensable};
}

std::vector<Resource> DraVersions(std::string_view plural) {
  return {{"resource.k8s.io/v1", plural},
          {"resource.k8s.io/v1beta2", plural},
          {"resource.k8s.io/v1beta1", plural}};
}

// Where Allot does not schedule, it applies no rules.
bool AppliesNoRules(const Settings& settings, Schedulers schedulers) {
  return schedulers == Schedulers::kAll || settings.scheduler != Settings::Scheduler::kAllot;
}

template <typename T>
Subscription FeedFrom(Cache<T>& cache, Cluster& cluster) {
  return cache.Subscribe([&cluster](const auto& before, const auto& after) {
    if constexpr (std::is_same_v<T, Pod>) {
      if (before && after && before->group_key != after->group_key) cluster.LeaveGroup(*before);
    }
    if (after) {
      cluster.Observe(after);
    } else {
      cluster.Forget(*before);
    }
  });
}

}  // namespace

Caches::Caches(Api& api, const Settings& settings, Schedulers schedulers)
    : pods(api, {{kPods}},
           [&settings, schedulers](JsonView pod) { return ReadPod(pod, settings, schedulers); }),
      nodes(api, {{kNodes}}, [&settings](JsonView node) { return ReadNode(node, settings); }),
      requests(api, Needed(kBindRequests, schedulers == Schedulers::kAll), ReadBindRequest),
      namespaces(api, Needed({"v1", "namespaces"}, schedulers == Schedulers::kAll), ReadNamespace),
      queues(api, Needed(kQueues, AppliesNoRules(settings, schedulers)), ReadQueue),
      budgets(api, Needed({"policy/v1", "poddisruptionbudgets"}, AppliesNoRules(settings, schedulers)),
              ReadDisruptionBudget),
      quotas(api, Needed({"v1", "resourcequotas"}, AppliesNoRules(settings, schedulers)),
             [&settings](JsonView quota) { return ReadNamespaceQuota(quota, settings); }),
      slices(api, Optional(DraVersions("resourceslices"), AppliesNoRules(settings, schedulers)),
             ReadResourceSlice),
      claims(api, Optional(DraVersions("resourceclaims"), AppliesNoRules(settings, schedulers)),
             [&settings](JsonView claim) { return ReadResourceClaim(claim, settings); }),
      device_classes(api, Optional(DraVersions("deviceclasses"), AppliesNoRules(settings, schedulers)),
                     ReadDeviceClass),
      taint_rules(api,
                  Optional({{"resource.k8s.io/v1", "devicetaintrules"},
                            {"resource.k8s.io/v1beta2", "devicetaintrules"},
                            {"resource.k8s.io/v1alpha3", "devicetaintrules"}},
                           AppliesNoRules(settings, schedulers)),
                  ReadDeviceTaintRule),
      // Until they are read, a group that needs a tier has no node.
      hyper_nodes(api, Optional({{"topology.volcano.sh/v1alpha1", "hypernodes"}}, /*dispensable=*/true),
                  ReadHyperNode),
      policies(api, Optional({kClusterPolicies}, /*dispensable=*/true), ReadClusterPolicy),
      local_queues(
          api,
          Optional({{"kueue.x-k8s.io/v1beta2", "localqueues"}, {"kueue.x-k8s.io/v1beta1", "localqueues"}},
                   /*dispensable=*/true),
          [](JsonView queue) { return LocalQueue{ReadMeta(queue)}; }),
      priority_classes(api, {{{"scheduling.k8s.io/v1", "priorityclasses"}}}, ReadPriorityClass),
      volcano_groups(api, Optional({{kVolcano.groups, "podgroups"}}, /*dispensable=*/false),
                     [&settings](JsonView group) { return ReadVolcanoGroup(group, settings); }),
      settings_(settings) {
  for (const WorkloadKind& kind : WorkloadKinds()) {
    std::vector<Resource> versions;
    versions.reserve(kind.versions.size());
    for (const std::string_view version : kind.versions) versions.push_back({version, kind.plural});
    gang_specs.emplace_back(api, Optional(std::move(versions), AppliesNoRules(settings, schedulers)),
                            [&kind](JsonView object) { return kind.Read(object); });
  }
  if (settings.Reads(Origin::kAllot)) queue_sources[Origin::kAllot] = &queues;
  for (const Predecessor* other : kPredecessors) {
    if (!settings.Reads(other->origin)) continue;
    const Reflector::Source source{.versions = {{other->queues, "queues"}},
                                   .optional = true,
                                   .definition = fmt::format("queues.{}", Split(other->queues, '/').front())};
    queue_sources[other->origin] =
        &foreign_queues_.emplace_back(api, source, [&settings, other](JsonView queue) {
          return LiveQueue(ReadForeignQueue(queue, other->origin), settings);
        });
  }
  for (const auto& [origin, source] : queue_sources) rules_.insert(rules_.begin(), source);
}

std::vector<Reflector*> Caches::All() {
  std::vector<Reflector*> all = Booked();
  all.insert(all.begin(), {&nodes, &pods});
  all.push_back(&local_queues);
  if (!settings_.Reads(Origin::kAllot)) all.push_back(&queues);  // For their webhook.
  if (settings_.ReplacesAny()) all.push_back(&priority_classes);
  if (settings_.Reads(Origin::kVolcano)) all.push_back(&volcano_groups);
  return all;
}

std::vector<Reflector*> Caches::Booked() {
  std::vector<Reflector*> booked{&requests, &namespaces, &policies, &hyper_nodes};
  booked.insert(booked.end(), rules_.begin(), rules_.end());
  for (Cache<GangSpec>& specs : gang_specs) booked.push_back(&specs);
  return booked;
}

// Someone else's broken CRD must not stop Allot. Until a kind of workload is listed, its gangs wait.
bool Caches::Synced() {
  const auto settled = [](const Reflector* cache) { return cache->synced() || !cache->refusal().empty(); };
  return nodes.synced() && pods.synced() && requests.synced() && namespaces.synced() && policies.synced() &&
         std::ranges::all_of(rules_, settled);
}

std::string Caches::Unreadable() const {
  for (const Reflector* cache : rules_) {
    if (!cache->refusal().empty()) return cache->refusal();
  }
  return {};
}

Task<Result<>> Caches::FetchQueue(std::string name) {
  for (const auto& [origin, source] : queue_sources) {
    // Only a LIST can tell that a CRD is still not installed.
    const Result<> read = co_await (source->served() ? source->Fetch("", name) : source->Refresh());
    if (!read) co_return read;
  }
  co_return Result<>();
}

Task<Result<>> Caches::RefreshQueues() {
  for (const auto& [origin, source] : queue_sources) {
    if (Result<> read = co_await source->Refresh(); !read) co_return read;
  }
  co_return Result<>();
}

std::vector<Subscription> Caches::Feed(Cluster& cluster) {
  // Ties go to the node seen first. By age, that is the same one for every leader, and for a preview.
  std::set<NodePtr, ByAge> by_age;
  nodes.ForEach([&by_age](const NodePtr& node) { by_age.insert(node); });
  for (const NodePtr& node : by_age) cluster.Observe(node);
  // Budgets come before pods, which would otherwise all be charged anew, and classes before slices likewise.
  std::vector<Subscription> feeds{
      FeedFrom(namespaces, cluster),  FeedFrom(budgets, cluster),    FeedFrom(nodes, cluster),
      FeedFrom(pods, cluster),        FeedFrom(quotas, cluster),     FeedFrom(device_classes, cluster),
      FeedFrom(taint_rules, cluster), FeedFrom(slices, cluster),     FeedFrom(claims, cluster),
      FeedFrom(policies, cluster),    FeedFrom(hyper_nodes, cluster)};
  for (const auto& [origin, source] : queue_sources) feeds.push_back(FeedFrom(*source, cluster));
  for (Cache<GangSpec>& specs : gang_specs) feeds.push_back(FeedFrom(specs, cluster));
  NoteStanding(cluster);
  return feeds;
}

std::optional<Injection> Caches::OperatorInjection() const {
  std::vector<ClusterPolicyPtr> all;
  policies.ForEach([&all](const auto& policy) { all.push_back(policy); });
  return InjectionOf(std::move(all));
}

void Caches::NoteStanding(Cluster& cluster) const {
  cluster.unreadable = Unreadable();
  cluster.gang_kinds.clear();
  const WorkloadKind* kind = WorkloadKinds().data();
  for (const Cache<GangSpec>& specs : gang_specs) {
    if (specs.served() || !specs.synced() || !specs.refusal().empty()) cluster.gang_kinds.emplace(kind->name);
    ++kind;
  }
}

}  // namespace allot
