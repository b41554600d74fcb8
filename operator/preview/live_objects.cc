#include "operator/preview/live_objects.h"

#include "operator/codec/usage_codec.h"
#include "operator/codec/workloads.h"
#include "reconcilers/caches.h"

namespace allot::inspect {
namespace {

// Collects the items of one LIST as text.
class RawList final : public Reflector {
 public:
  using Reflector::Reflector;

  // Items of built-in kinds do not say theirs.
  [[nodiscard]] Result<> AddTo(SavedObjects& objects, std::string_view kind) const {
    return objects.AddText(fmt::format(R"({{"apiVersion":"{}","kind":"{}List","items":[{}]}})",
                                       resource().group_version, kind, items_),
                           fmt::format("the cluster's {}", resource().plural));
  }

 private:
  void Upsert(JsonView object, std::uint64_t) override {
    items_ += (items_.empty() ? "" : ",") + object.Dump();
  }
  void Remove(const Meta&) override {}
  void Sweep(std::uint64_t, Version) override {}

  std::string items_;
};

struct ListedKind {
  std::string_view kind;
  std::string_view plural;
  std::vector<std::string_view> versions;
  bool needed = false;
  bool sizes_gangs = false;
};

std::vector<ListedKind> KindsToList() {
  const std::vector<std::string_view> dra{"resource.k8s.io/v1", "resource.k8s.io/v1beta2",
                                          "resource.k8s.io/v1beta1", "resource.k8s.io/v1alpha3"};
  std::vector<ListedKind> kinds{
      {"Node", "nodes", {"v1"}, true},
      {"Pod", "pods", {"v1"}, true},
      {"Namespace", "namespaces", {"v1"}},
      {"ResourceQuota", "resourcequotas", {"v1"}},
      {"LimitRange", "limitranges", {"v1"}},
      {"PodDisruptionBudget", "poddisruptionbudgets", {"policy/v1"}},
      {"PriorityClass", "priorityclasses", {"scheduling.k8s.io/v1"}},
      {"RuntimeClass", "runtimeclasses", {"node.k8s.io/v1"}},
      {"BindRequest", kBindRequests.plural, {kBindRequests.group_version}},
      {"Queue", kQueues.plural, {kQueues.group_version}},
      {"Queue", "queues", {kKai.queues}},
      {"Queue", "queues", {kVolcano.queues}},
      {"LocalQueue", "localqueues", {"kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"}},
      {"ResourceSlice", "resourceslices", dra},
      {"ResourceClaim", "resourceclaims", dra},
      {"ResourceClaimTemplate", "resourceclaimtemplates", dra},
      {"DeviceClass", "deviceclasses", dra},
      {"DeviceTaintRule", "devicetaintrules", dra},
      {"ClusterPolicy", kClusterPolicies.plural, {kClusterPolicies.group_version}},
      {"HyperNode", "hypernodes", {"topology.volcano.sh/v1alpha1"}}};
  for (const WorkloadKind& kind : WorkloadKinds())
    kinds.push_back(
        {.kind = kind.name, .plural = kind.plural, .versions = kind.versions, .sizes_gangs = true});
  return kinds;
}

}  // namespace

Task<Result<>> ListCluster(Api& api, const Settings& settings, StoredCluster& cluster) {
  const std::vector<ListedKind> kinds = KindsToList();
  for (const ListedKind& kind : kinds) {
    Reflector::Source source{.optional = !kind.needed, .dispensable = !kind.needed};
    for (const std::string_view version : kind.versions) source.versions.push_back({version, kind.plural});
    RawList list(api, std::move(source));
    if (const Result<> listed = co_await list.List(); !listed)
      co_return Fail("{}; a preview needs to see the whole cluster, or a --snapshot of it", listed.error());
    if (Result<> added = list.AddTo(cluster.objects, kind.kind); !added) co_return added;
    if (kind.sizes_gangs && list.served()) cluster.gang_kinds.emplace(kind.kind);
  }
  const std::vector paths{kConfigMaps.Path(settings.ns, "allot"), kConfigMaps.Path(settings.ns, kOpenUsage),
                          kLeases.Path(settings.ns, "allot")};
  for (const std::string& path : paths) {
    const ApiResponse reply = co_await api.Get(path);
    if (Result<> added = reply.ok() ? cluster.objects.AddText(reply.body, path) : Result<>(); !added)
      co_return added;
  }
  co_return Result<>();
}

}  // namespace allot::inspect
