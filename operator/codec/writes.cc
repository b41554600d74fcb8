#include "operator/codec/writes.h"

#include "operator/base/json_value.h"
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
  Json binding = {{"apiVersion", "v1"}, {"kind", "Binding"}};
  binding["target"] = {{"kind", "Node"}, {"name", node}};
  Json& metadata = binding["metadata"] = Preconditions(pod.uid, pod.version);
  metadata["name"] = pod.name;
  for (const auto& [key, value] : annotations) metadata["annotations"][key] = value;
  return Dump(binding);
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

std::string PlaceholderJson(const std::string& name, JsonView waiting_pod, const Pod& pod,
                            const Settings& settings) {
  int gpus = 1;
  for (const Ask& ask : pod.sharing->request.asks) gpus = std::max(gpus, ask.count);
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
  return Dump(placeholder);
}

}  // namespace allot
