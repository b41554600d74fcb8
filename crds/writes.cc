#include "crds/writes.h"

#include <nlohmann/json.hpp>

#include "crds/codecs.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

using Json = nlohmann::json;

std::string Dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json Preconditions(const std::string& uid, Version version) {
  Json json = {{"uid", uid}};
  if (version != 0) json["resourceVersion"] = std::to_string(version);
  return json;
}

Json GrantsJson(std::span<const Grant> grants) {
  Json list = Json::array();
  for (const Grant& grant : grants) {
    list.push_back({{"device", grant.device},
                    {"container", grant.position},
                    {"kind", static_cast<int>(grant.kind)},
                    {"millionths", grant.memory.millionths},
                    {"memoryMiB", grant.memory.mib},
                    {"cores", grant.cores}});
  }
  return list;
}

// A pod that holds GPUs and does nothing, within the restricted pod security level. It runs as the image's
// user, or as the one that OpenShift assigns.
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
  for (const std::string& secret : settings.reservation.image_pull_secrets)
    spec["imagePullSecrets"].push_back({{"name", secret}});
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", {{"name", name}}}, {"spec", std::move(spec)}};
}

}  // namespace

MetadataPatch& MetadataPatch::Label(std::string_view key, std::optional<std::string> value) {
  labels_[std::string(key)] = std::move(value);
  return *this;
}

MetadataPatch& MetadataPatch::Annotate(std::string_view key, std::optional<std::string> value) {
  annotations_[std::string(key)] = std::move(value);
  return *this;
}

MetadataPatch& MetadataPatch::Finalizers(std::vector<std::string> finalizers) {
  finalizers_ = std::move(finalizers);
  return *this;
}

std::string MetadataPatch::Json() const {
  nlohmann::json metadata = Preconditions(uid_, version_);
  for (const auto& [key, value] : labels_) metadata["labels"][key] = value ? nlohmann::json(*value) : nullptr;
  for (const auto& [key, value] : annotations_)
    metadata["annotations"][key] = value ? nlohmann::json(*value) : nullptr;
  if (finalizers_) metadata["finalizers"] = *finalizers_;
  return Dump({{"metadata", std::move(metadata)}});
}

std::string DeleteOptionsJson(const std::string& uid, Version version) {
  return Dump({{"preconditions", Preconditions(uid, version)}});
}

std::string EvictionJson(const Meta& pod) {
  return Dump({{"apiVersion", "policy/v1"},
               {"kind", "Eviction"},
               {"metadata", {{"name", pod.name}, {"namespace", pod.ns}}},
               {"deleteOptions", {{"preconditions", Preconditions(pod.uid, 0)}}}});
}

std::string BindingJson(const Meta& pod, const std::string& node, const Annotations& annotations) {
  Json binding = {{"apiVersion", "v1"}, {"kind", "Binding"}};
  binding["target"] = {{"kind", "Node"}, {"name", node}};
  Json& metadata = binding["metadata"] = Preconditions(pod.uid, pod.version);
  metadata["name"] = pod.name;
  for (const auto& [key, value] : annotations) metadata["annotations"][std::string(key)] = value;
  return Dump(binding);
}

std::string BindRequestJson(const Booking& booking, const std::string& portion) {
  const Pod& pod = *booking.pod;
  Json request = {{"apiVersion", "scheduling.run.ai/v1alpha2"}, {"kind", "BindRequest"}};
  Json& metadata = request["metadata"] = {{"name", pod.meta.name}, {"namespace", pod.meta.ns}};
  metadata["ownerReferences"].push_back(
      {{"apiVersion", "v1"}, {"kind", "Pod"}, {"name", pod.meta.name}, {"uid", pod.meta.uid}});
  if (IsLabelName(booking.node)) metadata["labels"]["selected-node"] = booking.node;

  Json& spec = request["spec"] = {{"podName", pod.meta.name}, {"selectedNode", booking.node}};
  spec["receivedResourceType"] = pod.sharing ? "Fraction" : "Regular";
  std::set<std::string> devices;
  for (const Grant& grant : booking.grants) {
    if (!devices.insert(grant.device).second) continue;
    spec["selectedGPUGroups"].push_back(grant.device);
    if (IsLabelName(grant.device))
      metadata["labels"][std::string(keys::kGroupPrefix) + grant.device] = grant.device;
  }
  spec["receivedGPU"] = {{"count", pod.sharing ? std::ssize(devices) : pod.requests.gpus},
                         {"portion", portion}};
  if (pod.sharing && IsVgpu(pod.sharing->request.backend))
    metadata["annotations"][std::string(keys::kGrants)] = Dump(GrantsJson(booking.grants));
  return Dump(request);
}

std::string BindStatusJson(const BindRequest& request, const Result<>& outcome) {
  Json status = {{"phase", outcome ? "Succeeded" : "Failed"},
                 {"reason", outcome ? Json() : Json(outcome.error())}};
  if (!outcome) status["failedAttempts"] = request.failed_attempts + 1;
  return Dump(
      {{"metadata", Preconditions(request.meta.uid, request.meta.version)}, {"status", std::move(status)}});
}

std::string QueueStatusJson(const Queue& queue, const QueueStatus& status) {
  const auto column = [&](Amounts QueueStatus::* field) {
    Json map = Json::object();
    for (const auto& [resource, amount] : queue.status ? *queue.status.*field : Amounts())
      map[resource] = nullptr;
    for (const auto& [resource, amount] : status.*field) map[resource] = FormatAmount(resource, amount);
    return map;
  };
  return Dump({{"status",
                {{"used", column(&QueueStatus::used)},
                 {"borrowed", column(&QueueStatus::borrowed)},
                 {"fairShare", column(&QueueStatus::fair_share)},
                 {"pending", status.pending},
                 {"message", status.message.empty() ? Json() : Json(status.message)}}}});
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
    if (wanted[field]) spec[field] = Json::parse(wanted[field].Dump());
  }
  if (const JsonView affinity = wanted["affinity"]["nodeAffinity"])
    spec["affinity"]["nodeAffinity"] = Json::parse(affinity.Dump());
  return Dump(placeholder);
}

std::string PlanJson(const Plan& plan) {
  Json json = {{"places", Json::array()}, {"victims", Json::array()}};
  for (const Booking& place : plan.places) {
    json["places"].push_back({{"pod", place.pod->meta.Key()},
                              {"uid", place.pod->meta.uid},
                              {"node", place.node},
                              {"grants", GrantsJson(place.grants)}});
  }
  for (const Victim& victim : plan.victims) {
    json["victims"].push_back({{"pod", victim.pod->meta.Key()},
                               {"uid", victim.pod->meta.uid},
                               {"borrowed", victim.cause == Victim::Cause::kBorrowed},
                               {"withGang", victim.with_gang}});
  }
  return Dump(json);
}

}  // namespace allot
