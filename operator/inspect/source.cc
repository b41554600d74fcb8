#include "operator/inspect/source.h"

#include "crds/bind_request_codec.h"
#include "crds/queue_codec.h"
#include "operator/base/text.h"
#include "operator/codec/settings_file.h"
#include "operator/codec/topology_codec.h"
#include "operator/codec/usage_codec.h"
#include "operator/codec/workloads.h"
#include "operator/inspect/saved_objects.h"
#include "operator/model/pod_view.h"

namespace allot::inspect {
namespace {

template <typename T>
void Keep(T object, std::vector<std::shared_ptr<const T>>& objects) {
  objects.push_back(std::make_shared<const T>(std::move(object)));
}

void DecodeGangSpec(const SavedObjects::Object& saved, Objects& objects) {
  for (const WorkloadKind& kind : WorkloadKinds()) {
    if (std::ranges::count(kind.versions, saved.group_version) == 0 || kind.plural != Lower(saved.kind) + "s")
      continue;
    Keep(kind.Read(saved.json), objects.gang_specs);
    objects.gang_kinds.emplace(kind.name);
  }
}

void DecodeSaved(const SavedObjects::Object& saved, const Settings& settings, Objects& objects) {
  const std::string type = fmt::format("{}/{}", Split(saved.group_version, '/').front(), saved.kind);
  if (type == "v1/Node") return Keep(SeeNode(saved.json, settings), objects.nodes);
  if (type == "v1/Pod") return Keep(SeePod(saved.json, settings), objects.pods);
  if (type == "scheduling.run.ai/BindRequest") return Keep(ReadBindRequest(saved.json), objects.requests);
  if (saved.kind == "Queue")
    objects.queue_labels[ReadMeta(saved.json).name] = ReadLabels(saved.json["metadata"]["labels"]);
  if (type == "allot.gpu/Queue") return Keep(ReadQueue(saved.json), objects.queues);
  if (type == "scheduling.run.ai/Queue")
    return Keep(ReadForeignQueue(saved.json, Origin::kKai), objects.foreign_queues);
  if (type == "scheduling.volcano.sh/Queue")
    return Keep(ReadForeignQueue(saved.json, Origin::kVolcano), objects.foreign_queues);
  if (type == "v1/Namespace") return Keep(ReadNamespace(saved.json), objects.namespaces);
  if (type == "v1/ResourceQuota") return Keep(ReadNamespaceQuota(saved.json, settings), objects.quotas);
  if (type == "policy/PodDisruptionBudget") return Keep(ReadDisruptionBudget(saved.json), objects.budgets);
  if (type == "resource.k8s.io/ResourceSlice") return Keep(ReadResourceSlice(saved.json), objects.slices);
  if (type == "resource.k8s.io/ResourceClaim")
    return Keep(ReadResourceClaim(saved.json, settings), objects.claims);
  if (type == "resource.k8s.io/DeviceClass") return Keep(ReadDeviceClass(saved.json), objects.device_classes);
  if (type == "resource.k8s.io/DeviceTaintRule")
    return Keep(ReadDeviceTaintRule(saved.json), objects.taint_rules);
  if (type == "nvidia.com/ClusterPolicy") return Keep(ReadClusterPolicy(saved.json), objects.policies);
  if (type == "topology.volcano.sh/HyperNode") return Keep(ReadHyperNode(saved.json), objects.hyper_nodes);
  if (type == "v1/ConfigMap" && ReadMeta(saved.json).Key() == KeyOf(settings.ns, kOpenUsage))
    objects.recent_use = ReadUsageMap(saved.json).value_or(StoredUsage()).recent.gpus;
  DecodeGangSpec(saved, objects);
}

// The ledger has one entry a UID, so a pod that was copied and renamed would hide its original.
Result<> CheckPodUids(const SavedObjects& saved) {
  std::map<std::string_view, const SavedObjects::Object*> by_uid;
  for (const auto& [key, object] : saved.all()) {
    if (object.kind != "Pod") continue;
    const auto [first, added] = by_uid.try_emplace(object.json["metadata"]["uid"].View(), &object);
    if (added) continue;
    return Fail("{}: this Pod has the uid of the one at {}; remove or change metadata.uid", object.place,
                first->second->place);
  }
  return {};
}

}  // namespace

JsonView FindSettingsMap(const SavedObjects& saved) {
  for (const auto& [key, object] : saved.all()) {
    if (object.kind == "ConfigMap" && key.ends_with("/allot")) return object.json;
  }
  return {};
}

Result<Objects> DecodeObjects(const SavedObjects& saved, const Settings& settings) {
  if (const Result<> distinct = CheckPodUids(saved); !distinct) return Fail(distinct);
  Objects objects;
  for (const auto& [key, object] : saved.all()) DecodeSaved(object, settings, objects);
  return objects;
}

Result<Settings> ChooseSettings(const SourceOptions& options, JsonView config_map) {
  if (!options.settings_file.empty()) return LoadSettings(options.settings_file, options.overrides);
  std::vector<std::string> overrides = options.overrides;
  if (const JsonView image = config_map["data"]["allot-reservation-image"])
    overrides.insert(overrides.begin(), "reservation.image=" + image.Str());
  return ParseSettings(config_map["data"]["settings.yaml"].View(),
                       "ConfigMap allot (--settings FILE replaces it)", overrides);
}

Result<SavedCluster> ReadFiles(const SourceOptions& options, Wanted wanted) {
  SavedObjects saved;
  for (const std::string& path : options.files) {
    if (const Result<> added = saved.AddFile(path); !added) return Fail(added);
  }
  Result<Settings> settings = ChooseSettings(options, FindSettingsMap(saved));
  if (!settings) return Fail(settings);
  Result<Objects> objects = DecodeObjects(saved, *settings);
  if (!objects) return Fail(objects);
  const std::string name = Join(options.files, ", ");
  SavedCluster cluster{name == "-" ? "standard input" : name, std::move(*settings), std::move(*objects)};
  if (wanted == Wanted::kForeignQueues || !cluster.objects.nodes.empty()) return cluster;
  return Fail("there is no Node in {}; save a snapshot with: kubectl get nodes,pods -A -o yaml",
              cluster.name);
}

}  // namespace allot::inspect
