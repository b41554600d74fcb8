#include "webhooks/admission/admission.h"

#include <mutex>

#include "operator/placement/quota.h"
#include "operator/runtime/digest.h"
#include "operator/runtime/http_wire.h"
#include "webhooks/admission/wiring.h"

namespace allot {

std::optional<HttpResponse> Admission::Review(std::string_view path, std::string_view body,
                                              bool may_defer) const {
  const JsonDocument review(body);
  const JsonView request = review["request"];
  const JsonView object = request["object"];
  Result<Decision> decision;
  if (path == "/mutate-pod") {
    const std::optional<std::string> backend = BackendOf(request["namespace"].View());
    if (!backend && may_defer && request["namespace"]) return std::nullopt;
    decision = MutatePod(request, backend.value_or(""));
  } else if (path == "/mutate-bindrequest") {
    decision = MutateBindRequest(object);
  } else if (path == "/validate-queue") {
    decision = ValidateQueueObject(object);
  } else if (path == "/warn") {
    decision = Decision{.warnings = WarnOfStrayKeys(object, request["kind"]["kind"].View())};
  } else {
    return PlainResponse(404, "no such webhook");
  }
  if (!review.error().empty())
    return PlainResponse(400, fmt::format("the body is not JSON: {}", review.error()));
  if (!request["uid"].IsString() || !object.IsObject())
    return PlainResponse(400, "the body is not an AdmissionReview with a uid and an object");
  return HttpResponse{.body = ReviewJson(request, decision)};
}

void Admission::SetNamespace(const std::string& name, std::optional<std::string> backend) {
  const std::unique_lock lock(mutex_);
  namespaces_.erase(name);
  if (backend) namespaces_.emplace(name, std::move(*backend));
}

void Admission::SetQueue(const std::string& name, QueuePtr queue) {
  const std::unique_lock lock(mutex_);
  queues_.erase(name);
  if (queue) queues_.emplace(name, std::move(queue));
}

std::optional<std::string> Admission::BackendOf(std::string_view ns) const {
  const std::shared_lock lock(mutex_);
  const auto found = namespaces_.find(ns);
  return found == namespaces_.end() ? std::nullopt : std::optional(found->second);
}

Result<Admission::Decision> Admission::MutatePod(JsonView request, std::string_view namespace_backend) const {
  const PodView pod(request["object"]);
  const std::string_view ns = request["namespace"].View();
  Result<Admitted> admitted = AdmitPod(pod, ns, namespace_backend, settings_);
  if (!admitted) return Fail(admitted);
  return WirePod(pod, ns, *admitted, settings_).map([&](JsonPatch patch) {
    return Decision{std::move(patch), std::move(admitted->warnings)};
  });
}

// The labels let cleanup LIST a group's requests. A group that makes no valid label is the binder's to fail.
Result<Admission::Decision> Admission::MutateBindRequest(JsonView object) {
  Decision decision;
  const JsonView current = object["metadata"]["labels"];
  std::map<std::string, std::string, std::less<>> wanted;
  for (const std::string& group : object["spec"]["selectedGPUGroups"].Strings()) {
    if (IsLabelName(group)) wanted[std::string(keys::kGroupPrefix) + group] = group;
  }
  MapEditor labels(decision.patch, "/metadata/labels", current);
  for (const auto& [key, value] : current.Fields()) {
    if (IsGroupLabel(key) && !wanted.contains(key)) labels.Remove(key);
  }
  for (const auto& [key, group] : wanted) labels.Set(key, group);
  return decision;
}

Result<Admission::Decision> Admission::ValidateQueueObject(JsonView object) const {
  if (Result<> valid = ValidateQueue(object); !valid) return Fail(valid);
  const Queue queue = ReadQueue(object);
  const std::shared_lock lock(mutex_);
  if (const std::vector<std::string> cycle = FindCycle(queue, queues_); !cycle.empty()) {
    return Fail("spec.parent is {}: the parents would form a cycle ({})", Quote(queue.parent),
                Join(cycle, " -> "));
  }
  Decision decision;
  if (!queue.parent.empty() && !queues_.contains(queue.parent)) {
    decision.warnings.push_back(
        fmt::format("this queue's pods wait until its parent {} exists", Quote(queue.parent)));
  }
  return decision;
}

std::string Admission::ReviewJson(JsonView request, const Result<Decision>& decision) {
  std::string json = R"({"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":)" +
                     JsonString(request["uid"].View());
  if (!decision)
    return json.append(R"(,"allowed":false,"status":{"code":400,"message":)")
        .append(JsonString(decision.error()))
        .append("}}}");
  json += R"(,"allowed":true)";
  if (!decision->patch.empty())
    json.append(R"(,"patchType":"JSONPatch","patch":")")
        .append(Base64Encode(decision->patch.Json()))
        .append("\"");
  for (const std::string& warning : decision->warnings)
    json.append(&warning == decision->warnings.data() ? R"(,"warnings":[)" : ",").append(JsonString(warning));
  return json += decision->warnings.empty() ? "}}" : "]}}";
}

}  // namespace allot
