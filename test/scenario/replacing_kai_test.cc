// Allot in the place of KAI's scheduler, pod grouper and queue controller.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

std::string KaiQueue(std::string_view parent, int quota, int limit) {
  return fmt::format(R"(
spec:
  parentQueue: '{}'
  resources:
    gpu: {{quota: {}, limit: {}, overQuotaWeight: 1}}
    cpu: {{quota: -1, limit: -1}}
    memory: {{quota: -1, limit: -1}})",
                     parent, quota, limit);
}

MakePod OfKai(MakePod pod, std::string_view queue) {
  return pod.Scheduler("kai-scheduler").Label("kai.scheduler/queue", queue);
}

class WorkloadOfKai : public Scenario {};
ALLOT_ON_BOTH_TESTBEDS(WorkloadOfKai);

TEST_P(WorkloadOfKai, ItsPodsRunUneditedUnderItsQueuesWhoseStatusIsKept) {
  Testbed& cluster = Replace(GetParam(), Nodes(1, 4));
  cluster.Create(kKaiQueues, "department", KaiQueue("", -1, -1));
  cluster.Create(kKaiQueues, "team", KaiQueue("department", 1, 2));
  ASSERT_TRUE(Started(cluster, OfKai(Whole("whole"), "team").Label("priorityClassName", "build")));
  ASSERT_TRUE(Started(cluster, OfKai(MakePod("plain"), "team")));
  ASSERT_TRUE(Started(cluster, OfKai(MakePod("newer").Container("gpu"), "team")
                                   .Annotate("nvidia.com/container.gpu.gpu-memory.request", "6Gi")));
  EXPECT_EQ(cluster.Env("newer", "GPU_PORTION", "gpu"), "0.25");
  cluster.Create(OfKai(Whole("over"), "team"));
  ASSERT_TRUE(cluster.WaitsFor("over", "at its limit"));
  EXPECT_TRUE(cluster.Await([&] {
    return cluster.StatusOf(kKaiQueues, "department", "requested") == R"({"nvidia.com/gpu":"2.25"})";
  }));
  EXPECT_EQ(cluster.StatusOf(kKaiQueues, "department", "allocated"), R"({"nvidia.com/gpu":"1.25"})");
  EXPECT_EQ(cluster.StatusOf(kKaiQueues, "department", "allocatedNonPreemptible"),
            R"({"nvidia.com/gpu":"1"})");
  EXPECT_EQ(cluster.StatusOf(kKaiQueues, "department", "childQueues"), R"(["team"])");
  cluster.Patch(kKaiQueues, "team", "spec: {resources: {gpu: {limit: 3}}}");
  EXPECT_TRUE(cluster.Runs("over"));
}

TEST_P(WorkloadOfKai, BuildPreemptsTrainAndInferenceDoesNotPreemptBuild) {
  Testbed& cluster = Replace(GetParam(), Nodes(1, 1));
  cluster.Create(kKaiQueues, "team", KaiQueue("", 1, -1));
  ASSERT_TRUE(Started(cluster, OfKai(Whole("train"), "team")));
  cluster.Create(kKaiGroups, "g", "spec: {minMember: 1, queue: team, priorityClassName: build}");
  ASSERT_TRUE(Started(cluster, OfKai(Whole("build"), "ignored").Annotate("pod-group-name", "g")));
  cluster.Create(OfKai(Whole("inference"), "team").Label("priorityClassName", "inference"));
  EXPECT_TRUE(cluster.WaitsFor("inference", "Insufficient"));
  EXPECT_EQ(cluster.Pod("build")->Annotation("allot.gpu/terms").View(),
            R"({"preemptible":false,"priority":100,"queue":"team"})");
}

class RealWorkloadOwners : public ScenarioBase {};

TEST_F(RealWorkloadOwners, GiveTheirPodsTheQueueThePriorityAndTheMinimum) {
  Testbed& cluster = Replace(Where::kReal, Nodes(1, 4));
  cluster.Create(kKaiQueues, "team", KaiQueue("", 4, -1));
  cluster.Create(kVolcanoQueues, "research", "spec: {}");
  const auto pods = [](std::string_view app, std::string_view scheduler, std::string_view restart) {
    return fmt::format(
        "template: {{metadata: {{labels: {{app: {}}}}}, spec: {{schedulerName: {}, restartPolicy: {}, "
        "containers: [{{name: main, image: i, resources: {{limits: {{nvidia.com/gpu: 1}}}}}}]}}}}",
        app, scheduler, restart);
  };
  cluster.Create(kDeployments, "chat",
                 fmt::format("{{metadata: {{labels: {{kai.scheduler/queue: team}}}}, spec: {{selector: "
                             "{{matchLabels: {{app: chat}}}}, {}}}}}",
                             pods("chat", "kai-scheduler", "Always")));
  cluster.Create(kDeployments, "web",
                 fmt::format("{{metadata: {{annotations: {{scheduling.volcano.sh/queue-name: research}}}}, "
                             "spec: {{selector: {{matchLabels: {{app: web}}}}, {}}}}}",
                             pods("web", "volcano", "Always")));
  cluster.Create(kJobs, "tune",
                 fmt::format("{{metadata: {{labels: {{project: team}}, annotations: "
                             "{{kai.scheduler/batch-min-member: '2'}}}}, spec: {{parallelism: 2, {}}}}}",
                             pods("tune", "kai-scheduler", "Never")));
  std::multimap<std::string, std::string> terms;
  ASSERT_TRUE(cluster.Await([&] {
    terms.clear();
    for (const ObjectPtr& pod : cluster.All("pods")) {
      if (pod->phase() == "Running")
        terms.emplace(pod->Label("app").Str(), pod->Annotation("allot.gpu/terms").Str());
    }
    return terms.size() == 4;
  }));
  EXPECT_EQ(terms.find("chat")->second, R"({"preemptible":false,"priority":125,"queue":"team"})");
  EXPECT_EQ(terms.find("tune")->second, R"({"minMember":2,"preemptible":true,"priority":50,"queue":"team"})");
  EXPECT_EQ(terms.find("web")->second, R"({"queue":"research"})");
}

}  // namespace
}  // namespace allot::test
