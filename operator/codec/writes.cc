#include "operator/codec/writes.h"

#include "operator/base/json_value.h"
#include "operator/base/json_writer.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "operator/model/queue.h"

namespace allot {
namespace {

// A pod that holds GPUs and does nothing, within the restricted pod security level.
Json IdlePod(const std::string& name, std::string_view command, std::int64_t gpus, const Settings& settings) {
  const Json container = {{"name", "resource-reservation"},
                          {"image", settings.reservation.image},
                          {"imagePullPolicy", "IfNotPresent"},
                          {"args", Json::array({command})},
                          {"terminationMessagePolicy", "FallbackToLogsOnError"},
                          {"resources",
                           {{"limits", {{keys::kWholeGpu, std::to_string(gpus)}}},
                            {"requests", {{keys::kWholeGpu, std::to_string(gpus)}}}}},
                          {"securityContext",
                           {{"allowPrivilegeEscalation", false},
                            {"readOnlyRootFilesystem", true},
                            {"capabilities", {{"drop", Json::array({"ALL"})}}}}}};
  Json spec = {
      {"containers", Json::array({container})},
      {"enableServiceLinks", false},
      {"terminationGracePeriodSeconds", 5},
      {"securityContext", {{"runAsNonRoot", true}, {"seccompProfile", {{"type", "RuntimeDefault"}}}}}};
  if (settings.reservation.user != 0) spec["securityContext"]["runAsUser"] = settings.reservation.user;
  for (const std::string& secret : settings.reservation.image_pull_secrets)
    spec["imagePullSecrets"].push_back({{"name", secret}});
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", {{"name", name}}}, {"spec", std::move(spec)}};
}

// Adds to its required node affinity. A node without the label passes too: an autoscaler does not know the
// labels that feature discovery will give a pool that is empty, and would otherwise never grow it.
void RequireUnlessUnlabelled(Json& pod, std::string_view label, std::string_view op, const Json& values) {
  Json& terms = pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                   ["nodeSelectorTerms"];
  const Json earlier = terms.empty() ? Json::array({Json::object()}) : terms;
  terms = Json::array();
  for (const Json& rule : {Json{{"key", label}, {"operator", op}, {"values", values}},
                           Json{{"key", label}, {"operator", "DoesNotExist"}}}) {
    for (Json term : earlier) {
      term["matchExpressions"].push_back(rule);
      terms.push_back(std::move(term));
    }
  }
}

// A pod names parts of models' names and a label has a whole one, so only known products can be listed.
void RequireModel(Json& pod, const GpuFilter& models, const std::set<std::string>& products) {
  std::vector<std::string> suitable;
  std::vector<std::string> unsuitable;
  for (const std::string& product : products)
    (AllowsModel(models, CanonicalModel(product)) ? suitable : unsuitable).push_back(product);
  if (!models.allowed.empty())
    pod["metadata"]["annotations"][std::string(keys::kGpuModel)] = Join(models.allowed, ",");
  if (!models.allowed.empty() && !suitable.empty()) {
    RequireUnlessUnlabelled(pod, keys::kGpuProduct, "In", suitable);
  } else if (!unsuitable.empty()) {
    RequireUnlessUnlabelled(pod, keys::kGpuProduct, "NotIn", unsuitable);
  }
}

void RequireSize(Json& pod, std::int64_t mib) {
  pod["metadata"]["annotations"][std::string(keys::kGpuMemory)] = std::to_string(mib);
  RequireUnlessUnlabelled(pod, "nvidia.com/gpu.memory", "Gt", Json::array({std::to_string(mib - 1)}));
}

}  // namespace

std::string EvictionJson(const Meta& pod, std::optional<Duration> grace) {
  Json options{{"preconditions", Preconditions(pod.uid, 0)}};
  if (grace) options["gracePeriodSeconds"] = *grace / 1s;
  return Dump({{"apiVersion", "policy/v1"},
               {"kind", "Eviction"},
               {"metadata", {{"name", pod.name}, {"namespace", pod.ns}}},
               {"deleteOptions", options}});
}

std::string BindingJson(const Meta& pod, const std::string& node, const Annotations& annotations) {
  JsonWriter binding(1000);
  binding.Object().Field("apiVersion", "v1").Field("kind", "Binding");
  binding.Text("target").Object().Field("kind", "Node").Field("name", node).EndObject();
  binding.Text("metadata").Object().Field("name", pod.name).Field("uid", pod.uid);
  binding.Field("resourceVersion", std::to_string(pod.version)).Text("annotations").Object();
  for (const auto& [key, value] : annotations) binding.Field(key, value);
  return binding.EndObject().EndObject().EndObject().Done();
}

std::string ReservationJson(const std::string& name, const Meta& node, const std::string& group,
                            const Settings& settings, Injection injection) {
  Json pod = IdlePod(name, "reserve", 1, settings);
  pod["metadata"]["labels"] = {{"app", keys::kReservationApp}, {keys::kGroup, group}};
  pod["metadata"]["annotations"] = {{keys::kClosed, "true"},
                                    {"karpenter.sh/do-not-disrupt", "true"},
                                    {"cluster-autoscaler.kubernetes.io/safe-to-evict", "false"}};
  Json& spec = pod["spec"];
  // Under memory pressure, the kubelet evicts the pods that are over their request before it looks at
  // priority.
  if (const std::int64_t mib = settings.reservation.memory_mib; mib > 0) {
    for (Json& amounts : spec["containers"][0]["resources"]) amounts["memory"] = FormatBytes(mib * kMebibyte);
  }
  // kubectl drain stops at a pod that has no controller.
  pod["metadata"]["ownerReferences"].push_back(
      {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid}, {"controller", true}});
  spec["nodeName"] = node.name;
  spec["serviceAccountName"] = settings.reservation.service_account;
  spec["tolerations"].push_back({{"operator", "Exists"}});
  if (!settings.reservation.priority_class_name.empty())
    spec["priorityClassName"] = settings.reservation.priority_class_name;
  if (!settings.reservation.runtime_class_name.empty() && injection != Injection::kNri)
    spec["runtimeClassName"] = settings.reservation.runtime_class_name;
  for (const auto& [variable, field] :
       {std::pair("POD_NAME", "metadata.name"), std::pair("POD_NAMESPACE", "metadata.namespace")}) {
    spec["containers"][0]["env"].push_back(
        {{"name", variable}, {"valueFrom", {{"fieldRef", {{"fieldPath", field}}}}}});
  }
  return Dump(pod);
}

JsonPatch OpeningPatch(const Pod& reservation) {
  JsonPatch patch;
  patch.Test("/metadata/uid", reservation.meta.uid);
  patch.Test(MemberPath("/metadata/labels", keys::kGroup), reservation.reservation->group);
  patch.Remove(MemberPath("/metadata/annotations", keys::kClosed));
  return patch;
}

std::string PlaceholderJson(const std::string& name, JsonView waiting_pod, const Pod& pod,
                            const std::set<std::string>& products, const Settings& settings) {
  int gpus = 1;
  std::int64_t mib = 0;
  for (const Ask& ask : pod.sharing->request.asks) {
    gpus = std::max(gpus, ask.count);
    mib = std::max(mib, ask.memory.mib);
  }
  Json placeholder = IdlePod(name, "idle", gpus, settings);
  placeholder["metadata"]["labels"] = {{"app", "scaling-pod"}};
  Json& spec = placeholder["spec"];
  spec["automountServiceAccountToken"] = false;
  spec["schedulerName"] = settings.SchedulerName();
  Json& requests = spec["containers"][0]["resources"]["requests"];
  requests["cpu"] = FormatAmount("cpu", pod.requests.cpu_milli);
  requests["memory"] = FormatBytes(pod.requests.memory);
  const JsonView wanted = waiting_pod["spec"];
  for (const char* field : {"nodeSelector", "tolerations"}) {
    if (wanted[field]) spec[field] = Copy(wanted[field]);
  }
  if (const JsonView affinity = wanted["affinity"]["nodeAffinity"])
    spec["affinity"]["nodeAffinity"] = Copy(affinity);
  RequireModel(placeholder, pod.scheduling->models, products);
  if (mib > 0) RequireSize(placeholder, mib + settings.reservation.headroom_mib);
  return Dump(placeholder);
}

}  // namespace allot
