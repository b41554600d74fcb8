#include "crds/bind_request_codec.h"

#include <set>

#include "operator/backends/grants.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
// KAI deprecates the plain list from v0.18.
std::vector<std::string> ReadSelectedGroups(JsonView spec) {
  std::vector<std::string> groups;
  for (const JsonView group : spec["selectedFractionalGpuGroups"].Items())
    groups.push_back(group["id"].Str());
  return groups.empty() ? spec["selectedGPUGroups"].Strings() : groups;
}

BindRequest ReadBindRequest(JsonView object) {
  const JsonView spec = object["spec"];
  const JsonView status = object["status"];
  const std::string_view phase = status["phase"].View();
  BindRequest request{.meta = ReadMeta(object),
                      .pod_name = spec["podName"].Str(),
                      .node = spec["selectedNode"].Str(),
                      .type = spec["receivedResourceType"].Str(),
                      .portion = spec["receivedGPU"]["portion"].Str(),
                      .groups = ReadSelectedGroups(spec),
                      .state = phase == "Succeeded" ? BindRequest::State::kSucceeded
                               : phase == "Failed"  ? BindRequest::State::kFailed
                                                    : BindRequest::State::kPending,
                      .reason = status["reason"].Str(),
                      .failed_attempts = status["failedAttempts"].IntUpTo(kMillion)};
  if (spec["backoffLimit"]) request.backoff_limit = spec["backoffLimit"].IntUpTo(kMillion);
  for (const JsonView owner : object["metadata"]["ownerReferences"].Items()) {
    if (owner["kind"].View() == "Pod") request.pod_uid = owner["uid"].Str();
  }
  if (const JsonView grants = object["metadata"]["annotations"][keys::kGrants])
    request.grants = ReadGrants(JsonDocument(grants.View()).root());
  if (request.state == BindRequest::State::kSucceeded)
    return request;  // It stays for the pod's life, so keep it small.

  for (const JsonView claim : spec["resourceClaimAllocations"].Items())
    request.claims.push_back({claim["name"].Str(), claim["allocation"].Dump()});
  if (const JsonView claim = spec["extendedResourceClaimAllocation"]) request.extended_claim = claim.Dump();
  if (const JsonView zones = spec["predictedNUMAZones"]; zones.Size() > 0) request.numa_zones = zones.Dump();
  return request;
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
  if (pod.sharing && !pod.sharing->request.backend->uses_groups)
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

}  // namespace allot
