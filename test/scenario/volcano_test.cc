// Allot in the place of Volcano's scheduler.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class WorkloadOfVolcano : public Scenario {
 protected:
  Testbed& Start(int gpus) { return *(cluster_ = &Replace(GetParam(), Nodes(1, gpus))); }
  bool Reaches(std::string_view group, std::string_view field, std::string_view text) {
    return cluster_->Await(
        [&] { return cluster_->StatusOf(kVolcanoGroups, group, field).find(text) != std::string::npos; });
  }

 private:
  Testbed* cluster_ = nullptr;
};
ALLOT_ON_BOTH_TESTBEDS(WorkloadOfVolcano);

MakePod Member(std::string_view name, std::string_view group) {
  return Whole(name).InVolcanoGroup(group, "worker");
}

TEST_P(WorkloadOfVolcano, TheStatusFollowsThePods) {
  Testbed& cluster = Start(2);
  ASSERT_TRUE(Started(cluster, Whole("other")));
  cluster.Create(kVolcanoGroups, "g", "spec: {minMember: 2}");
  for (const char* name : {"a", "b"}) cluster.Create(Member(name, "g"));
  EXPECT_TRUE(Reaches("g", "conditions", R"("type":"Unschedulable")"));
  EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "g", "phase"), "Inqueue");
  cluster.Delete("other");
  EXPECT_TRUE(Reaches("g", "running", "2"));
  EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "g", "phase"), "Running");
  EXPECT_THAT(cluster.StatusOf(kVolcanoGroups, "g", "conditions"), HasSubstr(R"("type":"Scheduled")"));
  cluster.Delete("b");
  EXPECT_TRUE(Reaches("g", "phase", "Unknown"));
  ASSERT_TRUE(Started(cluster, Member("c", "g")));
  EXPECT_TRUE(Reaches("g", "phase", "Running"));
  cluster.Annotate("a", kExitCode, "0");
  cluster.Annotate("c", kExitCode, "1");
  EXPECT_TRUE(Reaches("g", "phase", "Completed"));
  for (const char* count : {"succeeded", "failed"})
    EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "g", count), "1");
}

TEST_P(WorkloadOfVolcano, AGroupStaysPendingUntilItsQueueIsOpenAndHasRoomForItsMinResources) {
  Testbed& cluster = Start(4);
  cluster.Create(kVolcanoQueues, "a", "spec: {capability: {nvidia.com/gpu: 3}}");
  cluster.Create(kVolcanoGroups, "first",
                 "spec: {queue: a, minMember: 1, minResources: {nvidia.com/gpu: 2}}");
  ASSERT_TRUE(Reaches("first", "phase", "Inqueue"));
  cluster.Create(kVolcanoGroups, "second",
                 "spec: {queue: a, minMember: 1, minResources: {nvidia.com/gpu: 2}}");
  cluster.Create(kVolcanoGroups, "lost", "spec: {queue: b, minMember: 1}");
  cluster.Create(kVolcanoGroups, "huge", "spec: {queue: a, minMember: 1, minResources: {cpu: 1000}}");
  EXPECT_TRUE(Reaches("second", "conditions", "2 gpu, which does not fit under queue a's limit of 3"));
  EXPECT_TRUE(Reaches("lost", "conditions", "queue b, or a parent of it, does not exist"));
  EXPECT_TRUE(Reaches("huge", "conditions", "more than the cluster has"));
  EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "second", "phase"), "Pending");
  // Some controllers do not wait for the phase.
  cluster.Create(Member("early", "second"));
  EXPECT_TRUE(cluster.GetsEvent("early", "limit of 3"));

  cluster.Patch(kVolcanoQueues, "a", "status: {state: Closed}", "/status");
  ASSERT_TRUE(Reaches("second", "conditions", "queue a is closed"));
  cluster.Create(Member("late", "first"));
  EXPECT_TRUE(cluster.WaitsFor("late", "queue is closed"));
  cluster.Delete("late");
  cluster.Call({"DELETE", kVolcanoGroups.resource.Path("default", "first")});
  cluster.Patch(kVolcanoQueues, "a", "status: {state: Open}", "/status");
  EXPECT_TRUE(cluster.Runs("early"));
}

TEST_P(WorkloadOfVolcano, AGroupsQueueAndPriorityHoldForItsPodsAndGetItPastPending) {
  Testbed& cluster = Start(2);
  cluster.Create({"scheduling.k8s.io/v1", "priorityclasses"},
                 R"({"metadata":{"name":"priority-10"},"value":10})");
  cluster.Create(kVolcanoQueues, "a", "spec: {capability: {nvidia.com/gpu: 1}}");
  ASSERT_TRUE(
      Started(cluster, Whole("low").Scheduler("volcano").Annotate("scheduling.volcano.sh/queue-name", "a")));
  cluster.Create(
      kVolcanoGroups, "g",
      "spec: {queue: a, priorityClassName: priority-10, minMember: 1, minResources: {nvidia.com/gpu: 1}}");
  EXPECT_TRUE(Started(cluster, Member("high", "g")));
  EXPECT_TRUE(cluster.GetsEvent("low", "its priority is 10"));
}

TEST_P(WorkloadOfVolcano, QueuesAreReadAsTheyChangeAndTheirStatusIsKept) {
  Testbed& cluster = Start(2);
  cluster.Create(kVolcanoQueues, "root", "spec: {reclaimable: false}");
  cluster.Create(kVolcanoQueues, "a", "spec: {parent: root, capability: {volcano.sh/vgpu-memory: 20000}}");
  cluster.Create(kVolcanoQueues, "b", "spec: {deserved: {nvidia.com/gpu: 2}}");
  cluster.Patch(kVolcanoQueues, "a", "status: {state: Open, allocated: {pods: 7}}", "/status");
  const auto in = [](MakePod pod, std::string_view queue) {
    return pod.Scheduler("volcano").Annotate("scheduling.volcano.sh/queue-name", queue);
  };
  const auto allocated = [&](std::string_view queue, std::string_view json) {
    return cluster.Await([&] { return cluster.StatusOf(kVolcanoQueues, queue, "allocated") == json; });
  };
  ASSERT_TRUE(Started(cluster, in(Half("a-0").Cpu("2"), "a")));
  cluster.Create(in(Half("a-1"), "a"));
  ASSERT_TRUE(cluster.WaitsFor("a-1", "at its limit"));
  EXPECT_TRUE(allocated("a", R"({"cpu":"2","nvidia.com/gpu":"0.5","volcano.sh/vgpu-memory":"12288"})"));
  EXPECT_EQ(cluster.StatusOf(kVolcanoQueues, "a", "state"), "Open");
  cluster.Patch(kVolcanoQueues, "a", "spec: {capability: null}");
  ASSERT_TRUE(cluster.Runs("a-1"));
  for (const char* name : {"b-0", "b-1"}) ASSERT_TRUE(Started(cluster, in(Whole(name), "b")));
  EXPECT_TRUE(allocated("root", R"({"nvidia.com/gpu":"2"})"));
  EXPECT_TRUE(allocated("a", "{}"));
}

TEST_P(WorkloadOfVolcano, PodsThatItHadBoundCountAgainstTheirQueues) {
  Testbed& cluster = Start(2);
  cluster.Create(kVolcanoQueues, "a", "spec: {capability: {nvidia.com/gpu: 1}}");
  cluster.Create(kVolcanoGroups, "old", "spec: {queue: a, minMember: 1}");
  ASSERT_TRUE(Started(cluster, Member("old", "old").OnNode("node-0")));
  ASSERT_TRUE(cluster.Await(
      [&] { return cluster.StatusOf(kVolcanoQueues, "a", "allocated") == R"({"nvidia.com/gpu":"1"})"; }));
  cluster.Create(Half("new").Queue("a"));
  EXPECT_TRUE(cluster.WaitsFor("new", "at its limit"));
}

// As Spark's operator makes the group, and its driver the executors.
TEST_P(WorkloadOfVolcano, ADriverStartsAloneAndItsExecutorsAreSpares) {
  Testbed& cluster = Start(2);
  cluster.Create(kVolcanoGroups, "spark-pi-pg",
                 "spec: {minMember: 1, minResources: {cpu: 1, nvidia.com/gpu: 2}}");
  const auto of_spark = [](MakePod pod) {
    return pod.Scheduler("volcano").Annotate("scheduling.k8s.io/group-name", "spark-pi-pg");
  };
  ASSERT_TRUE(Started(cluster, of_spark(MakePod("driver").Cpu("1"))));
  for (const std::string& name : Names("executor", 2)) {
    ASSERT_TRUE(Started(cluster, of_spark(Whole(name))));
    EXPECT_TRUE(cluster.Pod(name)->Annotation("allot.gpu/spare"));
  }
  EXPECT_FALSE(cluster.Pod("driver")->Annotation("allot.gpu/spare"));
  EXPECT_TRUE(Reaches("spark-pi-pg", "running", "3"));
}

class SimulatedVolcano : public ScenarioBase {};

TEST_F(SimulatedVolcano, NothingOfItsIsWrittenOrObeyedUnlessAllotIsToldToReplaceIt) {
  Simulation& cluster = Simulate(Nodes(1, 1), {"queueSources=allot,kai"});
  cluster.Install(kCustomKinds);
  const Object queue(cluster.Create(kVolcanoQueues, "default", "spec: {capability: {cpu: 0}}").body);
  const Object group(cluster.Create(kVolcanoGroups, "g", "spec: {minMember: 1}").body);
  ASSERT_TRUE(Started(cluster, Half("p").Cpu("1").InVolcanoGroup("g", "worker")));
  cluster.RunFor(1min);
  EXPECT_EQ(cluster.Find(kVolcanoQueues.name(), "default")->meta.version, queue.meta.version);
  EXPECT_EQ(cluster.Find(kVolcanoGroups.name(), "default/g")->meta.version, group.meta.version);
}

TEST_F(SimulatedVolcano, ALargeGroupIsOvertakenOnlyForABoundedTime) {
  Simulation& cluster = Simulate(Nodes(1, 4), {"queueSources=volcano", "starvationAfter=1m"});
  cluster.Install(kCustomKinds);
  cluster.Create(kVolcanoQueues, "a", "spec: {capability: {nvidia.com/gpu: 4}}");
  const auto phase_of_new = [&](std::string_view name, int gpus) {
    cluster.Create(
        kVolcanoGroups, name,
        fmt::format("spec: {{queue: a, minMember: 1, minResources: {{nvidia.com/gpu: {}}}}}", gpus));
    cluster.RunFor(2s);
    return cluster.StatusOf(kVolcanoGroups, name, "phase");
  };
  EXPECT_EQ(phase_of_new("small-0", 1), "Inqueue");
  EXPECT_EQ(phase_of_new("large", 4), "Pending");
  EXPECT_EQ(phase_of_new("small-1", 1), "Inqueue");
  cluster.RunFor(1min);
  EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "large", "phase"), "Inqueue");
  EXPECT_EQ(phase_of_new("small-2", 1), "Pending");
  // None of those has placed a pod.
  cluster.RunFor(1min);
  EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "small-2", "phase"), "Inqueue");
}

TEST_F(SimulatedVolcano, AGroupThatItsControllerMadeForADeploymentHoldsNothing) {
  Simulation& cluster = Simulate(Nodes(1, 1), {"queueSources=volcano"});
  cluster.Install(kCustomKinds);
  cluster.Create(kVolcanoQueues, "default", "spec: {capability: {nvidia.com/gpu: 1}}");
  const std::string spec = "spec: {minMember: 1, minResources: {nvidia.com/gpu: 1}}";
  cluster.Create(kVolcanoGroups, "podgroup-1234",
                 "metadata: {ownerReferences: [{kind: ReplicaSet, uid: '1234'}]}\n" + spec);
  cluster.RunFor(2s);
  cluster.Create(kVolcanoGroups, "job", spec);
  cluster.RunFor(2s);
  EXPECT_EQ(cluster.StatusOf(kVolcanoGroups, "job", "phase"), "Inqueue");
}

TEST_F(SimulatedVolcano, ANamespacesQueueHoldsForItsPodsWhateverGateTheyWrite) {
  Simulation& cluster = Simulate(Nodes(1, 1), {"queueSources=volcano"});
  cluster.Install(kCustomKinds);
  cluster.Create(kVolcanoQueues, "a", "spec: {}");
  cluster.Create({"v1", "namespaces"},
                 JsonOf("metadata: {name: team, annotations: {scheduling.volcano.sh/queue-name: a}}"));
  cluster.RunFor(1s);
  const auto terms_of = [&](std::string_view name, std::string_view scheduler) {
    EXPECT_TRUE(Started(cluster, Half(name)
                                     .In("team")
                                     .Scheduler(scheduler)
                                     .Label("priorityClassName", "inference")
                                     .Merge(JsonOf("spec: {schedulingGates: [{name: allot.gpu/kai}]}"))));
    return cluster.Pod(KeyOf("team", name))->Annotation("allot.gpu/terms").Str();
  };
  EXPECT_EQ(terms_of("theirs", "volcano"), R"({"queue":"a"})");
  EXPECT_EQ(terms_of("ours", "allot"), R"({"queue":""})");
}

TEST_F(SimulatedVolcano, ItsQueuesAreNotTakenToBeAbsentWhileTheyAreLateOrRefused) {
  Simulation& cluster = Simulate(Nodes(1, 2), {"queueSources=volcano"});
  cluster.Install(kCustomKinds);
  cluster.DelayWatch("queues", 30s);
  cluster.Create(kVolcanoQueues, "default", "spec: {capability: {nvidia.com/gpu: 0}}");
  cluster.Create(Half("p"));
  EXPECT_TRUE(cluster.WaitsFor("p", "at its limit"));
  for (const int status : {403, 404}) {
    cluster.network().weather.refusals["queues"] = status;
    cluster.CrashOperator();
    cluster.Create(Half(fmt::format("after-{}", status)));
    EXPECT_TRUE(cluster.GetsEvent(fmt::format("after-{}", status), "places and evicts nothing"));
  }
}

TEST_F(SimulatedVolcano, AGangThatBrokeBeforeTheWatchShowedItsPodGroupIsEvicted) {
  Simulation& cluster = Simulate(Nodes(1, 2));
  cluster.Install(kCustomKinds);
  cluster.DelayWatch("podgroups", 10s);
  cluster.Create(kVolcanoGroups, "g", "spec: {minMember: 2}");
  cluster.Create(
      Member("left", "g").Scheduler().OnNode("node-0").Annotate("allot.gpu/pod-group-key", "default/g"));
  cluster.Annotate("left", "allot.gpu/started-with", "2");
  ASSERT_TRUE(cluster.Runs("left"));
  EXPECT_TRUE(cluster.Goes("left"));
}

}  // namespace
}  // namespace allot::test
