// The check that `allot doctor --canary` adds.
#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "operator/codec/writes.h"
#include "operator/inspect/doctor.h"
#include "operator/model/keys.h"

namespace allot::inspect {
namespace {

// Passes the restricted pod security level and a ResourceQuota that demands limits.
// Its report is its termination message, which needs no way from the API server to the node.
std::string CanaryJson(const Settings& settings, Duration timeout) {
  Json pod = R"({"apiVersion": "v1", "kind": "Pod",
    "metadata": {"generateName": "allot-canary-", "annotations": {"gpu-fraction": "0.01"}},
    "spec": {"restartPolicy": "Never", "automountServiceAccountToken": false,
      "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
      "containers": [{"name": "canary", "imagePullPolicy": "IfNotPresent",
        "args": ["canary", "--report", "/dev/termination-log"], "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": {"requests": {"cpu": "10m"}, "limits": {"cpu": "1", "memory": "128Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}})"_json;
  pod["spec"]["activeDeadlineSeconds"] = timeout / 1s;
  pod["spec"]["containers"][0]["image"] = settings.reservation.image;
  for (const std::string& secret : settings.reservation.image_pull_secrets)
    pod["spec"]["imagePullSecrets"].push_back({{"name", secret}});
  return Dump(pod);
}

std::string WhyNotDone(JsonView status) {
  const JsonView state = status["containerStatuses"].First()["state"];
  for (const JsonView source : {state["terminated"], state["waiting"], status}) {
    if (source["reason"]) return fmt::format("{} {}", source["reason"].View(), source["message"].View());
  }
  for (const JsonView condition : status["conditions"].Items()) {
    if (condition["message"]) return condition["message"].Str();
  }
  return "it is still " + status["phase"].Str();
}

Checkup JudgeCanary(JsonView pod) {
  using enum Checkup::Outcome;
  const std::string node = pod["spec"]["nodeName"].Str();
  if (pod["status"]["phase"].View() != "Succeeded") {
    return {kFailure,
            fmt::format("the pod did not run{}: {}", node.empty() ? "" : " on " + node,
                        Trim(WhyNotDone(pod["status"]))),
            node.empty()
                ? "make room for a share, or choose with -n a namespace whose pods may run"
                : "see that the node can pull Allot's image, and that deviceInjection suits its runtime"};
  }
  const JsonDocument seen(
      pod["status"]["containerStatuses"].First()["state"]["terminated"]["message"].View());
  const std::string booked = pod["metadata"]["annotations"][keys::kDevices].Str();
  std::vector<std::string> uuids;
  for (const JsonView gpu : seen["gpus"].Items()) uuids.push_back(gpu["uuid"].Str());
  if (uuids == std::vector{booked}) {
    const JsonView gpu = seen["gpus"].First();
    return {kOk, fmt::format("a pod on {} saw its own GPU and no other: {}, {}, {} MiB", node, booked,
                             gpu["model"].View(), gpu["memoryMiB"].Scalar())};
  }
  return {kFailure,
          fmt::format("a pod on {} was booked {} but saw {} ({}NVIDIA_VISIBLE_DEVICES was {})", node, booked,
                      uuids.empty() ? "no GPU" : Join(uuids, ", "),
                      seen["error"] ? seen["error"].Str() + "; " : "", Quote(seen["visibleDevices"].View())),
          "see that deviceInjection and runtimeClassName suit the node's container runtime"};
}

}  // namespace

Task<Checkup> CheckCanary(Api& api, const Settings& settings, std::string ns, Duration timeout) {
  ApiResponse reply = co_await api.Create(kPods.Path(ns), CanaryJson(settings, timeout));
  if (!reply.ok()) {
    co_return Checkup{Checkup::Outcome::kFailure, "the pod could not be created: " + reply.Message(),
                      "remove that cause, or choose with -n a namespace where you may create pods"};
  }
  const Meta meta = ReadMeta(JsonDocument(reply.body).root());
  const std::string path = kPods.Path(meta.ns, meta.name);
  for (const Instant end = api.loop().Now() + timeout; reply.ok() && api.loop().Now() < end;) {
    const std::string phase = JsonDocument(reply.body)["status"]["phase"].Str();
    if (phase == "Succeeded" || phase == "Failed") break;
    co_await Sleep(api.loop(), 250ms);
    reply = co_await api.Get(path);
  }
  Checkup checkup = reply.ok() ? JudgeCanary(JsonDocument(reply.body).root()) : Unchecked(reply);
  const ApiResponse deleted = co_await api.Delete(path, DeleteOptionsJson(meta.uid));
  if (!deleted.ok() && !deleted.not_found())
    checkup.detail += fmt::format("; pod {} could not be deleted: {}", meta.Key(), deleted.Message());
  co_return checkup;
}

}  // namespace allot::inspect
