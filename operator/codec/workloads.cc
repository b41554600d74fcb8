#include "operator/codec/workloads.h"

#include <algorithm>
#include <set>

#include "operator/base/text.h"
#include "operator/codec/topology_codec.h"

namespace allot {
namespace {

int Bounded(std::int64_t count) { return static_cast<int>(std::clamp<std::int64_t>(count, 0, kMillion)); }
int CountOr(JsonView value, int fallback) { return Bounded(value.Int().value_or(fallback)); }
int Times(int a, int b) { return Bounded(std::int64_t{a} * b); }
std::optional<int> CountIfAny(JsonView value) {
  return value ? std::optional(CountOr(value, 0)) : std::nullopt;
}
std::string NameIn(JsonView marker) { return std::string(Trim(marker.View())); }

// Empty unless the pod's controller is of that kind.
std::string OwnerName(const PodView& pod, std::string_view version, std::string_view kind) {
  const JsonView owner = ControllerOf(pod.metadata);
  return owner["apiVersion"].View() == version && owner["kind"].View() == kind ? owner["name"].Str() : "";
}

// Volcano's PodGroup.

std::string VolcanoTask(const PodView& pod) {
  constexpr std::string_view kTask = "volcano.sh/task-spec";
  return (pod.annotations[kTask] ? pod.annotations : pod.labels)[kTask].Str();
}

Seat VolcanoSeat(const PodView& pod, std::string_view) {
  return {NameIn(pod.annotations[kVolcano.marker]), VolcanoTask(pod)};
}

GangShape VolcanoShape(JsonView group) {
  GangShape shape{CountOr(group["spec"]["minMember"], 1)};
  std::int64_t sum = 0;
  for (const auto& [task, least] : group["spec"]["minTaskMember"].Fields())
    sum += shape.roles.emplace_back(Role{std::string(task), CountOr(least, 0)}).least;
  if (sum > shape.min_member) shape.roles.clear();  // As Volcano has it.
  return shape;
}

// KAI's PodGroup.

Seat KaiSeat(const PodView& pod, std::string_view) {
  return {NameIn(pod.annotations[kKai.marker]), pod.labels["kai.scheduler/subgroup-name"].Str()};
}

GangShape KaiShape(JsonView group) {
  const JsonView spec = group["spec"];
  GangShape shape{.min_member = CountOr(spec["minMember"], 1),
                  .least_children = CountIfAny(spec["minSubGroup"])};
  for (const JsonView sub : spec["subGroups"].Items()) {
    shape.roles.push_back({.name = sub["name"].Str(),
                           .least = CountOr(sub["minMember"], 0),
                           .parent = sub["parent"].Str(),
                           .least_children = CountIfAny(sub["minSubGroup"])});
  }
  return shape;
}

// The coscheduling plugin's PodGroup.

Seat CoschedulingSeat(const PodView& pod, std::string_view) {
  return {NameIn(pod.labels["scheduling.x-k8s.io/pod-group"])};
}

GangShape CoschedulingShape(JsonView group) { return {CountOr(group["spec"]["minMember"], 1)}; }

// Kubernetes' PodGroup, and the Workload that came before it.

Seat NativeGroupSeat(const PodView& pod, std::string_view) {
  return {pod.spec["schedulingGroup"]["podGroupName"].Str()};
}

GangShape NativeGroupShape(JsonView group) {
  return {CountOr(group["spec"]["schedulingPolicy"]["gang"]["minCount"], 0)};
}

Seat NativeWorkloadSeat(const PodView& pod, std::string_view) {
  const JsonView reference = pod.spec["workloadRef"];
  const JsonView replica = reference["podGroupReplicaKey"];
  const std::string group = reference["podGroup"].Str();
  return {reference["name"].Str(), group, "/" + group + (replica ? "/" + replica.Str() : "")};
}

GangShape NativeWorkloadShape(JsonView workload) {
  GangShape shape;
  for (const JsonView group : workload["spec"]["podGroups"].Items()) {
    const int least = CountOr(group["policy"]["gang"]["minCount"], 0);
    shape.roles.push_back({group["name"].Str(), least, least, group["name"].Str()});
  }
  return shape;
}

// JobSet. With exclusive placement, its webhook refuses a job's other pods until the first has a node.

constexpr std::string_view kFollowers = "/followers";

bool FollowersWait(JsonView annotations) {
  return annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"] &&
         !annotations["alpha.jobset.sigs.k8s.io/node-selector"];
}

Seat JobSetSeat(const PodView& pod, std::string_view) {
  const JsonView set = pod.labels["jobset.sigs.k8s.io/jobset-name"];
  if (!set) return {};
  Seat seat{.object = set.Str(),
            .role = pod.labels["jobset.sigs.k8s.io/replicatedjob-name"].Str(),
            .run = set.Str() + pod.labels["jobset.sigs.k8s.io/jobset-uid"].Str()};
  const JsonView index = pod.annotations["batch.kubernetes.io/job-completion-index"];
  if (index && index.View() != "0" && FollowersWait(pod.annotations)) seat.role += kFollowers;
  return seat;
}

GangShape JobSetShape(JsonView set) {
  const bool in_order = set["spec"]["startupPolicy"]["startupPolicyOrder"].View() == "InOrder";
  GangShape shape;
  for (const JsonView job : set["spec"]["replicatedJobs"].Items()) {
    const std::string name = job["name"].Str();
    int jobs = CountOr(job["replicas"], 1);
    for (const JsonView status : set["status"]["replicatedJobsStatus"].Items()) {
      if (status["name"].View() == name) jobs = Bounded(jobs - CountOr(status["succeeded"], 0));
    }
    const int parallelism = CountOr(job["template"]["spec"]["parallelism"], 1);
    const int pods =
        Times(jobs, std::min(parallelism, CountOr(job["template"]["spec"]["completions"], parallelism)));
    const std::string wave = in_order && !shape.roles.empty() ? "before " + name
                             : job["dependsOn"].Size() > 0    ? job["dependsOn"].Dump()
                                                              : "";
    const bool followers_wait = FollowersWait(set["metadata"]["annotations"]) ||
                                FollowersWait(job["template"]["metadata"]["annotations"]);
    const int first = followers_wait ? std::min(jobs, pods) : pods;
    shape.roles.push_back({name, first, first, wave});
    if (followers_wait)
      shape.roles.push_back(
          {name + std::string(kFollowers), pods - first, pods - first, wave + std::string(kFollowers)});
  }
  return shape;
}

// LeaderWorkerSet. Each of its replicas is a gang.

Seat LeaderWorkerSeat(const PodView& pod, std::string_view) {
  const JsonView set = pod.labels["leaderworkerset.sigs.k8s.io/name"];
  if (!set) return {};
  // Its webhook gives a leader this label, from the pod's name, but may not have run yet.
  const JsonView group = pod.labels["leaderworkerset.sigs.k8s.io/group-index"];
  const std::string_view name = pod.metadata["name"].View();
  const JsonView index = pod.labels["leaderworkerset.sigs.k8s.io/worker-index"];
  const std::string_view role = index.View() == "0" ? "leader" : "worker";
  return {.object = set.Str(),
          .role = std::string(index ? role : ""),
          .suffix = fmt::format("-{}", group ? group.View() : name.substr(name.rfind('-') + 1)),
          .size = Bounded(ParseInt(pod.annotations["leaderworkerset.sigs.k8s.io/size"].View()).value_or(0))};
}

GangShape LeaderWorkerShape(JsonView set) {
  const bool workers_wait = set["spec"]["startupPolicy"].View() == "LeaderReady" ||
                            set["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/exclusive-topology"];
  const int workers = Bounded(CountOr(set["spec"]["leaderWorkerTemplate"]["size"], 1) - 1);
  return {.roles = {{"leader", 1, 1}, {"worker", workers, workers, workers_wait ? "leader" : ""}}};
}

// RayCluster.

constexpr std::string_view kRayHead = "/head";

Seat RaySeat(const PodView& pod, std::string_view) {
  const bool head = pod.labels["ray.io/node-type"].View() == "head";
  return {pod.labels["ray.io/cluster"].Str(),
          std::string(head ? kRayHead : pod.labels["ray.io/group"].View())};
}

GangShape RayShape(JsonView cluster) {
  const bool autoscaled = cluster["spec"]["enableInTreeAutoscaling"].IsTrue();
  GangShape shape{.roles = {{std::string(kRayHead), 1, 1}}};
  for (const JsonView group : cluster["spec"]["workerGroupSpecs"].Items()) {
    const int ceiling = group["suspend"].IsTrue() ? 0 : CountOr(group["maxReplicas"], kMillion);
    const int floor = std::min(CountOr(group["minReplicas"], 0), ceiling);
    const int replicas = std::clamp(CountOr(group["replicas"], 0), floor, ceiling);
    const int hosts = CountOr(group["numOfHosts"], 1);
    shape.roles.push_back({group["groupName"].Str(), Times(floor > 0 || autoscaled ? floor : replicas, hosts),
                           Times(replicas, hosts)});
  }
  return shape;
}

// Kubeflow's training jobs, and those of its MPI operator.

std::string TrainingRole(const PodView& pod) {
  const JsonView type = pod.labels["training.kubeflow.org/replica-type"];
  return Lower((type ? type : pod.labels["training.kubeflow.org/job-role"]).View());
}

Seat TrainingSeat(const PodView& pod, std::string_view kind) {
  return {OwnerName(pod, "kubeflow.org/v1", kind), TrainingRole(pod)};
}

Seat MpiOperatorSeat(const PodView& pod, std::string_view) {
  if (pod.labels["training.kubeflow.org/operator-name"].View() != "mpi-operator") return {};
  return {pod.labels["training.kubeflow.org/job-name"].Str(), TrainingRole(pod)};
}

GangShape TrainingShape(JsonView job) {
  const JsonView spec = job["spec"];
  const JsonView available = spec["runPolicy"]["schedulingPolicy"]["minAvailable"];
  const std::optional<int> given = CountIfAny(available ? available : spec["elasticPolicy"]["minReplicas"]);
  const bool launcher_waits = spec["launcherCreationPolicy"].View() == "WaitForWorkersReady";
  GangShape shape{given.value_or(0)};
  for (const auto& [field, roles] : spec.Fields()) {
    if (!field.ends_with("ReplicaSpecs")) continue;
    for (const auto& [role, replica] : roles.Fields()) {
      const int pods = CountOr(replica["replicas"], 1);
      const bool leads = role == "Master" || role == "Chief" || role == "Launcher";
      shape.roles.push_back({Lower(role), !given || leads ? pods : 0, pods,
                             launcher_waits && role == "Launcher" ? "workers" : ""});
    }
  }
  return shape;
}

// Volcano's Job. Its PodGroup counts the tasks that depend on others as if they were there from the start.

Seat VolcanoJobSeat(const PodView& pod, std::string_view) {
  return {OwnerName(pod, "batch.volcano.sh/v1alpha1", "Job"), VolcanoTask(pod)};
}

GangShape VolcanoJobShape(JsonView job) {
  GangShape shape;
  for (const JsonView task : job["spec"]["tasks"].Items()) {
    const bool waits = task["dependsOn"]["name"].Size() > 0;
    shape.roles.push_back(
        {task["name"].Str(), 0, CountOr(task["replicas"], 0), waits ? task["dependsOn"].Dump() : ""});
  }
  return shape;
}

// StatefulSet. Unless it is Parallel, it makes each pod once the one before is ready.

Seat StatefulSeat(const PodView& pod, std::string_view kind) {
  return {OwnerName(pod, "apps/v1", kind), pod.metadata["name"].View().ends_with("-0") ? "first" : "next"};
}

GangShape StatefulShape(JsonView set) {
  if (set["spec"]["podManagementPolicy"].View() == "Parallel" || CountOr(set["spec"]["replicas"], 1) < 2)
    return {};
  return {.roles = {{"first", 0, 1}, {"next", 0, 1, "first"}}};
}

}  // namespace

std::span<const WorkloadKind> WorkloadKinds() {
  using enum WorkloadKind::Say;
  static const WorkloadKind kinds[] = {
      {"volcano", kGroup, {kVolcano.groups}, "podgroups", VolcanoSeat, VolcanoShape},
      {"kai", kGroup, {kKai.groups}, "podgroups", KaiSeat, KaiShape},
      {"coscheduling",
       kGroup,
       {"scheduling.x-k8s.io/v1alpha1"},
       "podgroups",
       CoschedulingSeat,
       CoschedulingShape},
      {"PodGroup",
       kGroup,
       {"scheduling.k8s.io/v1", "scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha3",
        "scheduling.k8s.io/v1alpha2"},
       "podgroups",
       NativeGroupSeat,
       NativeGroupShape},
      {"Workload",
       kGang,
       {"scheduling.k8s.io/v1alpha1"},
       "workloads",
       NativeWorkloadSeat,
       NativeWorkloadShape},
      {"JobSet", kGang, {"jobset.x-k8s.io/v1alpha2"}, "jobsets", JobSetSeat, JobSetShape},
      {"RayCluster", kGang, {"ray.io/v1"}, "rayclusters", RaySeat, RayShape},
      {"LeaderWorkerSet",
       kGang,
       {"leaderworkerset.x-k8s.io/v1"},
       "leaderworkersets",
       LeaderWorkerSeat,
       LeaderWorkerShape},
      {"MPIJobV2", kGang, {"kubeflow.org/v2beta1"}, "mpijobs", MpiOperatorSeat, TrainingShape},
      {"MPIJob", kGang, {"kubeflow.org/v1"}, "mpijobs", TrainingSeat, TrainingShape},
      {"PyTorchJob", kGang, {"kubeflow.org/v1"}, "pytorchjobs", TrainingSeat, TrainingShape},
      {"TFJob", kGang, {"kubeflow.org/v1"}, "tfjobs", TrainingSeat, TrainingShape},
      {"XGBoostJob", kGang, {"kubeflow.org/v1"}, "xgboostjobs", TrainingSeat, TrainingShape},
      {"JAXJob", kGang, {"kubeflow.org/v1"}, "jaxjobs", TrainingSeat, TrainingShape},
      {"PaddleJob", kGang, {"kubeflow.org/v1"}, "paddlejobs", TrainingSeat, TrainingShape},
      {"VolcanoJob", kPace, {"batch.volcano.sh/v1alpha1"}, "jobs", VolcanoJobSeat, VolcanoJobShape},
      {"StatefulSet", kPace, {"apps/v1"}, "statefulsets", StatefulSeat, StatefulShape},
  };
  return kinds;
}

bool IsAutomaticGroup(JsonView group) {
  const JsonView metadata = group["metadata"];
  return metadata["annotations"]["kai.scheduler/top-owner-metadata"] ||
         metadata["name"].View() == "podgroup-" + metadata["ownerReferences"].First()["uid"].Str();
}

const WorkloadKind& GroupKindOf(const Predecessor& scheduler) {
  return *std::ranges::find(WorkloadKinds(), scheduler.groups,
                            [](const WorkloadKind& kind) { return kind.versions.front(); });
}

std::string WorkloadKind::KeyOf(std::string_view ns, std::string_view object) const {
  return fmt::format("{}/{}/{}", name, ns, object);
}

GangSpec WorkloadKind::Read(JsonView object) const {
  Meta meta = ReadMeta(object);
  std::string key = KeyOf(meta.ns, meta.name);
  GangShape read = shape(object);
  if (say == Say::kGroup) read.topology = ReadGroupTopology(object["spec"]);
  // The webhooks that refuse a repeated name may be off.
  std::set<std::string> names;
  std::erase_if(read.roles, [&names](const Role& role) { return !names.insert(role.name).second; });
  return {std::move(meta), std::move(key), std::move(read)};
}

}  // namespace allot
