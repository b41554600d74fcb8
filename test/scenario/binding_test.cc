#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Binding = Scenario;
using SimulatedBinding = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Binding);

class BindingCost : public ScenarioBase {};

TEST_F(BindingCost, ALatePodWatchAddsNoWriteToABoundPod) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("first")));
  const auto patches = std::make_shared<int>();
  v.network().weather.fate = [patches](const ApiRequest& request) {
    if (request.method == "PATCH" && request.path.ends_with("/pods/second")) ++*patches;
    return Fate::kServed;
  };
  v.DelayWatch("pods", 3s);
  ASSERT_TRUE(Started(v, Half("second")));
  v.RunFor(10s);
  EXPECT_EQ(*patches, 1);
}

TEST_P(Binding, TwoHalvesShareAGpuAndAThirdWaitsForRoom) {
  Testbed& v = Start(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  ASSERT_TRUE(Started(v, MakePod("b").Annotate("gpu-memory", "12Gi")));
  EXPECT_THAT(v.GpusOf("a"), ElementsAre("GPU-node-0-0"));
  EXPECT_EQ(v.GpusOf("b"), v.GpusOf("a"));
  EXPECT_EQ(v.Env("b", "GPU_PORTION"), "0.5");

  v.Create(MakePod("c").Fraction("0.004"));
  ASSERT_TRUE(v.WaitsFor("c", "not enough free GPU memory"));
  v.Delete("a");
  ASSERT_TRUE(v.Runs("c"));
  EXPECT_EQ(v.Env("c", "GPU_PORTION"), "0.004");
  EXPECT_EQ((*v.Request("c"))["spec"]["receivedGPU"]["portion"].View(), "0.004");
}

TEST_P(Binding, SeveralGpusWholeGpusAndPodsWithNone) {
  Testbed& v = Start(Nodes(1, 3));
  ASSERT_TRUE(Started(v, Half("pair")
                             .Annotate("gpu-fraction-num-devices", "2")
                             .Container("second")
                             .Annotate("gpu-fraction-container-name", "second")));
  ASSERT_TRUE(Started(v, MakePod("whole").WholeGpus(1)));
  ASSERT_TRUE(Started(v, MakePod("plain").Scheduler().Cpu("64")));
  EXPECT_THAT(v.GpusOf("pair", "second"), SizeIs(2));
  EXPECT_THAT(v.GpusOf("pair"), IsEmpty());

  v.Create(MakePod("another-whole").WholeGpus(1));
  v.Create(MakePod("one-cpu").Scheduler().Cpu("1m"));
  ASSERT_TRUE(v.WaitsFor("another-whole", "Insufficient nvidia.com/gpu"));
  ASSERT_TRUE(v.WaitsFor("one-cpu", "Insufficient cpu"));
  v.Delete("pair");
  EXPECT_TRUE(v.Runs("another-whole"));
}

TEST_P(Binding, PodsThatNameEachOtherGoOnOneGpu) {
  Testbed& v = Start(Nodes(2, 2));
  ASSERT_TRUE(Started(v, MakePod("first").Fraction("0.3").Annotate("allot.gpu/share-with", "duo")));
  ASSERT_TRUE(Started(v, MakePod("stranger").Fraction("0.6")));
  ASSERT_TRUE(Started(v, MakePod("second").Fraction("0.6").Annotate("allot.gpu/share-with", "duo")));
  ASSERT_TRUE(
      Started(v, MakePod("abroad").In("other").Fraction("0.1").Annotate("allot.gpu/share-with", "duo")));
  EXPECT_EQ(v.GpusOf("second"), v.GpusOf("first"));
  EXPECT_NE(v.GpusOf("other/abroad"), v.GpusOf("first"));
}

TEST_P(Binding, ThirtyTwoReservationsSurviveALatePodWatch) {
  Testbed& v = Start(Nodes(4, 8));
  v.DelayWatch("pods", 3s);
  const std::vector<std::string> pods = Names("pod", 32);
  for (int i = 0; i < 32; ++i)
    v.BindByHand(Half(pods[i]), fmt::format("node-{}", i / 8), {fmt::format("group-{}", i)});
  ASSERT_TRUE(v.AllRun(pods));
  ASSERT_THAT(v.Settle(), IsEmpty());
  EXPECT_THAT(v.Reservations(), SizeIs(32));
}

TEST_P(Binding, TwoPodsForOneNewGroupGetOneReservation) {
  Testbed& v = Start(Nodes(1, 2));
  v.SetFault("node-0", "stall");
  for (const char* pod : {"a", "b"}) v.BindByHand(Half(pod), "node-0", {"g1"});
  v.SetFault("node-0", "");
  ASSERT_TRUE(v.AllRun({"a", "b"}));
  EXPECT_THAT(v.Reservations(), SizeIs(1));
  EXPECT_EQ(v.Request("a")->Label("runai-gpu-group/g1").View(), "g1");
}

TEST_P(Binding, ANewPodMeetsTheEndOfAGroup) {
  Testbed& v = Start(Nodes(1, 2));
  for (int round = 0; round < 6; ++round) {
    const std::string pod = fmt::format("pod-{}", round);
    if (round > 0) v.Delete(fmt::format("pod-{}", round - 1), /*force=*/round % 2 == 0);
    // Small, since those that are still terminating keep their room.
    v.BindByHand(MakePod(pod).Fraction("0.1"), "node-0", {"g1"});
    ASSERT_TRUE(v.Runs(pod));
    ASSERT_THAT(v.Reservations(), SizeIs(1));
    EXPECT_THAT(v.GpusOf(pod),
                ElementsAre(v.Reservations()[0]->Annotation("run.ai/reserve_for_gpu_index").Str()));
  }
}

TEST_P(Binding, ALostReplyToTheBindingRollsNothingBack) {
  Testbed& v = Start(Nodes(1, 1));
  v.DelayWatch("pods", 1s);
  v.LoseReplies("POST", "/binding", 1);
  v.BindByHand(Half("a"), "node-0", {"g1"});
  EXPECT_EQ(v.Outcome("a"), "Succeeded");
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_EQ(v.Pod("a")->Label("runai-gpu-group").View(), "g1");
  EXPECT_THAT(v.Events("a"), IsEmpty());
}

TEST_P(Binding, AFailedBindLeavesNoLabelAndNoReservation) {
  Testbed& v = Start(Nodes(1, 1));
  v.Forbid("POST", "/binding", 1);
  v.BindByHand(Half("a"), "node-0", {"g1"});
  EXPECT_THAT(v.Outcome("a"), StartsWith("Failed: binding the pod"));
  EXPECT_TRUE(v.Await([&] { return v.Reservations().empty() && !v.Pod("a")->Label("runai-gpu-group"); }));
  EXPECT_TRUE(v.GetsEvent("a", "binding the pod"));
}

TEST_P(Binding, ARejectedReservationMeansPlanningElsewhere) {
  Testbed& v = Start({{"node-0", 1}, {"node-1", 4}});
  v.SetFault("node-0", "reject");
  v.CrashOperator();  // So that it has seen both nodes, of which binpack takes the smaller.
  ASSERT_TRUE(Started(v, Half("a").Annotate("allot.gpu/policy", "binpack")));
  EXPECT_TRUE(v.GetsEvent("a", "the device plugin has no healthy GPU"));
  EXPECT_EQ(v.Pod("a")->node(), "node-1");
}

TEST_P(Binding, AReservationThatNeverReportsHoldsUpNoOtherBind) {
  Testbed& v = Start(Nodes(1, 2));
  v.BindByHand(Half("early"), "node-0", {"open"});
  ASSERT_TRUE(v.Runs("early"));
  v.SetFault("node-0", "mute");
  v.BindByHand(Half("stuck"), "node-0", {"mute"});
  ASSERT_TRUE(v.Await([&] { return v.Reservations().size() == 2; }));
  v.BindByHand(Half("late"), "node-0", {"open"});
  ASSERT_TRUE(v.Runs("late"));
  EXPECT_THAT(v.Outcome("stuck"), HasSubstr("reported no GPU within 6 s"));
  EXPECT_LT(v.Request("late")->meta.version, v.Request("stuck")->meta.version);
}

TEST_P(Binding, BadRequestsFailWithTheirReasonAndChangeNothing) {
  Testbed& v = Start(Nodes(2, 1));
  v.BindByHand(MakePod("resident").Fraction("0.6"), "node-0", {"g1"});
  ASSERT_TRUE(v.Runs("resident"));
  const struct {
    std::string name, node;
    std::vector<std::string> groups;
    std::string spec, reason;
  } cases[] = {
      {"overfills", "node-0", {"g1"}, "{}", "g1 has 9830 MiB free and the pod needs 12288"},
      {"understates",
       "node-0",
       {"g1"},
       R"({"receivedGPU":{"portion":"0.01"}})",
       "not enough free GPU memory"},
      {"no-gpu-left", "node-0", {"g2"}, "{}", "Insufficient nvidia.com/gpu"},
      {"no-node", "node-9", {"g2"}, "{}", "node \"node-9\" does not exist"},
      {"elsewhere", "node-1", {"g1"}, "{}", "the GPU group is on another node"},
      {"no-groups",
       "node-1",
       {},
       R"({"receivedResourceType":"Fraction"})",
       "asks for 1 GPUs and the request names 0"},
      {"regular", "node-1", {}, "{}", "receivedResourceType is \"Regular\""},
      {"odd-group", "node-1", {"a b/../c"}, "{}", "is not a valid label name"},
      {"no-pod", "node-1", {"g2"}, R"({"podName":"nobody"})", "pod \"default/nobody\" does not exist"},
  };
  for (const auto& c : cases) {
    v.BindByHand(Half(c.name), c.node, c.groups, c.spec);
    EXPECT_THAT(v.Outcome(c.name), ::testing::AllOf(StartsWith("Failed: "), HasSubstr(c.reason))) << c.name;
    EXPECT_EQ(v.Pod(c.name)->node(), "") << c.name;
    EXPECT_FALSE(v.Pod(c.name)->Annotation("allot.gpu/attempt")) << c.name;
  }
  EXPECT_THAT(v.Reservations(), SizeIs(1));
}

TEST_P(Binding, UsersLabelsCountForNothing) {
  Testbed& v = Start(Nodes(1, 1));
  v.BindByHand(Half("a"), "node-0", {"g1"});
  ASSERT_TRUE(v.Runs("a"));
  ASSERT_TRUE(Started(v, MakePod("impostor")
                             .OnNode("node-0")
                             .Label("runai-gpu-group", "g1")
                             .Label("app", "kai-resource-reservation")));
  ASSERT_TRUE(Started(v, Half("b").Label("runai-gpu-group", "mine").Label("runai-gpu-group/more", "more")));
  EXPECT_EQ(v.Pod("b")->Label("runai-gpu-group").View(), "g1");
  v.Delete("a");
  v.Delete("b");
  EXPECT_TRUE(v.Await([&] { return v.Reservations().empty(); }));
  EXPECT_TRUE(v.Running("impostor"));
}

// As a deposed leader, or KAI's binder, may leave it.
class GroupOnTwoNodes : public ScenarioBase {
 protected:
  static MakePod Resident() {
    return Half("resident")
        .OnNode("node-0")
        .Label("runai-gpu-group", "g1")
        .Annotate("allot.gpu/devices", "GPU-node-0-0")
        .MergeContainer(R"({"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"GPU-node-0-0"}]})");
  }
};

TEST_F(GroupOnTwoNodes, NoPodJoinsTheIdleOne) {
  Simulation& v = Simulate(Nodes(2, 1));
  v.BindByHand(Half("first"), "node-1", {"g1"});
  ASSERT_TRUE(v.Runs("first"));
  v.Forbid("DELETE", "/pods", 1000);
  v.Delete("first");
  ASSERT_TRUE(v.Goes("first"));
  v.Create(Resident());
  v.RunFor(1s);
  v.BindByHand(Half("second"), "node-1", {"g1"});
  EXPECT_THAT(v.Outcome("second"), HasSubstr("the GPU group is on another node"));
  v.Delete("resident");
}

TEST_F(GroupOnTwoNodes, ABindThatIsUnderWayFailsAfterOneReservation) {
  Simulation& v = Simulate(Nodes(2, 1));
  v.SetFault("node-1", "stall");
  v.BindByHand(Half("late"), "node-1", {"g1"});
  ASSERT_TRUE(v.Await([&v] { return !v.Reservations().empty(); }));
  const std::string first = v.Reservations().front()->meta.uid;
  v.api.AddObserver([first](std::string_view kind, const ObjectPtr&, const ObjectPtr& after) {
    if (kind == "pods" && after && after->node() == "node-1") EXPECT_EQ(after->meta.uid, first);
  });
  v.Create(Resident());
  v.SetFault("node-1", "");
  EXPECT_EQ(v.Outcome("late"), "Failed: GPU group g1 is on another node");
  v.Delete("resident");
}

TEST_P(Binding, APodDeletedWhileTheWatchIsDownFreesItsGpu) {
  Testbed& v = Start(Nodes(1, 1));
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.9")));
  v.DelayWatch("pods", 20min);
  v.Delete("a");
  ASSERT_TRUE(v.Goes("a"));
  v.Create(MakePod("b").Fraction("0.9"));
  ASSERT_TRUE(v.WaitsFor("b", "not enough free GPU memory"));
  v.DropWatches();
  v.DelayWatch("pods", 0s);
  EXPECT_TRUE(v.Runs("b"));
}

TEST_P(Binding, ATerminatingPodCountsAlsoWhenFirstSeen) {
  Testbed& v = Start(Nodes(1, 1));
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.9").Annotate(kLinger, "true")));
  v.Delete("a");
  v.CrashOperator();
  v.Create(MakePod("b").Fraction("0.9"));
  ASSERT_TRUE(v.WaitsFor("b", "not enough free GPU memory"));
  v.Annotate("a", kLinger, "");
  EXPECT_TRUE(v.Runs("b"));
}

TEST_P(Binding, ANodeThatLosesGpusIsFullAndFlagged) {
  Testbed& v = Start(Nodes(1, 8));
  ASSERT_TRUE(Started(v, MakePod("all").WholeGpus(8)));
  v.Patch(kNodes.Path("", "node-0") + "/status", R"({"status":{"allocatable":{"nvidia.com/gpu":"6"}}})");
  EXPECT_TRUE(v.GetsEvent("node-0", "8 GPUs are taken and 6 are allocatable"));
  v.Create(Half("a"));
  EXPECT_TRUE(v.WaitsFor("a", "not enough free GPU memory"));
}

TEST_P(Binding, ACordonedGpuTakesNoNewPods) {
  Testbed& v = Start(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("a")));
  v.Patch(kNodes.Path("", "node-0"), AnnotationPatch("allot.gpu/cordon", v.GpusOf("a")[0]));
  v.CrashOperator();  // So that the cordon has certainly been seen.
  ASSERT_TRUE(Started(v, Half("b")));
  EXPECT_NE(v.GpusOf("b"), v.GpusOf("a"));

  // Its reservation stays when its last pod has gone, so that the kubelet cannot hand it out either.
  v.Delete("a");
  ASSERT_TRUE(v.Goes("a"));
  v.Create(MakePod("whole").WholeGpus(1));
  ASSERT_TRUE(v.WaitsFor("whole", "Insufficient nvidia.com/gpu"));
  v.Patch(kNodes.Path("", "node-0"), AnnotationPatch("allot.gpu/cordon", ""));
  EXPECT_TRUE(v.Runs("whole"));
}

TEST_F(SimulatedBinding, ABlockerKeepsNoDrainingMark) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  v.Patch(kNodes.Path("", "node-0"), AnnotationPatch("allot.gpu/cordon", v.GpusOf("a")[0]));
  v.RunFor(1s);
  v.Delete("a");
  ASSERT_TRUE(v.Goes("a"));
  v.Annotate(v.Reservations().at(0)->meta.Key(), "allot.gpu/draining", "of an abandoned cleanup");
  EXPECT_TRUE(v.Await([&] { return !v.Reservations().at(0)->Annotation("allot.gpu/draining"); }));
}

// The request that stays open cannot be concluded, because its status cannot be written.
TEST_F(SimulatedBinding, OnlyAnOpenRequestKeepsAnEmptyGroup) {
  const struct {
    std::string group, phase;
    bool kept;
  } cases[] = {{"g1", "", true}, {"g1", "Succeeded", false}, {"g1", "Failed", false}, {"g2", "", false}};
  for (const auto& c : cases) {
    Simulation& v = Simulate(Nodes(1, 1));
    v.BindByHand(Half("a"), "node-0", {"g1"});
    ASSERT_TRUE(v.Runs("a"));
    v.Forbid("PATCH", "/ghost/status", 1000);
    v.DelayWatch("bindrequests", 20s);  // Cleanup has to find it by its label.
    v.Create(kRequestKind, BindRequestFor("ghost", "", "node-0", {c.group}));
    v.Patch(kRequestKind.Path("default", "ghost") + "/status",
            fmt::format(R"({{"status":{{"phase":"{}"}}}})", c.phase));
    v.Delete("a");
    v.RunFor(1min);
    EXPECT_THAT(v.Reservations(), SizeIs(c.kept ? 1 : 0)) << c.group << " " << c.phase;
    EXPECT_THAT(v.Settle(), IsEmpty());
  }
}

TEST_F(SimulatedBinding, ASilentSuccessorOfALostReservationIsDeleted) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.BindByHand(Half("a"), "node-0", {"g1"});
  ASSERT_TRUE(v.Runs("a"));
  const std::string first = v.Reservations().at(0)->meta.Key();
  v.SetFault("node-0", "mute");
  v.RunFor(1s);
  MakePod successor =
      MakePod("successor").In(kReservationNamespace).OnNode("node-0").Limit("nvidia.com/gpu", "1");
  ASSERT_TRUE(Started(v, successor.Label("runai-gpu-group", "g1").Annotate("allot.gpu/closed", "true")));
  v.Delete(first, /*force=*/true);
  EXPECT_TRUE(v.Goes(KeyOf(kReservationNamespace, "successor")));
  EXPECT_TRUE(v.Running("a"));
}

TEST_F(SimulatedBinding, SucceededIsSeenLongBeforeThePodsLabel) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.DelayWatch("pods", 30s);
  v.BindByHand(MakePod("a").Fraction("0.9"), "node-0", {"g1"});
  ASSERT_EQ(v.Outcome("a"), "Succeeded");
  const std::string reservation = v.Reservations().at(0)->meta.uid;
  v.BindByHand(MakePod("b").Fraction("0.9"), "node-0", {"g1"});
  EXPECT_THAT(v.Outcome("b"), StartsWith("Failed: no room"));
  v.RunFor(1min);
  EXPECT_EQ(v.Reservations().at(0)->meta.uid, reservation);
}

TEST_F(SimulatedBinding, ARelistShowsWhatACompactedWatchMissed) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.9")));
  v.DelayWatch("pods", 20s);
  v.Delete("a");
  ASSERT_TRUE(v.Goes("a"));
  v.api.Compact();
  v.DelayWatch("pods", 0s);
  v.DropWatches();
  EXPECT_TRUE(v.RunUntil([&] { return v.Reservations().empty(); }, 10s));
}

TEST_F(SimulatedBinding, AStandbyThatLeadsJustAfterABindDoesNotGiveThatGpuAgain) {
  Simulation& v = Simulate(Nodes(1, 1), {}, 2);
  const int first = v.Leader();
  v.network(1 - first).weather.watch_delay = {{"pods", 30s}, {"bindrequests", 30s}};
  v.Create(MakePod("a").Fraction("0.9"));
  ASSERT_TRUE(v.Await([&] { return !v.Pod("a")->node().empty(); }));
  v.StopCleanly(first);
  v.Create(MakePod("b").Fraction("0.9"));
  ASSERT_TRUE(v.RunUntil([&] { return v.Leader() == 1 - first; }, 2s));
  EXPECT_TRUE(v.WaitsFor("b", "not enough free GPU memory"));
}

TEST_F(SimulatedBinding, AKilledLeaderIsReplacedWithinTheLeaseAndTwoSeconds) {
  Simulation& v = Simulate(Nodes(1, 1), {}, 2);
  v.RunFor(10s);
  const int first = v.Leader();
  v.Crash(first, 1min);
  EXPECT_TRUE(v.RunUntil([&] { return v.Leader() == 1 - first; }, Settings().lease.duration + 2s));
}

}  // namespace
}  // namespace allot::test
