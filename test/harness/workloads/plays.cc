#include "test/harness/workloads/plays.h"

#include <fmt/format.h>

namespace allot::test {
namespace {

constexpr std::string_view kHostname = "kubernetes.io/hostname";

std::string Template(bool shares, std::string_view restart = "Never") {
  return fmt::format(
      "{{metadata: {{annotations: {{{}}}}}, spec: {{restartPolicy: {}, containers: [{{name: main, image: i, "
      "resources: {{requests: {{cpu: 1}}}}}}]}}}}",
      shares ? "gpu-fraction: '0.5'" : "", restart);
}

MakePod OfVolcanoJob(std::string_view task, int index) {
  MakePod pod(fmt::format("demo-{}-{}", task, index));
  if (task == "worker") pod.Fraction("0.5");
  return pod.InVolcanoGroup("demo-@uid", task)
      .Cpu("1")
      .Label("volcano.sh/queue-name", "research")
      .Merge(JsonOf("metadata: {ownerReferences: [{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: "
                    "demo, uid: '@uid', controller: true}]}"));
}

Play VolcanoJob(std::string title, std::string_view workers_wait, std::vector<Act> acts) {
  return {std::move(title), kVolcanoJobs,
          fmt::format(R"(
spec:
  schedulerName: volcano
  queue: research
  minAvailable: 3
  tasks:
    - {{name: master, replicas: 1, minAvailable: 1, template: {}}}
    - {{name: worker, replicas: 2, minAvailable: 2, template: {}, {}}})",
                      Template(false), Template(true), workers_wait),
          "spec: {minMember: 3, minTaskMember: {master: 1, worker: 2}, minResources: {cpu: '3'}, queue: "
          "research}",
          std::move(acts)};
}

MakePod OfJobSet(std::string_view job, int replica, int index) {
  return MakePod(fmt::format("demo-{}-{}-{}", job, replica, index))
      .Fraction("0.5")
      .Label("jobset.sigs.k8s.io/jobset-name", "demo")
      .Label("jobset.sigs.k8s.io/jobset-uid", "@uid")
      .Label("jobset.sigs.k8s.io/replicatedjob-name", job)
      .Annotate("batch.kubernetes.io/job-completion-index", std::to_string(index));
}

std::string ReplicatedJob(std::string_view name, int replicas, int pods, std::string_view more = {}) {
  return fmt::format(
      "{{name: {0}, replicas: {1}, template: {{spec: {{parallelism: {2}, completions: {2}, template: "
      "{3}}}}}, {4}}}",
      name, replicas, pods, Template(true), more);
}

Play StagedJobSet() {
  return {
      .title = "StagedJobSet",
      .kind = kJobSets,
      .workload = fmt::format("spec: {{replicatedJobs: [{}, {}]}}", ReplicatedJob("fetch", 1, 2),
                              ReplicatedJob("train", 1, 1, "dependsOn: [{name: fetch, status: Complete}]")),
      .acts = {{{OfJobSet("fetch", 0, 0), OfJobSet("fetch", 0, 1)}, true}, {{OfJobSet("train", 0, 0)}}}};
}

Play OrderedJobSet() {
  return {.title = "OrderedJobSet",
          .kind = kJobSets,
          .workload = fmt::format(
              "spec: {{startupPolicy: {{startupPolicyOrder: InOrder}}, replicatedJobs: [{}, {}]}}",
              ReplicatedJob("driver", 1, 1), ReplicatedJob("worker", 2, 1)),
          .acts = {{{OfJobSet("driver", 0, 0)}}, {{OfJobSet("worker", 0, 0), OfJobSet("worker", 1, 0)}}}};
}

Play ExclusiveJobSet() {
  constexpr std::string_view kExclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology";
  const auto act = [&](int index) {
    return Act{{OfJobSet("train", 0, index).Annotate(kExclusive, kHostname),
                OfJobSet("train", 1, index).Annotate(kExclusive, kHostname)}};
  };
  return {.title = "ExclusiveJobSet",
          .kind = kJobSets,
          .workload = fmt::format("{{metadata: {{annotations: {{{}: {}}}}}, spec: {{replicatedJobs: [{}]}}}}",
                                  kExclusive, kHostname, ReplicatedJob("train", 2, 2)),
          .acts = {act(0), act(1)}};
}

// As Allot's webhook sees it, which comes before LeaderWorkerSet's: the leader has no group index yet.
MakePod OfLeaderWorkerSet(int index) {
  MakePod pod(index == 0 ? "demo-0" : fmt::format("demo-0-{}", index));
  if (index > 0) pod.Label("leaderworkerset.sigs.k8s.io/group-index", "0");
  return pod.Fraction("0.5")
      .Label("leaderworkerset.sigs.k8s.io/name", "demo")
      .Label("leaderworkerset.sigs.k8s.io/worker-index", std::to_string(index));
}

Play LeaderWorkerSet(std::string title, std::string_view annotations, std::string_view policy,
                     bool workers_wait) {
  std::vector<Act> acts{{{OfLeaderWorkerSet(0)}}};
  if (workers_wait) acts.emplace_back();
  for (const int index : {1, 2}) acts.back().pods.push_back(OfLeaderWorkerSet(index));
  return {.title = std::move(title),
          .kind = kLeaderWorkerSets,
          .workload = fmt::format(R"(
metadata: {{annotations: {{{}}}}}
spec: {{replicas: 1, startupPolicy: {}, leaderWorkerTemplate: {{size: 3, workerTemplate: {}}}}})",
                                  annotations, policy, Template(true, "Always")),
          .acts = std::move(acts)};
}

}  // namespace

std::vector<Play> Plays() {
  const MakePod master = OfVolcanoJob("master", 0);
  const std::vector workers{OfVolcanoJob("worker", 0), OfVolcanoJob("worker", 1)};
  return {VolcanoJob("VolcanoJob", "", {{{master, workers[0], workers[1]}}}),
          VolcanoJob("VolcanoJobWithDependentTasks", "dependsOn: {name: [master]}", {{{master}}, {workers}}),
          StagedJobSet(),
          OrderedJobSet(),
          ExclusiveJobSet(),
          LeaderWorkerSet("LeaderWorkerSet", "", "LeaderCreated", false),
          LeaderWorkerSet("LeaderFirst", "", "LeaderReady", true),
          LeaderWorkerSet("ExclusiveLeaderWorkerSet",
                          fmt::format("leaderworkerset.sigs.k8s.io/exclusive-topology: {}", kHostname),
                          "LeaderCreated", true)};
}

std::string WithUid(std::string text, std::string_view uid) {
  constexpr std::string_view kSlot = "@uid";
  for (std::size_t at = 0; (at = text.find(kSlot)) != std::string::npos;) text.replace(at, kSlot.size(), uid);
  return text;
}

std::string StatefulSetYaml(std::string_view metadata, std::string_view spec) {
  const std::string pod =
      MergeJson(JsonOf(Template(true, "Always")),
                fmt::format(R"({{"metadata":{},"spec":{}}})", JsonOf(metadata), JsonOf(spec)));
  return fmt::format("spec: {{replicas: 3, selector: {{matchLabels: {{app: demo}}}}, template: {}}}",
                     MergeJson(pod, R"({"metadata":{"labels":{"app":"demo"}}})"));
}

}  // namespace allot::test
