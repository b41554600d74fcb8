#include "operator/codec/pod_group.h"

#include <algorithm>
#include <array>

#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

int Bounded(std::int64_t count) { return static_cast<int>(std::clamp<std::int64_t>(count, 0, kMillion)); }
std::int64_t CountOr(JsonView value, std::int64_t fallback) {
  return Bounded(value.Int().value_or(fallback));
}

int PodGroupMinimum(JsonView group) { return Bounded(CountOr(group["spec"]["minMember"], 1)); }

// Only the jobs that start at once count: waiting for the others would be waiting for ever.
int JobSetMinimum(JsonView set) {
  std::int64_t pods = 0;
  for (const JsonView job : set["spec"]["replicatedJobs"].Items()) {
    if (job["dependsOn"].Size() > 0) continue;
    const JsonView spec = job["template"]["spec"];
    const std::int64_t parallelism = CountOr(spec["parallelism"], 1);
    pods += Bounded(CountOr(job["replicas"], 1) *
                    std::min(parallelism, CountOr(spec["completions"], parallelism)));
    if (set["spec"]["startupPolicy"]["startupPolicyOrder"].View() == "InOrder") break;
  }
  return Bounded(pods);
}

int LeaderWorkerSetMinimum(JsonView set) {
  const JsonView spec = set["spec"];
  return spec["startupPolicy"].View() == "LeaderReady"
             ? 1
             : Bounded(CountOr(spec["leaderWorkerTemplate"]["size"], 1));
}

int TrainingJobMinimum(JsonView job) {
  const JsonView spec = job["spec"];
  for (const JsonView given :
       {spec["runPolicy"]["schedulingPolicy"]["minAvailable"], spec["elasticPolicy"]["minReplicas"]}) {
    if (given) return Bounded(CountOr(given, 1));
  }
  const bool launcher_waits = spec["launcherCreationPolicy"].View() == "WaitForWorkersReady";
  std::int64_t pods = 0;
  for (const auto& [field, roles] : spec.Fields()) {
    if (!field.ends_with("ReplicaSpecs")) continue;
    for (const auto& [role, replica] : roles.Fields())
      pods += launcher_waits && role == "Launcher" ? 0 : CountOr(replica["replicas"], 1);
  }
  return Bounded(pods);
}

int RayClusterMinimum(JsonView cluster) {
  // The autoscaler raises `replicas` at will, and the running workers must not then count as a partial gang.
  const bool autoscaled = cluster["spec"]["enableInTreeAutoscaling"].IsTrue();
  std::int64_t pods = 1;
  for (const JsonView group : cluster["spec"]["workerGroupSpecs"].Items()) {
    const std::int64_t least = CountOr(group["minReplicas"], 0);
    if (!group["suspend"].IsTrue())
      pods += Bounded((least > 0 || autoscaled ? least : CountOr(group["replicas"], 0)) *
                      CountOr(group["numOfHosts"], 1));
  }
  return Bounded(pods);
}

constexpr std::array<GangKind, 13> kGangKinds{{
    {"volcano", "scheduling.volcano.sh/v1beta1", "podgroups", PodGroupMinimum},
    {"kai", "scheduling.run.ai/v2alpha2", "podgroups", PodGroupMinimum},
    {"coscheduling", "scheduling.x-k8s.io/v1alpha1", "podgroups", PodGroupMinimum},
    {"JobSet", "jobset.x-k8s.io/v1alpha2", "jobsets", JobSetMinimum},
    {"LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", "leaderworkersets", LeaderWorkerSetMinimum},
    {"RayCluster", "ray.io/v1", "rayclusters", RayClusterMinimum},
    {"PyTorchJob", "kubeflow.org/v1", "pytorchjobs", TrainingJobMinimum},
    {"TFJob", "kubeflow.org/v1", "tfjobs", TrainingJobMinimum},
    {"XGBoostJob", "kubeflow.org/v1", "xgboostjobs", TrainingJobMinimum},
    {"JAXJob", "kubeflow.org/v1", "jaxjobs", TrainingJobMinimum},
    {"PaddleJob", "kubeflow.org/v1", "paddlejobs", TrainingJobMinimum},
    {"MPIJob", "kubeflow.org/v1", "mpijobs", TrainingJobMinimum},
    {"MPIJobV2", "kubeflow.org/v2beta1", "mpijobs", TrainingJobMinimum},
}};

std::string GangKey(std::string_view kind, std::string_view ns, std::string_view name) {
  return fmt::format("{}/{}/{}", kind, ns, name);
}

Membership FromMarker(const PodView& pod, std::string_view ns) {
  const std::pair<JsonView, std::string_view> markers[] = {
      {pod.labels[keys::kPodGroup], ""},
      {pod.annotations["scheduling.k8s.io/group-name"], "volcano"},
      {pod.annotations["scheduling.volcano.sh/group-name"], ""},
      {pod.annotations["pod-group-name"], "kai"},
      {pod.labels["scheduling.x-k8s.io/pod-group"], "coscheduling"},
      {pod.labels["pod-group.scheduling.sigs.k8s.io"], ""},
      {pod.labels["pod-group.scheduling.sigs.k8s.io/name"], ""},
      {pod.annotations["kueue.x-k8s.io/pod-group-name"], ""},
      {pod.labels["kueue.x-k8s.io/pod-group-name"], ""},
      {pod.spec["schedulingGroup"]["podGroupName"], ""},
  };
  for (const auto& [marker, kind] : markers) {
    const std::string_view name = Trim(marker.View());
    if (!name.empty()) return {std::string(name), 0, kind.empty() ? "" : GangKey(kind, ns, name), true};
  }
  return {};
}

// Workloads that make their pods through other objects say so in labels.
Membership FromWorkload(const PodView& pod, std::string_view ns) {
  const auto of = [ns](std::string_view kind, std::string_view workload, const std::string& suffix = "") {
    return Membership{std::string(workload) + suffix, 0, GangKey(kind, ns, workload), true};
  };
  if (const JsonView set = pod.labels["jobset.sigs.k8s.io/jobset-name"]) return of("JobSet", set.View());
  if (const JsonView cluster = pod.labels["ray.io/cluster"]) return of("RayCluster", cluster.View());
  if (const JsonView set = pod.labels["leaderworkerset.sigs.k8s.io/name"]) {
    return of("LeaderWorkerSet", set.View(),
              "-" + pod.labels["leaderworkerset.sigs.k8s.io/group-index"].Str());
  }
  if (const JsonView job = pod.labels["training.kubeflow.org/job-name"];
      job && pod.labels["training.kubeflow.org/operator-name"].View() == "mpi-operator") {
    return of("MPIJobV2", job.View());
  }
  for (const JsonView owner : pod.metadata["ownerReferences"].Items()) {
    if (!owner["controller"].IsTrue()) continue;
    std::string_view name = owner["name"].View();
    if (owner["apiVersion"].View() == "kubeflow.org/v1") return of(owner["kind"].View(), name);
    // All revisions of a Deployment are one group.
    const std::string revision = "-" + pod.labels["pod-template-hash"].Str();
    if (owner["kind"].View() == "ReplicaSet" && name.ends_with(revision)) name.remove_suffix(revision.size());
    return {std::string(name)};
  }
  return {};
}

}  // namespace

Membership ReadMembership(const PodView& pod, std::string_view ns) {
  Membership membership = FromMarker(pod, ns);
  if (membership.name.empty()) membership = FromWorkload(pod, ns);
  for (const JsonView count :
       {pod.annotations[keys::kMinMember], pod.annotations["kueue.x-k8s.io/pod-group-total-count"],
        pod.labels["pod-group.scheduling.sigs.k8s.io/min-available"]}) {
    if (membership.min_member == 0) membership.min_member = Bounded(ParseInt(Trim(count.View())).value_or(0));
  }
  return membership;
}

std::string ReadQueueName(const PodView& pod) {
  for (const JsonView name :
       {pod.labels[keys::kQueue], pod.labels["kai.scheduler/queue"],
        pod.annotations["scheduling.volcano.sh/queue-name"], pod.labels["volcano.sh/queue-name"]}) {
    if (!name.View().empty()) return name.Str();
  }
  return std::string(kDefaultQueue);
}

GangSpec GangKind::Read(JsonView object) const {
  Meta meta = ReadMeta(object);
  std::string key = GangKey(kind, meta.ns, meta.name);
  return {std::move(meta), std::move(key), minimum(object)};
}

std::span<const GangKind> GangKinds() { return kGangKinds; }

}  // namespace allot
