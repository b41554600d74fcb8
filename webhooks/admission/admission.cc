#include "webhooks/admission/admission.h"

#include <mutex>

#include "crds/bind_request_codec.h"
#include "crds/queue_codec.h"
#include "crds/queue_schema.h"
#include "operator/base/text.h"
#include "operator/runtime/http/http_wire.h"
#include "webhooks/admission/choice.h"
#include "webhooks/admission/key_slips.h"
#include "webhooks/admission/reapply.h"
#include "webhooks/admission/remarks.h"

namespace allot {

std::optional<HttpResponse> Admission::Review(std::string_view path, std::string_view body, bool may_defer,
                                              Outlook* outlook) const {
  const JsonDocument review(body);
  const JsonView request = review["request"];
  const JsonView object = request["object"];
  Result<Approval> approval;
  if (path == "/mutate-pod") {
    const std::optional<Surroundings> surroundings = SurroundingsIn(request["namespace"].View(), may_defer);
    auto chosen = surroundings ? ChooseForm(request, *surroundings, settings_, outlook) : std::nullopt;
    if (!chosen) return std::nullopt;
    approval = *std::move(chosen);
  } else if (path == "/reapply" || path == "/keep-toleration") {  // Earlier charts call the second.
    approval->patch = Reapply(PodView(object), PodView(request["oldObject"]), settings_);
  } else if (path == "/mutate-bindrequest") {
    approval = MutateBindRequest(object);
  } else if (path == "/validate-queue") {
    approval = ValidateQueueObject(object);
  } else if (path == "/warn") {
    approval = Warn(request);
  } else {
    return PlainResponse(404, "no such webhook");
  }
  if (!review.error().empty())
    return PlainResponse(400, fmt::format("the body is not JSON: {}", review.error()));
  if (!request["uid"].IsString() || !object.IsObject())
    return PlainResponse(400, "the body is not an AdmissionReview with a uid and an object");
  return approval ? Allow(request, *approval) : Deny(request, {.message = approval.error()});
}

void Admission::SetNamespace(const Namespace& ns, bool exists) {
  const std::unique_lock lock(mutex_);
  namespaces_.erase(ns.meta.name);
  if (exists) namespaces_.emplace(ns.meta.name, SurroundingsOf(ns, settings_));
}

void Admission::SetLocalQueue(const Meta& queue, bool exists) {
  const std::unique_lock lock(mutex_);
  local_queues_.erase({queue.ns, queue.name});
  if (exists) local_queues_.emplace(queue.ns, queue.name);
}

void Admission::SetQueue(const std::string& name, QueuePtr queue) {
  const std::unique_lock lock(mutex_);
  queues_.erase(name);
  if (queue) queues_.emplace(name, std::move(queue));
}

std::optional<Surroundings> Admission::SurroundingsIn(std::string_view ns, bool may_defer) const {
  const std::shared_lock lock(mutex_);
  const auto found = namespaces_.find(ns);
  if (found == namespaces_.end() && may_defer && !ns.empty()) return std::nullopt;
  Surroundings surroundings = found == namespaces_.end() ? Surroundings() : found->second;
  const auto queue = local_queues_.lower_bound({std::string(ns), ""});
  surroundings.has_local_queue = queue != local_queues_.end() && queue->first == ns;
  surroundings.injection = injection_;
  surroundings.whole_gpus_by_dra = whole_gpus_by_dra_;
  surroundings.crowded = crowded_;
  surroundings.queues = &known_queues_;
  return surroundings;
}

Approval Admission::Warn(JsonView request) const {
  const JsonView object = request["object"];
  const std::string_view kind = request["kind"]["kind"].View();
  const std::string_view ns = request["namespace"].View();
  Approval approval;
  std::vector<ManifestRemark> remarks;
  if (kind == "Pod") {
    WarnOfNearMisses(PodView(object), approval.warnings);  // It has heard the rest from /mutate-pod.
  } else if (kind == "Namespace") {
    remarks = RemarksOnNamespace(object, &known_queues_, settings_);
  } else {
    GroupSizes sizes;
    CountGroups(object, ns, sizes);
    remarks = RemarksOnWorkload(object, ns, sizes, *SurroundingsIn(ns, /*may_defer=*/false), settings_);
  }
  for (const ManifestRemark& remark : remarks) approval.warnings.push_back(remark.Text());
  return approval;
}

// The labels let cleanup LIST a group's requests. A group that makes no valid label is the binder's to fail.
Result<Approval> Admission::MutateBindRequest(JsonView object) {
  Approval approval;
  const JsonView current = object["metadata"]["labels"];
  std::map<std::string, std::string, std::less<>> wanted;
  for (const std::string& group : ReadSelectedGroups(object["spec"])) {
    if (IsLabelName(group)) wanted[std::string(keys::kGroupPrefix) + group] = group;
  }
  MapEditor labels(approval.patch, "/metadata/labels", current);
  for (const auto& [key, value] : current.Fields()) {
    if (IsGroupLabel(key) && !wanted.contains(key)) labels.Remove(key);
  }
  for (const auto& [key, group] : wanted) labels.Set(key, group);
  return approval;
}

Result<Approval> Admission::ValidateQueueObject(JsonView object) const {
  if (Result<> valid = ValidateQueue(object); !valid) return Fail(valid);
  const Queue queue = ReadQueue(object);
  const std::shared_lock lock(mutex_);
  if (Result<> acyclic = CheckParents(queue, queues_); !acyclic) return Fail(acyclic);
  Approval approval;
  if (!queue.parent.empty() && !queues_.contains(queue.parent)) {
    approval.warnings.push_back(
        fmt::format("this queue's pods wait until its parent {} exists", Quote(queue.parent)));
  }
  return approval;
}

}  // namespace allot
