// Nodes as platforms really set them up, and as they misbehave.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Platform : public Scenario {};
class SimulatedNode : public ScenarioBase {};
class RealNode : public ScenarioBase {};

constexpr Resource kPolicyKind{"nvidia.com/v1", "clusterpolicies"};
constexpr const char* kNoLabels =
    R"({"metadata":{"labels":{"nvidia.com/gpu.memory":null,"nvidia.com/gpu.product":null}}})";

MakePod Mib(std::string_view name, std::string_view amount) {
  return MakePod(name).Annotate("gpu-memory", amount);
}

void Taint(Testbed& v, std::string_view node, std::string_view key) {
  v.Patch(kNodes.Path("", node),
          fmt::format(R"({{"spec":{{"taints":[{{"key":"{}","value":"present","effect":"NoSchedule"}}]}}}})",
                      key));
}

TEST_P(Platform, SharesTolerateTheGpuTaintAndNoOther) {
  Testbed& v = Start(Nodes(2, 1));
  Taint(v, "node-0", "dedicated");
  Taint(v, "node-1", "nvidia.com/gpu");
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.75")));
  EXPECT_EQ(v.Pod("a")->node(), "node-1");
  v.Create(MakePod("b").Fraction("0.75"));
  EXPECT_TRUE(v.WaitsFor("b", "GPU"));
}

TEST_P(Platform, OneCardOfferedAsFourIsOneGpu) {
  Testbed& v = Start(Nodes(1, 1));
  v.SetAllocatable("node-0", "nvidia.com/gpu", "4");
  const std::vector<std::string> names = Names("pod", 3);
  for (const std::string& name : names) v.Create(MakePod(name).Fraction("0.75"));
  const auto running = [&] {
    return std::ranges::count_if(names, [&](auto& name) { return v.Running(name); });
  };
  EXPECT_TRUE(v.GetsEvent("node-0", "is offered as several nvidia.com/gpu"));
  EXPECT_TRUE(v.Await([&] { return running() == 1; }));
  for (const std::string& name : names) {
    if (!v.Running(name)) v.Delete(name);
  }
}

TEST_P(Platform, NoShareJoinsAGpuThatIsNoLongerOffered) {
  Testbed& v = Start(Nodes(1, 1));
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.3")));
  v.SetAllocatable("node-0", "nvidia.com/gpu", "0");
  v.CrashOperator();  // So that it has seen that.
  v.Create(MakePod("b").Fraction("0.3"));
  ASSERT_TRUE(v.WaitsFor("b", "offers no healthy GPU"));
  v.SetAllocatable("node-0", "nvidia.com/gpu", "1");
  EXPECT_TRUE(v.Runs("b"));
}

TEST_P(Platform, SizeAndModelAreLearnedWhereNoLabelSays) {
  Testbed& v = Start(Nodes(1, 2));
  v.Patch(kNodes.Path("", "node-0"), kNoLabels);
  v.CrashOperator();
  ASSERT_TRUE(Started(v, Mib("a", "6Gi")));
  EXPECT_EQ(v.Env("a", "GPU_PORTION"), "0.25");
  EXPECT_EQ(v.Find("nodes", "node-0")->Annotation("allot.gpu/gpu-memory").View(), "24576");
}

TEST_P(Platform, HamisMonitorFindsThePodByItsLabel) {
  Testbed& v = Start(Nodes(1, 1, "hami"));
  ASSERT_TRUE(Started(v, Half("a").Annotate("allot.gpu/backend", "hami")));
  EXPECT_EQ(v.Pod("a")->Label("hami.io/vgpu-node").View(), "node-0");
}

ALLOT_ON_BOTH_TESTBEDS(Platform);

TEST_F(SimulatedNode, InjectionFollowsTheClusterPolicy) {
  for (const auto& [injection, cdi] :
       {std::pair("cdi", R"({"enabled":true})"), {"nri", R"({"enabled":true,"nriPluginEnabled":true})"}}) {
    Simulation& v = Simulate(Nodes(1, 1));
    v.Patch(kNodes.Path("", "node-0"), AnnotationPatch(kInjection, injection));
    v.Create(kPolicyKind,
             fmt::format(R"({{"metadata":{{"name":"cluster-policy"}},"spec":{{"cdi":{}}}}})", cdi));
    v.RunFor(1s);
    ASSERT_TRUE(Started(v, Half("a").Container("helper"))) << injection;
    EXPECT_THAT(v.GpusOf("a"), ElementsAre("GPU-node-0-0"));
    EXPECT_THAT(v.GpusOf("a", "helper"), IsEmpty());
    EXPECT_THAT(v.Settle(), IsEmpty());
  }
}

TEST_F(SimulatedNode, HeadroomIsKeptBack) {
  Simulation& v = Simulate(Nodes(1, 1), {"reservation.headroom=512Mi"});
  ASSERT_TRUE(Started(v, Mib("a", "12288")));
  v.Create(Mib("too-much", "11777"));
  EXPECT_TRUE(v.WaitsFor("too-much", "GPU memory"));
  EXPECT_TRUE(Started(v, Mib("the-rest", "11776")));
}

TEST_F(SimulatedNode, AGpuThatIsSmallerThanItsLabelSendsThePodElsewhere) {
  Simulation& v = Simulate({{.name = "mixed", .gpu_mib = 8192}, {.name = "large", .gpus = 4}});
  v.Patch(kNodes.Path("", "mixed"), R"({"metadata":{"labels":{"nvidia.com/gpu.memory":"24576"}}})");
  v.RunFor(1s);
  ASSERT_TRUE(Started(v, Mib("a", "16Gi").Annotate("allot.gpu/policy", "binpack")));
  EXPECT_THAT(v.Events("a"), HasSubstr("no room on node mixed"));
  EXPECT_EQ(v.Pod("a")->node(), "large");
}

TEST_F(SimulatedNode, ALabelThatAbbreviatesTheModelRemainsItsName) {
  Simulation& v = Simulate({{.name = "node-0", .gpus = 2, .model = "NVIDIA-A100-SXM4-40GB"}});
  v.Patch(kNodes.Path("", "node-0"), R"({"metadata":{"labels":{"nvidia.com/gpu.product":"A100"}}})");
  v.Create(kQueueKind, QueueJson("team", R"({"limit":{"gpu/a100":"1"}})"));
  v.RunFor(1s);
  ASSERT_TRUE(
      Started(v, MakePod("a").Fraction("0.6").Queue("team").Annotate("nvidia.com/use-gputype", "=A100")));
  v.Create(MakePod("b").Fraction("0.6").Queue("team"));
  EXPECT_TRUE(v.WaitsFor("b", "limit"));
}

TEST_F(SimulatedNode, AReservationRunsFromAnImageWhoseUserIsRoot) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  EXPECT_EQ((*v.Reservations().at(0))["spec"]["securityContext"]["runAsUser"].Int(), 10000);
}

TEST_F(SimulatedNode, AReservationsUserCanBeLeftToThePlatform) {
  Simulation& v = Simulate(Nodes(1, 1), {"reservation.user=0"});
  ASSERT_TRUE(Started(v, Half("a")));
  EXPECT_FALSE((*v.Reservations().at(0))["spec"]["securityContext"]["runAsUser"]);
}

TEST_F(SimulatedNode, AReservationsMemoryIsGuaranteedAndCounted) {
  Simulation& v = Simulate({{.name = "node-0", .gpus = 2, .memory_mib = 1024}});
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.6").Limit("memory", "800Mi")));
  const JsonView resources = (*v.Reservations().at(0))["spec"]["containers"].First()["resources"];
  EXPECT_EQ(resources["requests"]["memory"].View(), "128Mi");
  EXPECT_EQ(resources["limits"]["memory"].View(), "128Mi");
  v.Create(MakePod("needs-another-gpu").Fraction("0.6"));
  EXPECT_TRUE(v.WaitsFor("needs-another-gpu", "Insufficient memory"));
  EXPECT_TRUE(Started(v, MakePod("joins").Fraction("0.4").Limit("memory", "96Mi")));
}

TEST_F(SimulatedNode, NobodyIsEvictedForAPodThatCannotFitBesideTheReservation) {
  Simulation& v = Simulate({{.name = "node-0", .memory_mib = 1000}});
  ASSERT_TRUE(Started(v, MakePod("low").Fraction("0.8").Limit("memory", "100Mi")));
  v.Create(MakePod("high").Fraction("0.8").Limit("memory", "950Mi").Priority(100));
  v.RunFor(1min);
  EXPECT_TRUE(v.Running("low"));
}

TEST_F(SimulatedNode, ANodeIsSurveyedThoughAnOlderReservationSaysNoSize) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, MakePod("old").Fraction("0.9")));
  v.Patch(kPods.Path(kReservationNamespace, v.Reservations().at(0)->meta.name),
          R"({"metadata":{"annotations":{"allot.gpu/gpu-memory":null,"allot.gpu/gpu-model":null}}})");
  v.Patch(kNodes.Path("", "node-0"), kNoLabels);
  v.RunFor(1s);
  EXPECT_TRUE(Started(v, Mib("a", "6Gi")));
}

TEST_F(SimulatedNode, NoPodGoesWhereAnOfferedOrWithdrawnResourceIsShort) {
  const struct {
    std::string backend, resource, left;
  } cases[] = {{"hami", "nvidia.com/gpu", "1"},
               {"volcano", "volcano.sh/vgpu-number", "1"},
               {"volcano", "volcano.sh/vgpu-memory", "1500"},
               {"volcano", "volcano.sh/vgpu-cores", "0"}};
  for (const auto& c : cases) {
    Simulation& v = Simulate(Nodes(1, 1, c.backend), {"backend=" + c.backend});
    const auto pod = [](const char* name) {
      return MakePod(name).Limit("nvidia.com/gpumem", "1000").Limit("nvidia.com/gpucores", "10");
    };
    ASSERT_TRUE(Started(v, pod("a")));
    v.SetAllocatable("node-0", c.resource, c.left);
    v.RunFor(1s);
    v.Create(pod("b"));
    EXPECT_TRUE(v.WaitsFor("b", "Insufficient")) << c.resource << v.WhyPending("b");
    EXPECT_THAT(v.Settle(), IsEmpty());
  }
}

TEST_F(SimulatedNode, AfterARejectionTheNodeIsLeftOutForAWhile) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.SetFault("node-0", "stall");
  v.Create(MakePod("first").WholeGpus(1));
  ASSERT_TRUE(v.Await([&] { return !v.Pod("first")->node().empty(); }));
  v.Patch(kPods.Path("default", "first") + "/status",
          R"({"status":{"phase":"Failed","reason":"OutOfmemory"}})");
  v.SetFault("node-0", "");
  v.RunFor(100ms);
  v.Create(MakePod("second").WholeGpus(1));
  EXPECT_TRUE(v.WaitsFor("second", "the kubelet rejected a pod"));
  EXPECT_TRUE(v.Runs("second"));
}

TEST_F(RealNode, APodAtItsQueuesLimitBuysNoNode) {
  RealTestbed& v = Share(Nodes(1, 1));
  v.Create(kQueueKind, QueueJson("team", R"({"limit":{"gpu":"1"}})"));
  v.Create(kQueueKind, QueueJson("open", "{}"));
  ASSERT_TRUE(Started(v, MakePod("a").WholeGpus(1).Queue("team")));
  v.Create(MakePod("at-the-limit").WholeGpus(1).Queue("team"));
  v.Create(MakePod("short-of-room").WholeGpus(1).Queue("open"));
  ASSERT_TRUE(v.WaitsFor("at-the-limit", "queue is at its limit"));
  ASSERT_TRUE(v.WaitsFor("short-of-room", "Insufficient"));
  const auto reason = [&v](const char* pod) {
    return (*v.Pod(pod))["status"]["conditions"].First()["reason"].Str();
  };
  EXPECT_EQ(reason("at-the-limit"), "SchedulerError");
  EXPECT_EQ(reason("short-of-room"), "Unschedulable");
}

TEST_F(RealNode, APodWithItsOwnTolerationsCanBeAppliedAgain) {
  RealTestbed& v = Share(Nodes(1, 1));
  MakePod pod =
      Half("a").Scheduler().Merge(R"({"spec":{"tolerations":[{"key":"own","operator":"Exists"}]}})");
  ASSERT_TRUE(v.cluster().Kubectl({"apply", "-f-"}, pod.Json()).ok());
  const Output again = v.cluster().Kubectl({"apply", "-f-"}, pod.Label("changed", "yes").Json());
  EXPECT_TRUE(again.ok()) << again.err;
  EXPECT_THAT(v.cluster().Kubectl({"get", "pod/a", "-o=jsonpath={.spec.tolerations}"}).out,
              HasSubstr("nvidia.com/gpu"));
}

}  // namespace
}  // namespace allot::test
