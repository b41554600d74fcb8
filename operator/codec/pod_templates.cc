#include "operator/codec/pod_templates.h"

#include <algorithm>
#include <map>

#include "operator/base/json_value.h"
#include "operator/base/quantity.h"
#include "operator/base/text.h"

namespace allot {
namespace {

using PodTemplates = std::vector<PodTemplate>;

int ReplicasOr(JsonView value, int fallback) { return value.Int() ? value.IntUpTo(kMillion) : fallback; }
int AllReplicas(int groups, int each) {
  return static_cast<int>(std::min(std::int64_t{groups} * each, kMillion));
}
Json ObjectOrEmpty(JsonView value) { return value.IsObject() ? Copy(value) : Json::object(); }

// The object whose controller makes the pods.
struct PodMaker {
  explicit PodMaker(JsonView of)
      : object(of),
        spec(of["spec"]),
        ns(of["metadata"]["namespace"].Str()),
        name(of["metadata"]["name"] ? of["metadata"]["name"].Str()
                                    : of["metadata"]["generateName"].Str() + "new"),
        uid(of["metadata"]["uid"] ? of["metadata"]["uid"].Str() : "new") {}

  [[nodiscard]] Json Owner(std::string_view version, std::string_view kind, const std::string& owner) const {
    return {{"apiVersion", version}, {"kind", kind}, {"name", owner}, {"uid", uid}, {"controller", true}};
  }
  [[nodiscard]] Json Itself() const {
    return Owner(object["apiVersion"].View(), object["kind"].View(), name);
  }

  // `metadata` gives what the controller adds to the template's for each index. It must own what it uses.
  void Add(PodTemplates& templates, PodTemplate made, JsonView source,
           std::function<Json(int)> metadata) const {
    if (!source.IsObject()) return;
    Json blank = {{"apiVersion", "v1"}, {"kind", "Pod"}, {"spec", ObjectOrEmpty(source["spec"])}};
    for (const char* field : {"labels", "annotations"}) {
      if (source["metadata"][field]) blank["metadata"][field] = Copy(source["metadata"][field]);
    }
    if (!ns.empty()) blank["metadata"]["namespace"] = ns;
    made.pod = [blank = std::move(blank), metadata = std::move(metadata)](int index) {
      Json pod = blank;
      pod["metadata"].merge_patch(metadata(index));
      return Dump(pod);
    };
    templates.push_back(std::move(made));
  }

  JsonView object, spec;
  std::string ns, name, uid;
};

Json OwnedPod(const std::string& prefix, int index, const Json& owner, const Json& labels = Json::object()) {
  return {{"name", fmt::format("{}-{}", prefix, index)},
          {"ownerReferences", Json::array({owner})},
          {"labels", labels}};
}

std::function<Json(int)> NumberedPods(std::string prefix, Json owner, Json labels = Json::object()) {
  return [prefix = std::move(prefix), owner = std::move(owner), labels = std::move(labels)](int index) {
    return OwnedPod(prefix, index, owner, labels);
  };
}

// Kubernetes' own kinds.

void AddBarePod(const PodMaker& maker, PodTemplates& templates) {
  Json pod = Copy(maker.object);
  pod.merge_patch({{"metadata", {{"name", maker.name}}}, {"status", nullptr}});
  templates.push_back({.pod = [text = Dump(pod)](int) { return text; }});
}

void AddReplicas(const PodMaker& maker, PodTemplates& templates) {
  maker.Add(templates, {"spec.template", ReplicasOr(maker.spec["replicas"], 1)}, maker.spec["template"],
            NumberedPods(maker.name, maker.Itself()));
}

void AddDeployment(const PodMaker& maker, PodTemplates& templates) {
  maker.Add(templates, {"spec.template", ReplicasOr(maker.spec["replicas"], 1)}, maker.spec["template"],
            NumberedPods(maker.name, maker.Owner("apps/v1", "ReplicaSet", maker.name + "-new"),
                         {{"pod-template-hash", "new"}}));
}

void AddDaemonSet(const PodMaker& maker, PodTemplates& templates) {
  maker.Add(templates, {"spec.template", 1, PodTemplate::Pace::kOnEachNode}, maker.spec["template"],
            NumberedPods(maker.name, maker.Itself()));
}

void AddStatefulSet(const PodMaker& maker, PodTemplates& templates) {
  const bool parallel = maker.spec["podManagementPolicy"].View() == "Parallel";
  maker.Add(templates,
            {"spec.template", ReplicasOr(maker.spec["replicas"], 1),
             parallel ? PodTemplate::Pace::kAtOnce : PodTemplate::Pace::kInTurn},
            maker.spec["template"],
            [name = maker.name, owner = maker.Itself(),
             first = ReplicasOr(maker.spec["ordinals"]["start"], 0)](int index) {
              return OwnedPod(
                  name, first + index, owner,
                  {{"statefulset.kubernetes.io/pod-name", fmt::format("{}-{}", name, first + index)},
                   {"apps.kubernetes.io/pod-index", std::to_string(first + index)}});
            });
}

int PodsOfJob(JsonView job) {
  const int parallelism = ReplicasOr(job["parallelism"], 1);
  return std::min(parallelism, ReplicasOr(job["completions"], parallelism));
}

Json PodOfJob(const std::string& job, int index, Json owner, bool indexed) {
  owner["name"] = job;
  Json metadata = OwnedPod(job, index, owner, {{"job-name", job}, {"batch.kubernetes.io/job-name", job}});
  if (!indexed) return metadata;
  for (const char* field : {"labels", "annotations"})
    metadata[field]["batch.kubernetes.io/job-completion-index"] = std::to_string(index);
  return metadata;
}

void AddJobOrCronJob(const PodMaker& maker, PodTemplates& templates) {
  const bool cron = maker.object["kind"].View() == "CronJob";
  const JsonView job = cron ? maker.spec["jobTemplate"]["spec"] : maker.spec;
  maker.Add(templates,
            {.path = cron ? "spec.jobTemplate.spec.template" : "spec.template",
             .replicas = PodsOfJob(job),
             .suspended = job["suspend"].IsTrue() || maker.spec["suspend"].IsTrue()},
            job["template"],
            [name = cron ? maker.name + "-next" : maker.name, owner = maker.Owner("batch/v1", "Job", ""),
             indexed = job["completionMode"].View() == "Indexed"](int index) {
              return PodOfJob(name, index, owner, indexed);
            });
}

// Other projects' kinds.

void AddJobSet(const PodMaker& maker, PodTemplates& templates) {
  const bool in_order = maker.spec["startupPolicy"]["startupPolicyOrder"].View() == "InOrder";
  std::map<std::string, PodTemplate> earlier;
  for (int at = 0; const JsonView job : maker.spec["replicatedJobs"].Items()) {
    const JsonView spec = job["template"]["spec"];
    const int each = PodsOfJob(spec);
    PodTemplate made{.path = fmt::format("spec.replicatedJobs[{}].template.spec.template", at),
                     .replicas = AllReplicas(ReplicasOr(job["replicas"], 1), each),
                     .stage = in_order ? at : 0,
                     .suspended = maker.spec["suspend"].IsTrue()};
    for (const JsonView need : job["dependsOn"].Items()) {
      const PodTemplate& before = earlier[need["name"].Str()];
      made.stage = std::max(made.stage, before.stage + 1);
      made.awaits_an_end |= before.awaits_an_end || need["status"].View() == "Complete";
    }
    earlier[job["name"].Str()] = made;
    const Json labels = {{"jobset.sigs.k8s.io/jobset-name", maker.name},
                         {"jobset.sigs.k8s.io/jobset-uid", maker.uid},
                         {"jobset.sigs.k8s.io/replicatedjob-name", job["name"].View()}};
    maker.Add(
        templates, std::move(made), spec["template"],
        [prefix = maker.name + "-" + job["name"].Str(), owner = maker.Owner("batch/v1", "Job", ""), labels,
         each = std::max(each, 1), indexed = spec["completionMode"].View() != "NonIndexed"](int index) {
          Json metadata = PodOfJob(fmt::format("{}-{}", prefix, index / each), index % each, owner, indexed);
          metadata["labels"].update(labels);
          return metadata;
        });
    ++at;
  }
}

void AddLeaderWorkerSet(const PodMaker& maker, PodTemplates& templates) {
  const JsonView group = maker.spec["leaderWorkerTemplate"];
  const int groups = ReplicasOr(maker.spec["replicas"], 1);
  const int size = std::max(ReplicasOr(group["size"], 1), 1);
  const auto member = [name = maker.name, owner = maker.Owner("apps/v1", "StatefulSet", maker.name), size](
                          int of, int index) {
    const std::string leader = fmt::format("{}-{}", name, of);
    Json metadata = OwnedPod(leader, index, owner,
                             {{"leaderworkerset.sigs.k8s.io/name", name},
                              {"leaderworkerset.sigs.k8s.io/group-index", std::to_string(of)},
                              {"leaderworkerset.sigs.k8s.io/worker-index", std::to_string(index)}});
    metadata["annotations"]["leaderworkerset.sigs.k8s.io/size"] = std::to_string(size);
    (index == 0 ? metadata["name"] : metadata["ownerReferences"][0]["name"]) = leader;
    return metadata;
  };
  const char* leaders = group["leaderTemplate"] ? "leaderTemplate" : "workerTemplate";
  maker.Add(templates, {fmt::format("spec.leaderWorkerTemplate.{}", leaders), groups}, group[leaders],
            [member](int index) { return member(index, 0); });
  const bool workers_wait =
      maker.spec["startupPolicy"].View() == "LeaderReady" ||
      maker.object["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/exclusive-topology"];
  maker.Add(templates,
            {.path = "spec.leaderWorkerTemplate.workerTemplate",
             .replicas = AllReplicas(groups, size - 1),
             .stage = workers_wait ? 1 : 0},
            group["workerTemplate"], [member, each = std::max(size - 1, 1)](int index) {
              return member(index / each, 1 + index % each);
            });
}

// The field of its spec that holds a RayCluster's. Empty for a RayCluster itself.
std::string_view RayClusterField(JsonView object) {
  if (object["kind"].View() == "RayJob") return "rayClusterSpec";
  return object["kind"].View() == "RayService" ? "rayClusterConfig" : "";
}

void AddRayCluster(const PodMaker& maker, PodTemplates& templates) {
  const std::string_view field = RayClusterField(maker.object);
  const JsonView spec = field.empty() ? maker.spec : maker.spec[field];
  const std::string path = field.empty() ? "spec" : fmt::format("spec.{}", field);
  const auto add = [&](const std::string& where, JsonView group, std::string_view type, int replicas) {
    const std::string name = type == "head" ? "headgroup" : group["groupName"].Str();
    maker.Add(
        templates,
        {.path = fmt::format("{}.{}.template", path, where),
         .replicas = replicas,
         .suspended = maker.spec["suspend"].IsTrue() || group["suspend"].IsTrue()},
        group["template"],
        NumberedPods(type == "head" ? maker.name + "-head" : fmt::format("{}-{}-worker", maker.name, name),
                     maker.Owner("ray.io/v1", "RayCluster", maker.name),
                     {{"ray.io/cluster", maker.name}, {"ray.io/node-type", type}, {"ray.io/group", name}}));
  };
  add("headGroupSpec", spec["headGroupSpec"], "head", 1);
  for (int at = 0; const JsonView group : spec["workerGroupSpecs"].Items()) {
    const int replicas =
        std::min(std::max(ReplicasOr(group["replicas"], 0), ReplicasOr(group["minReplicas"], 0)),
                 ReplicasOr(group["maxReplicas"], kMillion));
    add(fmt::format("workerGroupSpecs[{}]", at++), group, "worker",
        AllReplicas(replicas, ReplicasOr(group["numOfHosts"], 1)));
  }
}

void AddTrainingJob(const PodMaker& maker, PodTemplates& templates) {
  const bool launcher_waits = maker.spec["launcherCreationPolicy"].View() == "WaitForWorkersReady";
  for (const auto& [field, roles] : maker.spec.Fields()) {
    if (!field.ends_with("ReplicaSpecs")) continue;
    for (const auto& [role, replica] : roles.Fields()) {
      Json labels = {{"training.kubeflow.org/job-name", maker.name},
                     {"training.kubeflow.org/replica-type", Lower(role)}};
      if (maker.object["apiVersion"].View() == "kubeflow.org/v2beta1")
        labels["training.kubeflow.org/operator-name"] = "mpi-operator";
      maker.Add(templates,
                {.path = fmt::format("spec.{}.{}.template", field, role),
                 .replicas = ReplicasOr(replica["replicas"], 1),
                 .stage = launcher_waits && role == "Launcher" ? 1 : 0,
                 .suspended = maker.spec["runPolicy"]["suspend"].IsTrue()},
                replica["template"], NumberedPods(maker.name + "-" + Lower(role), maker.Itself(), labels));
    }
  }
}

std::string QueueOfVolcanoJob(JsonView spec) { return spec["queue"] ? spec["queue"].Str() : "default"; }

void AddVolcanoJob(const PodMaker& maker, PodTemplates& templates) {
  std::map<std::string, int> stages;
  for (int at = 0; const JsonView task : maker.spec["tasks"].Items()) {
    const std::string name = task["name"] ? task["name"].Str() : fmt::format("default{}", at);
    int stage = 0;
    for (const std::string& before : task["dependsOn"]["name"].Strings())
      stage = std::max(stage, stages[before] + 1);
    stages[name] = stage;
    if (!task["template"].IsObject()) continue;
    // The job's scheduler and priority are the defaults of its pods.
    Json spec = {{"schedulerName", "volcano"}};
    for (const char* field : {"schedulerName", "priorityClassName"}) {
      if (maker.spec[field]) spec[field] = maker.spec[field].View();
    }
    Json source = {{"spec", spec}};
    source.merge_patch(Copy(task["template"]));
    const Json marks = {{"volcano.sh/job-name", maker.name},
                        {"volcano.sh/task-spec", name},
                        {"volcano.sh/queue-name", QueueOfVolcanoJob(maker.spec)}};
    maker.Add(templates,
              {.path = fmt::format("spec.tasks[{}].template", at++),
               .replicas = ReplicasOr(task["replicas"], 0),
               .stage = stage},
              JsonDocument(Dump(source)).root(),
              [prefix = maker.name + "-" + name, owner = maker.Itself(), marks,
               group = maker.name + "-" + maker.uid](int index) {
                Json metadata = OwnedPod(prefix, index, owner, marks);
                metadata["annotations"] = marks;
                metadata["annotations"]["scheduling.k8s.io/group-name"] = group;
                return metadata;
              });
  }
}

Json GroupOfVolcanoJob(JsonView job) {
  Json spec = {{"queue", QueueOfVolcanoJob(job)}};
  int sum = 0;
  for (const JsonView task : job["tasks"].Items()) {
    const int least = ReplicasOr(task["minAvailable"], ReplicasOr(task["replicas"], 0));
    spec["minTaskMember"][task["name"].Str()] = least;
    sum = std::min<int>(sum + least, kMillion);
  }
  spec["minMember"] = ReplicasOr(job["minAvailable"], sum);
  if (job["priorityClassName"]) spec["priorityClassName"] = job["priorityClassName"].View();
  return spec;
}

std::string_view ApiGroupIn(JsonView object) {
  const std::string_view version = object["apiVersion"].View();
  return version.substr(0, version.rfind('/'));
}

using TemplateReader = void (*)(const PodMaker&, PodTemplates&);

// Null for a kind that makes no pods.
TemplateReader TemplateReaderFor(JsonView object) {
  using Kind = std::pair<std::string_view, std::string_view>;
  static const std::map<Kind, TemplateReader> kinds = {
      {{"v1", "Pod"}, AddBarePod},
      {{"v1", "ReplicationController"}, AddReplicas},
      {{"apps", "ReplicaSet"}, AddReplicas},
      {{"apps", "Deployment"}, AddDeployment},
      {{"apps", "StatefulSet"}, AddStatefulSet},
      {{"apps", "DaemonSet"}, AddDaemonSet},
      {{"batch", "Job"}, AddJobOrCronJob},
      {{"batch", "CronJob"}, AddJobOrCronJob},
      {{"jobset.x-k8s.io", "JobSet"}, AddJobSet},
      {{"leaderworkerset.x-k8s.io", "LeaderWorkerSet"}, AddLeaderWorkerSet},
      {{"ray.io", "RayCluster"}, AddRayCluster},
      {{"ray.io", "RayJob"}, AddRayCluster},
      {{"ray.io", "RayService"}, AddRayCluster},
      {{"kubeflow.org", "MPIJob"}, AddTrainingJob},
      {{"kubeflow.org", "PyTorchJob"}, AddTrainingJob},
      {{"kubeflow.org", "TFJob"}, AddTrainingJob},
      {{"kubeflow.org", "XGBoostJob"}, AddTrainingJob},
      {{"kubeflow.org", "JAXJob"}, AddTrainingJob},
      {{"kubeflow.org", "PaddleJob"}, AddTrainingJob},
      {{"batch.volcano.sh", "Job"}, AddVolcanoJob},
  };
  const auto found = kinds.find({ApiGroupIn(object), object["kind"].View()});
  return found == kinds.end() ? nullptr : found->second;
}

}  // namespace

std::vector<PodTemplate> ReadPodTemplates(JsonView object) {
  PodTemplates templates;
  if (const TemplateReader read = TemplateReaderFor(object)) read(PodMaker(object), templates);
  return templates;
}

bool MakesPods(JsonView object) { return TemplateReaderFor(object) != nullptr; }

std::vector<std::string> ReadCompanions(JsonView object) {
  const PodMaker maker(object);
  const auto companion = [&maker](const char* version, const char* kind, const std::string& name, Json spec) {
    return std::vector{Dump({{"apiVersion", version},
                             {"kind", kind},
                             {"metadata", {{"namespace", maker.ns}, {"name", name}}},
                             {"spec", std::move(spec)}})};
  };
  if (ApiGroupIn(object) == "batch.volcano.sh" && object["kind"].View() == "Job") {
    return companion("scheduling.volcano.sh/v1beta1", "PodGroup", maker.name + "-" + maker.uid,
                     GroupOfVolcanoJob(maker.spec));
  }
  if (const std::string_view field = RayClusterField(object);
      ApiGroupIn(object) == "ray.io" && !field.empty())
    return companion("ray.io/v1", "RayCluster", maker.name, ObjectOrEmpty(maker.spec[field]));
  return {};
}

}  // namespace allot
