// Gangs of workloads, whose controllers make pods in their own order.
#include "test/harness/workloads/plays.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

bool Succeed(Testbed& cluster, const std::vector<std::string>& pods) {
  for (const std::string& pod : pods) cluster.Annotate(pod, kExitCode, "0");
  return cluster.Await([&] {
    return std::ranges::all_of(
        pods, [&](const std::string& pod) { return cluster.Pod(pod)->phase() == "Succeeded"; });
  });
}

class WorkloadPlay : public ScenarioBase, public ::testing::WithParamInterface<std::tuple<Play, Where>> {};

TEST_P(WorkloadPlay, RunsToItsEndWithEachActAsAGang) {
  const auto& [play, where] = GetParam();
  Testbed& cluster = Replace(where, Nodes(2, 2));
  cluster.Create(kVolcanoQueues, "research", "spec: {capability: {cpu: 4}}");
  const std::string uid = Object(cluster.Create(play.kind, "demo", play.workload).body).meta.uid;
  const auto in_phase = [&](std::string_view phase) {
    return play.pod_group.empty() ||
           cluster.Await([&] { return cluster.StatusOf(kVolcanoGroups, "demo-" + uid, "phase") == phase; });
  };
  if (!play.pod_group.empty()) cluster.Create(kVolcanoGroups, "demo-" + uid, play.pod_group);
  ASSERT_TRUE(in_phase("Inqueue"));
  std::vector<std::string> running;
  for (const Act& act : play.acts) {
    for (const MakePod& pod : act.pods) {
      ASSERT_TRUE(cluster.Create(kPods, WithUid(pod.Json(), uid)).ok());
      if (&pod != &act.pods.back())
        ASSERT_TRUE(cluster.WaitsFor(pod.name(), "waiting for the")) << pod.name();
      running.push_back(pod.name());
    }
    ASSERT_TRUE(cluster.AllRun(running));
    if (act.ends) ASSERT_TRUE(Succeed(cluster, std::exchange(running, {})));
  }
  EXPECT_TRUE(in_phase("Running"));
  EXPECT_TRUE(Succeed(cluster, running));
  EXPECT_TRUE(in_phase("Completed"));
  EXPECT_EQ(cluster.oracle.evictions(), 0);
}

INSTANTIATE_TEST_SUITE_P(, WorkloadPlay,
                         ::testing::Combine(::testing::ValuesIn(Plays()),
                                            ::testing::Values(Where::kSimulated, Where::kReal)),
                         [](const auto& info) {
                           return std::get<Play>(info.param).title +
                                  (std::get<Where>(info.param) == Where::kReal ? "Real" : "Simulated");
                         });

class WorkloadGang : public Scenario {};
ALLOT_ON_BOTH_TESTBEDS(WorkloadGang);
class SimulatedGang : public ScenarioBase {
 protected:
  Simulation& Start(const std::vector<NodeSpec>& nodes) {
    Simulation& cluster = Simulate(nodes);
    cluster.Install(kCustomKinds);
    return cluster;
  }
};

MakePod OfRay(std::string_view name, std::string_view group = "workers") {
  return Whole(name)
      .Label("ray.io/cluster", "ray")
      .Label("ray.io/group", group)
      .Label("ray.io/node-type", name == "head" ? "head" : "worker");
}

MakePod OfJobSet(std::string_view name, std::string_view job) {
  return Whole(name)
      .Label("jobset.sigs.k8s.io/jobset-name", "set")
      .Label("jobset.sigs.k8s.io/replicatedjob-name", job);
}

TEST_F(SimulatedGang, ARunningGangIsJudgedByTheMinimumThatItStartedWith) {
  for (const bool by_earlier_release : {false, true}) {
    Simulation& cluster = Start(Nodes(1, 3));
    cluster.Create(kRayClusters, "ray", "spec: {workerGroupSpecs: [{groupName: workers, replicas: 1}]}");
    for (const char* name : {"head", "w-0"})
      cluster.Create(by_earlier_release ? OfRay(name).OnNode("node-0") : OfRay(name));
    ASSERT_TRUE(cluster.AllRun({"head", "w-0"}));
    cluster.RunFor(1s);
    cluster.Patch(
        kRayClusters, "ray",
        "spec: {workerGroupSpecs: [{groupName: workers, replicas: 3}, {groupName: more, replicas: 1}]}");
    for (const char* name : {"w-1", "w-2"}) cluster.Create(OfRay(name));
    cluster.Create(OfRay("m-0", "more"));
    cluster.CrashOperator();
    cluster.RunFor(1min);
    EXPECT_EQ(CountRunning(cluster, {"head", "w-0"}), 2);
    EXPECT_EQ(CountRunning(cluster, {"w-1", "w-2", "m-0"}), 1);
  }
}

TEST_F(SimulatedGang, OneThatHasShrunkIsJudgedByItsSmallerSizeWhenItGrowsAgain) {
  Simulation& cluster = Start(Nodes(1, 3));
  const auto of = [](int workers) {
    return fmt::format("spec: {{workerGroupSpecs: [{{groupName: workers, replicas: {}}}]}}", workers);
  };
  cluster.Create(kRayClusters, "ray", of(2));
  for (const char* name : {"head", "w-0", "w-1"}) cluster.Create(OfRay(name));
  ASSERT_TRUE(cluster.AllRun({"head", "w-0", "w-1"}));
  cluster.Patch(kRayClusters, "ray", of(1));
  cluster.Delete("w-1");
  ASSERT_TRUE(Started(cluster, Whole("other")));
  cluster.Patch(kRayClusters, "ray", of(2));
  cluster.Create(OfRay("w-2"));
  cluster.CrashOperator();
  cluster.RunFor(5min);
  EXPECT_EQ(CountRunning(cluster, {"head", "w-0"}), 2);
}

TEST_F(SimulatedGang, NewPodsThatRaiseTheMinimumCostTheRunningOnesNothing) {
  Simulation& cluster = Start(Nodes(1, 3));
  const auto member = [](std::string_view name, std::string_view minimum) {
    return Whole(name)
        .Label("allot.gpu/pod-group", "g")
        .Label("pod-group.scheduling.sigs.k8s.io/min-available", minimum);
  };
  for (const char* name : {"a", "b"}) cluster.Create(member(name, "2"));
  ASSERT_TRUE(cluster.AllRun({"a", "b"}));
  for (const char* name : {"c", "d"}) cluster.Create(member(name, "4"));
  cluster.RunFor(5min);
  EXPECT_EQ(CountRunning(cluster, {"a", "b", "c", "d"}), 3);
}

TEST_F(SimulatedGang, OneThatAnEarlierReleaseBoundWithoutARoleRunsOn) {
  Simulation& cluster = Start(Nodes(1, 3));
  cluster.Create(kRayClusters, "ray",
                 "spec: {workerGroupSpecs: [{groupName: workers, minReplicas: 1, replicas: 2}, {groupName: "
                 "more, replicas: 1}]}");
  for (const char* name : {"head", "w-0", "w-1"}) cluster.Create(OfRay(name).OnNode("node-0"));
  cluster.Create(OfRay("m-0", "more"));
  cluster.RunFor(5min);
  EXPECT_EQ(CountRunning(cluster, {"head", "w-0", "w-1"}), 3);
}

class StagedJob : public SimulatedGang {
 protected:
  Simulation& Submit(int gpus, std::string_view tasks, std::string_view group) {
    Simulation& cluster = Start(Nodes(1, gpus));
    uid_ =
        Object(cluster.Create(kVolcanoJobs, "job", fmt::format("spec: {{tasks: {}}}", tasks)).body).meta.uid;
    cluster.Create(kVolcanoGroups, "g", group);
    return cluster;
  }
  [[nodiscard]] MakePod Of(std::string_view task, std::string_view name) const {
    return Whole(name).InVolcanoGroup("g", task).Scheduler().Merge(JsonOf(
        fmt::format("metadata: {{ownerReferences: [{{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, "
                    "name: job, uid: {}, controller: true}}]}}",
                    uid_)));
  }

 private:
  std::string uid_;
};

TEST_F(StagedJob, AReplacedMasterDoesNotWaitForTheWorkerThatDependsOnIt) {
  Simulation& cluster =
      Submit(3, "[{name: master, replicas: 1}, {name: worker, replicas: 2, dependsOn: {name: [master]}}]",
             "spec: {minMember: 3, minTaskMember: {master: 1, worker: 2}}");
  ASSERT_TRUE(Started(cluster, Of("master", "m-0")));
  for (const char* name : {"w-0", "w-1"}) cluster.Create(Of("worker", name));
  ASSERT_TRUE(cluster.AllRun({"w-0", "w-1"}));
  for (const char* name : {"m-0", "w-1"}) cluster.Delete(name);
  ASSERT_TRUE(Started(cluster, Of("master", "m-1")));
  ASSERT_TRUE(Started(cluster, Of("worker", "w-2")));
  EXPECT_TRUE(cluster.Running("w-0"));

  for (const char* name : {"m-1", "w-2"}) cluster.Delete(name);
  cluster.Create(Of("master", "too-large").Cpu("1000"));
  EXPECT_TRUE(cluster.Goes("w-0"));
}

TEST_F(StagedJob, ALaterWaveDoesNotTakeThePlaceOfAReplacementInTheFirst) {
  Simulation& cluster = Submit(4, "[{name: a, replicas: 2}, {name: b, replicas: 3, dependsOn: {name: [a]}}]",
                               "spec: {minMember: 5}");
  for (const char* name : {"a-0", "a-1"}) cluster.Create(Of("a", name));
  ASSERT_TRUE(cluster.AllRun({"a-0", "a-1"}));
  for (const std::string& name : Names("b", 3)) cluster.Create(Of("b", name));
  cluster.Delete("a-1");
  cluster.Create(Of("a", "too-large").Cpu("1000"));
  cluster.RunFor(5s);
  EXPECT_EQ(CountRunning(cluster, Names("b", 3)), 0);
  EXPECT_TRUE(cluster.Goes("a-0"));
}

TEST_F(StagedJob, ASpareThatWaitsDoesNotHoldUpAReplacementInALaterWave) {
  Simulation& cluster = Submit(4, "[{name: a, replicas: 3}, {name: b, replicas: 2, dependsOn: {name: [a]}}]",
                               "spec: {minMember: 4, minTaskMember: {a: 2, b: 2}}");
  for (const char* name : {"a-0", "a-1"}) cluster.Create(Of("a", name));
  ASSERT_TRUE(cluster.AllRun({"a-0", "a-1"}));
  for (const char* name : {"b-0", "b-1"}) cluster.Create(Of("b", name));
  ASSERT_TRUE(cluster.AllRun({"b-0", "b-1"}));
  cluster.Create(Of("a", "a-too-large").Cpu("1000"));
  cluster.Delete("b-1");
  EXPECT_TRUE(Started(cluster, Of("b", "b-2")));
}

TEST_F(StagedJob, AWaveIsNotChargedTheMinimumsOfOthers) {
  Simulation& cluster =
      Submit(2, "[{name: worker, replicas: 4}, {name: launcher, replicas: 1, dependsOn: {name: [worker]}}]",
             "spec: {minMember: 3, minTaskMember: {worker: 2, launcher: 1}}");
  for (const std::string& name : Names("w", 4)) cluster.Create(Of("worker", name));
  EXPECT_TRUE(cluster.Await([&] { return CountRunning(cluster, Names("w", 4)) == 2; }));
}

TEST_F(SimulatedGang, AReplicaOfAnEarlierRevisionStartsAtThatRevisionsSize) {
  Simulation& cluster = Start(Nodes(1, 4));
  cluster.Create(kLeaderWorkerSets, "set", "spec: {leaderWorkerTemplate: {size: 4}}");
  cluster.RunFor(1s);  // Or the first pod may be told to wait for that.
  const auto member = [](std::string_view name, std::string_view index) {
    return Whole(name)
        .Label("leaderworkerset.sigs.k8s.io/name", "set")
        .Label("leaderworkerset.sigs.k8s.io/group-index", "0")
        .Label("leaderworkerset.sigs.k8s.io/worker-index", index)
        .Annotate("leaderworkerset.sigs.k8s.io/size", "2");
  };
  cluster.Create(member("set-0", "0"));
  ASSERT_TRUE(cluster.WaitsFor("set-0", "other members"));
  cluster.Create(member("set-0-1", "1"));
  EXPECT_TRUE(cluster.AllRun({"set-0", "set-0-1"}));
}

TEST_F(SimulatedGang, SubGroupsThatKaisWebhookWouldHaveRefusedStillStart) {
  Simulation& cluster = Start(Nodes(1, 2));
  cluster.Create(kKaiGroups, "g", R"(
spec:
  subGroups:
    - {name: top, minMember: 1}
    - {name: a, parent: top, minMember: 2}
    - {name: a, parent: top, minMember: 2}
    - {name: a, parent: a})");
  for (const char* name : {"a", "b"})
    cluster.Create(Whole(name).Annotate("pod-group-name", "g").Label("kai.scheduler/subgroup-name", "a"));
  EXPECT_TRUE(cluster.AllRun({"a", "b"}));
}

TEST_P(WorkloadGang, ANewPodJoinsThoseThatKaisGrouperHadGrouped) {
  Testbed& cluster = Replace(GetParam(), Nodes(1, 3));
  cluster.Create(kKaiQueues, "team", "spec: {}");
  cluster.Create(kRayClusters, "ray",
                 "spec: {workerGroupSpecs: [{groupName: workers, minReplicas: 1, replicas: 2}]}");
  cluster.Create(kKaiGroups, "pg-ray", R"(
metadata: {annotations: {kai.scheduler/top-owner-metadata: "kind: RayCluster"}}
spec: {minMember: 2, queue: team})");
  for (const char* name : {"head", "w-0"}) {
    cluster.Create(
        OfRay(name).Scheduler("kai-scheduler").Annotate("pod-group-name", "pg-ray").OnNode("node-0"));
  }
  ASSERT_TRUE(cluster.AllRun({"head", "w-0"}));
  EXPECT_TRUE(Started(cluster, OfRay("w-1")));
  EXPECT_THAT(cluster.Pod("head")->Annotation("allot.gpu/terms").Str(), HasSubstr(R"("queue":"team")"));
}

TEST_F(SimulatedGang, OneThatKaisGrouperHadGroupedIsTakenToBeWholeAsItRuns) {
  Simulation& cluster = Simulate(Nodes(2, 8), {"queueSources=kai"});
  cluster.Install(kCustomKinds);
  cluster.Create(kRayClusters, "ray", "spec: {workerGroupSpecs: [{groupName: workers, replicas: 12}]}");
  cluster.Create(kKaiGroups, "pg-ray", R"(
metadata: {annotations: {kai.scheduler/top-owner-metadata: "kind: RayCluster"}}
spec: {minMember: 13})");
  std::vector<std::string> names = Names("w", 11);
  names.emplace_back("head");
  cluster.CrashOperator();
  for (int index = 0; const std::string& name : names) {
    cluster.Create(OfRay(name)
                       .Scheduler("kai-scheduler")
                       .Annotate("pod-group-name", "pg-ray")
                       .OnNode(fmt::format("node-{}", index++ % 2)));
  }
  ASSERT_TRUE(cluster.AllRun(names));
  cluster.RunFor(5min);
  for (const std::string& name : names)
    EXPECT_EQ(cluster.Pod(name)->Annotation("allot.gpu/started-with").View(), "12") << name;
}

TEST_F(SimulatedGang, ALaterStageStartsWholeAndCostsTheEarlierNothingWhileItWaits) {
  Simulation& cluster = Start(Nodes(1, 4));
  cluster.Create(kJobSets, "set", R"(
spec:
  replicatedJobs:
    - {name: a, replicas: 2}
    - {name: b, replicas: 2, dependsOn: [{name: a, status: Ready}]})");
  ASSERT_TRUE(Started(cluster, Whole("other")));
  for (const char* name : {"a-0", "a-1"}) cluster.Create(OfJobSet(name, "a"));
  ASSERT_TRUE(cluster.AllRun({"a-0", "a-1"}));
  for (const char* name : {"b-0", "b-1"}) cluster.Create(OfJobSet(name, "b"));
  cluster.RunFor(1min);
  EXPECT_EQ(CountRunning(cluster, {"a-0", "a-1"}), 2);
  EXPECT_EQ(CountRunning(cluster, {"b-0", "b-1"}), 0);
  cluster.Delete("other");
  EXPECT_TRUE(cluster.AllRun({"a-0", "a-1", "b-0", "b-1"}));
}

TEST_P(WorkloadGang, JobsThatEachKeepToADomainOfTheirOwnStartTogether) {
  Testbed& cluster = Replace(GetParam(), Nodes(2, 1));
  for (const char* job : {"a", "b"}) {
    const auto term = [job](std::string_view relation) {
      return fmt::format(
          "{{requiredDuringSchedulingIgnoredDuringExecution: [{{topologyKey: kubernetes.io/hostname, "
          "labelSelector: "
          "{{matchExpressions: [{{key: job, operator: Exists}}, {{key: job, operator: {}, values: "
          "[{}]}}]}}}}]}}",
          relation, job);
    };
    cluster.Create(
        Half(job)
            .Label("job", job)
            .Gang("set", 2)
            .Merge(JsonOf(fmt::format("spec: {{affinity: {{podAffinity: {}, podAntiAffinity: {}}}}}",
                                      term("In"), term("NotIn")))));
  }
  ASSERT_TRUE(cluster.AllRun({"a", "b"}));
  EXPECT_NE(cluster.Pod("a")->node(), cluster.Pod("b")->node());
}

TEST_F(SimulatedGang, NobodyWaitsForAJobThatHasSucceededAndLostItsPods) {
  Simulation& cluster = Start(Nodes(1, 4));
  cluster.Create(kJobSets, "set", "spec: {replicatedJobs: [{name: a, replicas: 2}, {name: b, replicas: 2}]}");
  for (const char* name : {"b-0", "b-1"}) cluster.Create(OfJobSet(name, "b"));
  ASSERT_TRUE(cluster.WaitsFor("b-1", "other members"));
  cluster.Patch(kJobSets, "set", "status: {replicatedJobsStatus: [{name: a, succeeded: 2}]}", "/status");
  EXPECT_TRUE(cluster.AllRun({"b-0", "b-1"}));
}

TEST_P(WorkloadGang, AnElasticJobStartsAtItsMinimumGrowsAndShrinksFirst) {
  Testbed& cluster = Replace(GetParam(), Nodes(1, 4));
  const Object job(
      cluster
          .Create(kPyTorchJobs, "job",
                  "spec: {elasticPolicy: {minReplicas: 2}, pytorchReplicaSpecs: {Worker: {replicas: 3}}}")
          .body);
  for (const char* name : {"first", "second"}) ASSERT_TRUE(Started(cluster, Whole(name)));
  for (const std::string& name : Names("w", 3)) {
    cluster.Create(
        Whole(name)
            .Label("training.kubeflow.org/replica-type", "worker")
            .Merge(JsonOf(fmt::format("metadata: {{ownerReferences: [{{apiVersion: kubeflow.org/v1, kind: "
                                      "PyTorchJob, name: job, uid: {}, controller: true}}]}}",
                                      job.meta.uid))));
  }
  ASSERT_TRUE(cluster.AllRun({"w-0", "w-1"}));
  ASSERT_TRUE(cluster.WaitsFor("w-2", "Insufficient"));
  cluster.Delete("first");
  ASSERT_TRUE(cluster.Runs("w-2"));
  // Of equals the newest would go, or else the last by name.
  cluster.Delete("second");
  ASSERT_TRUE(Started(cluster, Whole("z-newest")));
  ASSERT_TRUE(Started(cluster, Whole("urgent").Priority(1)));
  EXPECT_EQ(CountRunning(cluster, {"w-0", "w-1", "z-newest"}), 3);
}

TEST_P(WorkloadGang, EachRoleHasItsMinimumBeforeAnyMemberStarts) {
  Testbed& cluster = Replace(GetParam(), Nodes(1, 3));
  cluster.Create(kVolcanoGroups, "g", "spec: {minMember: 2, minTaskMember: {master: 1}}");
  for (const std::string& name : Names("w", 3)) cluster.Create(Whole(name).InVolcanoGroup("g", "worker"));
  ASSERT_TRUE(cluster.WaitsFor("w-2", "other members"));
  cluster.Create(Whole("z-master").InVolcanoGroup("g", "master"));
  ASSERT_TRUE(cluster.Await(
      [&] { return cluster.Running("z-master") && CountRunning(cluster, Names("w", 3)) == 2; }));
  ASSERT_TRUE(Started(cluster, Whole("urgent").Priority(1)));
  EXPECT_TRUE(cluster.Running("z-master"));
  EXPECT_EQ(cluster.oracle.evictions(), 1);
}

TEST_P(WorkloadGang, KaisSubGroupsStartWholeOrNotAtAll) {
  Testbed& cluster = Replace(GetParam(), Nodes(1, 4));
  cluster.Create(kKaiGroups, "g", R"(
spec:
  minSubGroup: 2
  subGroups:
    - {name: router, minMember: 1}
    - {name: decode, minSubGroup: 1}
    - {name: decode-0, parent: decode, minMember: 2}
    - {name: decode-1, parent: decode, minMember: 2})");
  const auto create = [&](std::string_view name, std::string_view sub) {
    cluster.Create(Whole(name)
                       .Scheduler("kai-scheduler")
                       .Annotate("pod-group-name", "g")
                       .Label("kai.scheduler/subgroup-name", sub));
  };
  create("r", "router");
  create("a-0", "decode-0");
  create("b-0", "decode-1");
  ASSERT_TRUE(cluster.WaitsFor("b-0", "other members"));
  create("b-1", "decode-1");
  EXPECT_TRUE(cluster.AllRun({"r", "b-0", "b-1"}));
}

// The control plane that the tests use is too old to have these.
TEST_F(SimulatedGang, KubernetesOwnGroupsAreReadInWhicheverVersionIsServed) {
  for (const char* version :
       {"scheduling.k8s.io/v1alpha2", "scheduling.k8s.io/v1alpha3", "scheduling.k8s.io/v1beta1"}) {
    Simulation& cluster = Simulate(Nodes(1, 4));
    const CustomKind groups{{version, "podgroups"}, "PodGroup"};
    cluster.Install({&groups, 1});
    const auto member = [](std::string_view name, std::string_view group) {
      return Half(name).Merge(JsonOf(fmt::format("spec: {{schedulingGroup: {{podGroupName: {}}}}}", group)));
    };
    cluster.Create(groups, "gang", "spec: {schedulingPolicy: {gang: {minCount: 2}}}");
    cluster.Create(groups, "loose", "spec: {schedulingPolicy: {basic: {}}}");
    EXPECT_TRUE(Started(cluster, member("alone", "loose")));
    cluster.Create(member("a", "gang"));
    EXPECT_TRUE(cluster.WaitsFor("a", "other members")) << version;
    cluster.Create(member("b", "gang"));
    EXPECT_TRUE(cluster.AllRun({"a", "b"}));
  }
}

TEST_F(SimulatedGang, EachReplicaOfAGroupInKubernetesWorkloadIsAGang) {
  Simulation& cluster = Simulate(Nodes(1, 4));
  const CustomKind workloads{{"scheduling.k8s.io/v1alpha1", "workloads"}, "Workload"};
  cluster.Install({&workloads, 1});
  cluster.Create(workloads, "w",
                 "spec: {podGroups: [{name: driver, policy: {basic: {}}}, {name: workers, policy: {gang: "
                 "{minCount: 2}}}]}");
  const auto member = [](std::string_view name, std::string_view group, std::string_view replica) {
    return Half(name).Merge(JsonOf(fmt::format(
        "spec: {{workloadRef: {{name: w, podGroup: {}, podGroupReplicaKey: {}}}}}", group, replica)));
  };
  EXPECT_TRUE(Started(cluster, member("driver", "driver", "null")));
  cluster.Create(member("a-0", "workers", "a"));
  cluster.Create(member("b-0", "workers", "b"));
  EXPECT_TRUE(cluster.WaitsFor("b-0", "other members"));
  cluster.Create(member("a-1", "workers", "a"));
  EXPECT_TRUE(cluster.AllRun({"a-0", "a-1"}));
  EXPECT_FALSE(cluster.Running("b-0"));
}

class RealWorkloadOrder : public ScenarioBase {};

TEST_F(RealWorkloadOrder, AnOrderedStatefulSetIsNotMadeToWaitForPodsThatComeAfter) {
  Testbed& cluster = Replace(Where::kReal, Nodes(1, 2));
  ASSERT_TRUE(
      cluster.Create(kStatefulSets, "demo", StatefulSetYaml("annotations: {allot.gpu/min-member: '3'}"))
          .ok());
  EXPECT_TRUE(cluster.AllRun(Names("demo", 3)));
  cluster.Call({"DELETE", kStatefulSets.resource.Path("default", "demo")});
  for (const std::string& name : Names("demo", 3)) cluster.Delete(name);
}

}  // namespace
}  // namespace allot::test
