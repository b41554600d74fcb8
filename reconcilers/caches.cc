#include "reconcilers/caches.h"

#include <algorithm>

#include "crds/bind_request_codec.h"
#include "crds/queue_codec.h"
#include "operator/codec/pod_group.h"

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
      policies(api, Optional({kClusterPolicies}, /*dispensable=*/true), ReadClusterPolicy) {
  for (const GangKind& kind : GangKinds()) {
    gang_specs.emplace_back(
        api, Optional({{kind.group_version, kind.plural}}, AppliesNoRules(settings, schedulers)),
        [&kind](JsonView object) { return kind.Read(object); });
  }
}

std::vector<Reflector*> Caches::All() {
  std::vector<Reflector*> all{&nodes,   &pods,   &requests, &namespaces, &queues,
                              &budgets, &quotas, &slices,   &claims,     &policies};
  for (Cache<GangSpec>& specs : gang_specs) all.push_back(&specs);
  return all;
}

// Someone else's broken CRD must not stop Allot. Until such a kind is listed, its gangs wait.
bool Caches::Synced() {
  const std::vector<Reflector*> all = All();
  return std::ranges::all_of(
      std::span(all).first(all.size() - gang_specs.size()), [this](const Reflector* cache) {
        return cache->synced() || (!cache->refusal().empty() && std::ranges::count(Rules(), cache) > 0);
      });
}

std::string Caches::Unreadable() const {
  for (const Reflector* cache : Rules()) {
    if (!cache->refusal().empty()) return cache->refusal();
  }
  return {};
}

std::vector<Subscription> Caches::Feed(Cluster& cluster) {
  // Budgets come before pods, which would otherwise all be charged anew.
  std::vector<Subscription> feeds{FeedFrom(namespaces, cluster), FeedFrom(budgets, cluster),
                                  FeedFrom(nodes, cluster),      FeedFrom(pods, cluster),
                                  FeedFrom(queues, cluster),     FeedFrom(quotas, cluster),
                                  FeedFrom(slices, cluster),     FeedFrom(claims, cluster)};
  for (Cache<GangSpec>& specs : gang_specs) feeds.push_back(FeedFrom(specs, cluster));
  NoteStanding(cluster);
  return feeds;
}

std::optional<Injection> Caches::OperatorInjection() const {
  std::vector<ClusterPolicy> all;
  policies.ForEach([&all](const auto& policy) { all.push_back(*policy); });
  return InjectionOf(std::move(all));
}

void Caches::NoteStanding(Cluster& cluster) const {
  cluster.unreadable = Unreadable();
  cluster.gang_kinds.clear();
  const GangKind* kind = GangKinds().data();
  for (const Cache<GangSpec>& specs : gang_specs) {
    if (specs.served() || !specs.synced() || !specs.refusal().empty()) cluster.gang_kinds.emplace(kind->kind);
    ++kind;
  }
}

}  // namespace allot
