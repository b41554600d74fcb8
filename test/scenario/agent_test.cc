// The real agent on a simulated node, and what the leader makes of its reports.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

constexpr const char* kNode = "node-0";

class SimulatedAgent : public ScenarioBase {
 protected:
  Simulation& Watched(int gpus, const std::vector<std::string>& settings = {},
                      const char* backend = "reservation") {
    Simulation& v = Simulate(Nodes(1, gpus, backend), settings);
    v.StartAgent(kNode);
    return v;
  }
};

std::string OnNode(const Testbed& v, std::string_view key) {
  return v.Find("nodes", kNode)->Annotation(key).Str();
}

MakePod Notebook(MakePod pod) {
  return pod.Annotate("allot.gpu/idle-timeout", "20m").Annotate(kGpuUse, "500 0");
}

TEST_F(SimulatedAgent, APodAboveItsShareIsToldAndStays) {
  Simulation& v = Watched(1);
  ASSERT_TRUE(Started(v, Half("exact").Annotate(kGpuUse, "12288 50")));
  ASSERT_TRUE(Started(v, Half("greedy").Annotate(kGpuUse, "12289 50")));
  EXPECT_TRUE(v.GetsEvent("greedy", "uses 12289 MiB of GPU GPU-node-0-0, where its share is 12288 MiB"));
  EXPECT_TRUE(v.GetsEvent(kNode, "The pod with UID " + v.Pod("greedy")->meta.uid + " uses"));
  v.RunFor(5min);
  EXPECT_TRUE(v.Running("greedy"));
  EXPECT_THAT(v.Events("exact"), Not(HasSubstr("where its share")));
}

TEST_F(SimulatedAgent, WithOveruseEvictItLeavesWithinSecondsWhateverItsMarks) {
  Simulation& v = Watched(1, {"overuse=evict"});
  ASSERT_TRUE(Started(v, Half("neighbour")));
  MakePod greedy = Half("greedy").Merge(R"({"spec":{"terminationGracePeriodSeconds":600}})");
  ASSERT_TRUE(Started(v, greedy.Annotate("allot.gpu/preemptible", "false").Annotate(kLinger, "true")));
  v.Annotate("greedy", kGpuUse, "20000 50");
  ASSERT_TRUE(v.RunUntil([&] { return v.Pod("greedy")->meta.deleting; }, 7s));
  EXPECT_EQ((*v.Pod("greedy"))["metadata"]["deletionGracePeriodSeconds"].Int(), 10);
  EXPECT_TRUE(v.GetsEvent("greedy", "Evicted because it uses 20000 MiB"));
  EXPECT_TRUE(v.Running("neighbour"));
}

TEST_F(SimulatedAgent, ACapThatWorksIsNoOveruseAndOneThatDoesNotIs) {
  Simulation& v = Watched(1, {"overuse=evict", "backend=hami"}, "hami");
  ASSERT_TRUE(Started(v, Half("a").Annotate(kGpuUse, "12900 50")));
  v.RunFor(1min);
  EXPECT_TRUE(v.Running("a"));
  v.Annotate("a", kGpuUse, "14000 50");
  EXPECT_TRUE(v.Goes("a"));
}

TEST_F(SimulatedAgent, AReportThatTheAgentDoesNotRepeatEvictsNobody) {
  Simulation& v = Watched(1, {"overuse=evict"});
  ASSERT_TRUE(Started(v, Half("a")));
  v.DelayWatch("nodes", 10s);
  v.Annotate("a", kGpuUse, "20000 50");
  ASSERT_TRUE(v.Await([&] { return !OnNode(v, "allot.gpu/misuses").empty(); }));
  v.StopAgent(kNode);
  v.Annotate("a", kGpuUse, "100 50");
  ASSERT_TRUE(v.Await([&] { return !OnNode(v, "allot.gpu/question").empty(); }));
  const Version asked = v.Find("nodes", kNode)->meta.version;
  v.RunFor(10min);
  EXPECT_TRUE(v.Running("a"));
  EXPECT_EQ(v.Find("nodes", kNode)->meta.version, asked);
  v.StartAgent(kNode);
  EXPECT_TRUE(v.Await([&] { return OnNode(v, "allot.gpu/misuses").empty(); }));
}

TEST_F(SimulatedAgent, APodThatHasShrunkByTheTimeOfTheQuestionStays) {
  Simulation& v = Watched(1, {"overuse=evict"});
  ASSERT_TRUE(Started(v, Half("a")));
  v.DelayWatch("nodes", 5s);
  v.Annotate("a", kGpuUse, "20000 50");
  ASSERT_TRUE(v.Await([&] { return !OnNode(v, "allot.gpu/misuses").empty(); }));
  v.Annotate("a", kGpuUse, "100 50");
  v.RunFor(2min);
  EXPECT_NE(OnNode(v, "allot.gpu/answer"), "");
  EXPECT_TRUE(v.Running("a"));
}

TEST_F(SimulatedAgent, ABudgetShieldsAPodAndItsAgentIsAskedOnceAMinute) {
  Simulation& v = Watched(1, {"overuse=evict"});
  v.Create(kBudgetKind, R"({"metadata":{"name":"guarded","namespace":"default"},)"
                        R"("spec":{"minAvailable":1,"selector":{"matchLabels":{"app":"guarded"}}}})");
  ASSERT_TRUE(Started(v, Half("a").Label("app", "guarded").Annotate(kGpuUse, "20000 50")));
  std::set<std::string> questions;
  v.RunUntil([&] { return questions.insert(OnNode(v, "allot.gpu/question")), false; }, 5min, 100ms);
  EXPECT_TRUE(v.Running("a"));
  EXPECT_THAT(questions, SizeIs(::testing::Le(7)));
  v.Patch(kBudgetKind.Path("default", "guarded") + "/status", R"({"status":{"disruptionsAllowed":1}})");
  EXPECT_TRUE(v.Goes("a"));
}

TEST_F(SimulatedAgent, AProcessOnAGpuThatItsPodWasNotGivenIsReported) {
  Simulation& v = Watched(2, {"overuse=evict"});
  ASSERT_TRUE(Started(v, Half("share")));
  ASSERT_TRUE(Started(v, Whole("whole")));
  ASSERT_TRUE(Started(v, MakePod("none").Scheduler()));
  v.RunFor(1min);
  EXPECT_EQ(OnNode(v, "allot.gpu/misuses"), "");
  for (const auto& [pod, owner] : {std::pair("share", "whole"), {"whole", "share"}, {"none", "share"}}) {
    v.Annotate(pod, kGpuUse, "300 50 " + v.GpusOf(owner)[0]);
    EXPECT_TRUE(
        v.GetsEvent(pod, fmt::format("300 MiB on GPU {}, which it was not given", v.GpusOf(owner)[0])));
  }
  v.RunFor(1min);
  EXPECT_EQ(CountRunning(v, {"share", "whole", "none"}), 3);
}

TEST_F(SimulatedAgent, AnIdlePodIsWarnedAndLeavesAtItsTimeout) {
  Simulation& v = Watched(2);
  ASSERT_TRUE(Started(v, Notebook(Half("share"))));
  ASSERT_TRUE(Started(v, Notebook(Whole("whole"))));
  ASSERT_TRUE(Started(v, Half("no-timeout").Annotate(kGpuUse, "500 0")));
  v.RunFor(14min);
  EXPECT_THAT(v.Events("share"), Not(HasSubstr("has not used")));
  v.RunFor(5min + 50s);
  EXPECT_THAT(v.Events("share"), HasSubstr("will be evicted in 300 s unless it does"));
  EXPECT_EQ(CountRunning(v, {"share", "whole"}), 2);
  v.RunFor(30s);
  EXPECT_EQ(CountRunning(v, {"share", "whole"}), 0);
  EXPECT_TRUE(v.Running("no-timeout"));
}

TEST_F(SimulatedAgent, AnyUseAndAnyGapInMeasuringStartTheIdleTimeAnew) {
  const std::function<void(Simulation&)> interruptions[] = {
      [](Simulation& v) { v.Annotate("a", kGpuUse, "500 1"); },
      [](Simulation& v) { v.Annotate("a", kGpuUse, "600 0"); },
      [](Simulation& v) { v.sensor(kNode).blind = true; },
      [](Simulation& v) { v.agent_process(kNode).Pause(30s); }, [](Simulation& v) { v.StartAgent(kNode); }};
  for (const auto& interrupt : interruptions) {
    SCOPED_TRACE(&interrupt - interruptions);
    Simulation& v = Watched(1);
    ASSERT_TRUE(Started(v, Notebook(Half("a"))));
    v.RunFor(19min);
    interrupt(v);
    v.RunFor(6s);
    v.Annotate("a", kGpuUse, "500 0");
    v.sensor(kNode).blind = false;
    v.RunFor(19min);
    EXPECT_TRUE(v.Running("a"));
    EXPECT_TRUE(v.Goes("a"));
    EXPECT_THAT(v.Settle(), IsEmpty());
  }
}

TEST_F(SimulatedAgent, AnIdleMemberOfAGangIsToldButStays) {
  Simulation& v = Watched(1);
  v.Create(Notebook(Half("a")).Gang("job", 2));
  v.Create(Half("b").Gang("job", 2));
  ASSERT_TRUE(v.AllRun({"a", "b"}));
  v.RunFor(25min);
  EXPECT_THAT(v.Events("a"), ::testing::AllOf(HasSubstr("has not used a GPU"), Not(HasSubstr("evicted"))));
  EXPECT_EQ(CountRunning(v, {"a", "b"}), 2);
}

TEST_F(SimulatedAgent, AHardwareErrorClosesOneGpuUntilItIsWell) {
  Simulation& v = Watched(2, {"agent.quietPeriod=1m"});
  ASSERT_TRUE(Started(v, Half("a")));
  const std::string gpu = v.GpusOf("a")[0];
  v.sensor(kNode).xids[gpu] = {31};  // The program's own fault.
  v.RunFor(10s);
  EXPECT_EQ(OnNode(v, "allot.gpu/faults"), "");

  v.sensor(kNode).xids[gpu] = {48};
  v.sensor(kNode).well[gpu] = false;
  ASSERT_TRUE(v.GetsEvent("a", "had a hardware error (Xid 48)"));
  ASSERT_TRUE(Started(v, MakePod("elsewhere").Fraction("0.9")));
  v.Create(Half("b"));
  v.StartAgent(kNode);
  v.RunFor(5min);
  EXPECT_FALSE(v.Running("b"));
  EXPECT_THAT(v.Events("elsewhere"), Not(HasSubstr("hardware error")));
  v.sensor(kNode).well[gpu] = true;
  v.RunFor(55s);
  EXPECT_FALSE(v.Running("b"));
  EXPECT_TRUE(v.Runs("b"));
}

TEST_F(SimulatedAgent, WhereTheDriverCannotTellOnlyARebootOpensTheGpu) {
  Simulation& v = Watched(1, {"agent.quietPeriod=1m"});
  ASSERT_TRUE(Started(v, Whole("a")));
  v.RunFor(10s);
  v.sensor(kNode).well["GPU-node-0-0"] = std::nullopt;
  v.sensor(kNode).xids["GPU-node-0-0"] = {79};
  ASSERT_TRUE(v.GetsEvent("a", "Xid 79"));
  v.Delete("a");
  v.Create(Whole("b"));
  v.RunFor(5min);
  EXPECT_FALSE(v.Running("b"));
  v.sensor(kNode).boot = "second";
  v.StartAgent(kNode);
  EXPECT_TRUE(v.Runs("b"));
}

TEST_F(SimulatedAgent, AFaultyGpuThatThePluginWithholdsLeavesTheOthersOpenToWholePods) {
  Simulation& v = Watched(2);
  v.sensor(kNode).xids["GPU-node-0-1"] = {79};
  v.sensor(kNode).well["GPU-node-0-1"] = false;
  ASSERT_TRUE(v.GetsEvent(kNode, "Xid 79"));
  v.Create(Whole("a"));
  ASSERT_TRUE(v.WaitsFor("a", "could be handed out"));
  v.Patch(kNodes.Path("", kNode) + "/status", R"({"status":{"allocatable":{"nvidia.com/gpu":"1"}}})");
  EXPECT_TRUE(v.Runs("a"));
}

TEST_F(SimulatedAgent, AGpuThatNeedsAResetIsClosedThoughItsXidWasMissed) {
  Simulation& v = Watched(1);
  ASSERT_TRUE(Started(v, Half("a")));
  v.sensor(kNode).well["GPU-node-0-0"] = false;
  ASSERT_TRUE(v.GetsEvent("a", "was found to need a reset"));
  const Version closed = v.Find("nodes", kNode)->meta.version;
  v.Create(Half("b"));
  v.RunFor(20min);
  EXPECT_FALSE(v.Running("b"));
  EXPECT_EQ(v.Find("nodes", kNode)->meta.version, closed);
}

TEST_F(SimulatedAgent, AfterTheDriverIsRolledBackNoLabelSendsACappedPodThere) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.sensor(kNode).enforces = true;
  v.StartAgent(kNode);
  ASSERT_TRUE(v.Await([&] { return !OnNode(v, "allot.gpu/inventory").empty(); }));
  v.StopAgent(kNode);
  v.Patch(kNodes.Path("", kNode),
          R"({"metadata":{"labels":{"nvidia.com/cuda.driver-version.major":"580"}}})");
  v.RunFor(1s);
  v.Create(Half("a").Annotate("allot.gpu/enforce", "true"));
  ASSERT_TRUE(v.WaitsFor("a", "cannot enforce"));
  v.Delete("a");

  v.Patch(kNodes.Path("", kNode), R"({"metadata":{"annotations":{"allot.gpu/inventory":null}}})");
  v.sensor(kNode).enforces = false;
  v.StartAgent(kNode);
  EXPECT_TRUE(
      v.Await([&] { return v.Find("nodes", kNode)->Label("allot.gpu/enforces-memory").View() == "false"; }));
}

TEST_F(SimulatedAgent, ItWritesOnlyChangesAndLeavesAnAdministratorsLabelAlone) {
  Simulation& v = Simulate(Nodes(1, 1));
  const auto label = [&v] { return v.Find("nodes", kNode)->Label("allot.gpu/enforces-memory").Str(); };
  v.sensor(kNode).enforces = true;
  v.StartAgent(kNode);
  ASSERT_TRUE(Started(v, Half("a").Annotate("allot.gpu/enforce", "true")));
  const Version version = v.Find("nodes", kNode)->meta.version;
  for (int mib = 1000; mib < 9000; mib += 100) {
    v.Annotate("a", kGpuUse, fmt::format("{} {}", mib, mib % 300 / 10));
    v.RunFor(5s);
  }
  v.StartAgent(kNode);
  v.RunFor(1min);
  EXPECT_EQ(v.Find("nodes", kNode)->meta.version, version);

  v.Patch(kNodes.Path("", kNode), R"({"metadata":{"labels":{"allot.gpu/enforces-memory":"false"}}})");
  for (const bool enforces : {true, false, true}) {
    v.sensor(kNode).enforces = enforces;
    v.RunFor(70s);
    EXPECT_EQ(label(), "false");
  }
  v.Patch(kNodes.Path("", kNode), R"({"metadata":{"labels":{"allot.gpu/enforces-memory":null}}})");
  EXPECT_TRUE(v.Await([&] { return label() == "true"; }));
}

}  // namespace
}  // namespace allot::test
