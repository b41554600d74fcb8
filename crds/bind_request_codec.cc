#include <algorithm>

#include "crds/codecs.h"
#include "crds/writes.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

int IntWithin(JsonView value, std::int64_t most) {
  return static_cast<int>(std::clamp<std::int64_t>(value.Int().value_or(0), 0, most));
}

}  // namespace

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
                      .failed_attempts = IntWithin(status["failedAttempts"], kMillion)};
  if (spec["backoffLimit"]) request.backoff_limit = IntWithin(spec["backoffLimit"], kMillion);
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

std::vector<Grant> ReadGrants(JsonView list) {
  std::vector<Grant> grants;
  for (const JsonView grant : list.Items()) {
    grants.push_back(
        {.device = grant["device"].Str(),
         .position = IntWithin(grant["container"], kMillion),
         .kind = static_cast<ContainerKind>(IntWithin(grant["kind"], static_cast<int>(ContainerKind::kApp))),
         .memory = {IntWithin(grant["millionths"], kMillion), IntWithin(grant["memoryMiB"], kMaxGpuMib)},
         .cores = IntWithin(grant["cores"], 100)});
  }
  return grants;
}

std::optional<Plan> ReadPlan(std::string_view json,
                             const std::function<PodPtr(const std::string&, std::string_view)>& find) {
  const JsonDocument stored(json);
  Plan plan;
  for (const JsonView place : stored["places"].Items()) {
    const PodPtr pod = find(place["pod"].Str(), place["uid"].View());
    if (!pod || !pod->scheduling || !pod->bindable()) return std::nullopt;
    plan.places.push_back({pod, place["node"].Str(), Stage::kNominated, ReadGrants(place["grants"])});
  }
  for (const JsonView victim : stored["victims"].Items()) {
    const PodPtr pod = find(victim["pod"].Str(), victim["uid"].View());
    const Victim::Cause cause =
        victim["borrowed"].IsTrue() ? Victim::Cause::kBorrowed : Victim::Cause::kPriority;
    if (pod) plan.victims.push_back({pod, cause, victim["withGang"].IsTrue()});
  }
  return plan.places.empty() ? std::nullopt : std::optional(std::move(plan));
}

}  // namespace allot
