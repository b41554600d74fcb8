// Allot under Kueue, whose part the tests play.
#include "test/harness/workloads/plays.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

constexpr std::string_view kUngate = R"({"spec":{"schedulingGates":null}})";

class RealWorkloadUnderKueue : public ScenarioBase {
 protected:
  // Admission hears of it by a watch.
  static bool AddLocalQueue(Testbed& cluster) {
    cluster.Create(kLocalQueues, "team", "spec: {}");
    const ApiRequest probe{"POST", kPods.Path("default") + "?dryRun=All",
                           Half("probe").Label("kueue.x-k8s.io/managed", "true").Json()};
    return Eventually(
        [&] { return static_cast<bool>(Object(cluster.Call(probe).body).Annotation("allot.gpu/terms")); });
  }
};

TEST_F(RealWorkloadUnderKueue, AStatefulSetRunsPodByPodAndPaysNoSecondQuota) {
  Testbed& cluster = Replace(Where::kReal, Nodes(1, 2));
  cluster.Create(kQueueKind, QueueJson("default", R"({"limit":{"gpu":"0"}})"));
  ASSERT_TRUE(AddLocalQueue(cluster));
  ASSERT_TRUE(cluster.Create(kStatefulSets, "demo", StatefulSetYaml(kKueueTemplate, kKueueGate)).ok());
  for (const std::string& name : Names("demo", 3)) {
    ASSERT_TRUE(cluster.Await([&] { return cluster.Pod(name) != nullptr; }));
    const ApiResponse patched = cluster.Patch(kPods.Path("default", name), JsonOf(kKueuePatch));
    ASSERT_TRUE(patched.ok()) << patched.Message();
    cluster.Patch(kPods.Path("default", name), std::string(kUngate));
    ASSERT_TRUE(cluster.Runs(name));
  }
  cluster.Call({"DELETE", kStatefulSets.resource.Path("default", "demo")});
}

TEST_F(RealWorkloadUnderKueue, AGroupThatIsNamedLateIsAGangAndIsFixedOnceUngated) {
  Testbed& cluster = Replace(Where::kReal, Nodes(1, 1));
  const auto count = [&](const char* pod, int total) {
    return cluster.Patch(kPods.Path("default", pod),
                         JsonOf(fmt::format("metadata: {{labels: {{kueue.x-k8s.io/pod-group-name: g}}, "
                                            "annotations: {{kueue.x-k8s.io/pod-group-total-count: '{}'}}}}",
                                            total)));
  };
  for (const char* name : {"a", "b"}) {
    cluster.Create(Half(name).Merge(JsonOf(fmt::format("spec: {{{}}}", kKueueGate))));
    ASSERT_TRUE(count(name, 2).ok());
  }
  cluster.Patch(kPods.Path("default", "a"), std::string(kUngate));
  EXPECT_TRUE(cluster.WaitsFor("a", "other members"));
  EXPECT_THAT(count("a", 1).Message(), HasSubstr("only Allot"));
  cluster.Patch(kPods.Path("default", "b"), std::string(kUngate));
  EXPECT_TRUE(cluster.AllRun({"a", "b"}));
}

TEST_F(RealWorkloadUnderKueue, ItsKeysAndItsQueuesNameAreNoWayRoundALimit) {
  Testbed& cluster = Replace(Where::kReal, Nodes(1, 2));
  cluster.Create(kQueueKind, QueueJson("default", R"({"limit":{"gpu":"0"}})"));
  ASSERT_TRUE(AddLocalQueue(cluster));
  ASSERT_TRUE(Started(cluster, Half("admitted").Label("kueue.x-k8s.io/queue-name", "team")));
  cluster.Create(Half("elsewhere").In("other").Label("kueue.x-k8s.io/queue-name", "team"));
  cluster.Create(Half("forged").Annotate("allot.gpu/terms", R"({"queue":"kueue","underKueue":true})"));
  cluster.Create(Half("hinted").Annotate("kueue.x-k8s.io/podset-preferred-topology", "rack"));
  cluster.Create(Half("named").Queue("kueue"));
  EXPECT_TRUE(cluster.WaitsFor("other/elsewhere", "at its limit"));
  for (const char* name : {"forged", "hinted"}) EXPECT_TRUE(cluster.WaitsFor(name, "at its limit"));
  EXPECT_TRUE(cluster.WaitsFor("named", "does not exist"));
}

TEST_F(RealWorkloadUnderKueue, KaisPriorityDoesNotKeepAdmittedWorkFromBorrowing) {
  Testbed& cluster = Replace(Where::kReal, Nodes(1, 1));
  cluster.Create(kQueueKind, QueueJson("all", R"({"quota":{"gpu":"1"}})"));
  ASSERT_TRUE(AddLocalQueue(cluster));
  EXPECT_TRUE(Started(cluster, Half("p")
                                   .Scheduler("kai-scheduler")
                                   .Label("priorityClassName", "inference")
                                   .Label("kueue.x-k8s.io/queue-name", "team")));
}

class GatedPods : public Scenario {};
ALLOT_ON_BOTH_TESTBEDS(GatedPods);

TEST_P(GatedPods, AreNoDemand) {
  Testbed& cluster = Start(Nodes(1, 2));
  for (const char* name : {"a", "b"}) cluster.Create(kQueueKind, QueueJson(name, "{}"));
  cluster.Create(
      Whole("gated").Queue("a").Priority(10).Merge(JsonOf(fmt::format("spec: {{{}}}", kKueueGate))));
  for (const char* name : {"b-0", "b-1"}) ASSERT_TRUE(Started(cluster, Whole(name).Queue("b")));
  const auto status = [&](const char* queue) { return (*cluster.Find("queues", queue))["status"]; };
  ASSERT_TRUE(cluster.Await([&] { return status("b")["used"]["gpu"].View() == "2"; }));
  EXPECT_EQ(status("b")["fairShare"]["gpu"].View(), "2");
  EXPECT_EQ(status("a")["pending"].Int(), 0);
}

}  // namespace
}  // namespace allot::test
