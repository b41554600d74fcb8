#include "reconcilers/caches.h"

#include <algorithm>

#include "crds/bind_request_codec.h"
#include "crds/queue_codec.h"
#include "operator/codec/pod_group.h"

namespace allot {
namespace {

Reflector::Source DraSource(std::string_view plural) {
  return {.versions = {{"resource.k8s.io/v1", plural},
                       {"resource.k8s.io/v1beta2", plural},
                       {"resource.k8s.io/v1beta1", plural}},
          .optional = true};
}

Reflector::Source Optional(Resource resource) { return {.versions = {resource}, .optional = true}; }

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
      // The operator cannot work without these, but a cluster that is only looked at may not have them.
      requests(api, {{kBindRequests}, schedulers == Schedulers::kAll}, ReadBindRequest),
      namespaces(api, {{{"v1", "namespaces"}}, schedulers == Schedulers::kAll}, ReadNamespace),
      queues(api, Optional(kQueues), ReadQueue),
      budgets(api, Optional({"policy/v1", "poddisruptionbudgets"}), ReadDisruptionBudget),
      slices(api, DraSource("resourceslices"), ReadResourceSlice),
      claims(api, DraSource("resourceclaims"),
             [&settings](JsonView claim) { return ReadResourceClaim(claim, settings); }),
      policies(api, Optional(kClusterPolicies), ReadClusterPolicy) {
  for (const GangKind& kind : GangKinds()) {
    gang_specs.emplace_back(api, Optional({kind.group_version, kind.plural}),
                            [&kind](JsonView object) { return kind.Read(object); });
  }
}

std::vector<Reflector*> Caches::All() {
  std::vector<Reflector*> all{&nodes,   &pods,   &requests, &namespaces, &queues,
                              &budgets, &slices, &claims,   &policies};
  for (Cache<GangSpec>& specs : gang_specs) all.push_back(&specs);
  return all;
}

// Someone else's broken CRD must not stop Allot. Until such a kind is listed, its gangs wait.
bool Caches::Synced() {
  const std::vector<Reflector*> all = All();
  return std::ranges::all_of(std::span(all).first(all.size() - gang_specs.size()), &Reflector::synced);
}

std::vector<Subscription> Caches::Feed(Cluster& cluster) {
  std::vector<Subscription> feeds{FeedFrom(nodes, cluster),  FeedFrom(pods, cluster),
                                  FeedFrom(queues, cluster), FeedFrom(budgets, cluster),
                                  FeedFrom(slices, cluster), FeedFrom(claims, cluster)};
  for (Cache<GangSpec>& specs : gang_specs) feeds.push_back(FeedFrom(specs, cluster));
  NoteGangKinds(cluster);
  return feeds;
}

std::optional<Injection> Caches::OperatorInjection() const {
  std::vector<ClusterPolicy> all;
  policies.ForEach([&all](const auto& policy) { all.push_back(*policy); });
  return InjectionOf(std::move(all));
}

void Caches::NoteGangKinds(Cluster& cluster) const {
  cluster.gang_kinds.clear();
  const GangKind* kind = GangKinds().data();
  for (const Cache<GangSpec>& specs : gang_specs) {
    if (specs.served() || !specs.synced()) cluster.gang_kinds.emplace(kind->kind);
    ++kind;
  }
}

}  // namespace allot
