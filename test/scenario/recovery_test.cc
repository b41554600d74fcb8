// P10: reservations that are lost under running pods.
#include <set>

#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Recovery : public Scenario {};
class SimulatedRecovery : public ScenarioBase {};
class RealRecovery : public ScenarioBase {};

// The pod's group has an open reservation, other than `former`, on the pod's GPU; and there are no others.
bool Replaced(Testbed& v, const std::string& pod, const std::string& former) {
  return v.Await([&] {
    const std::vector<ObjectPtr> all = v.Reservations();
    return all.size() == 1 && all[0]->meta.uid != former && !all[0]->Annotation("allot.gpu/closed") &&
           all[0]->Label("runai-gpu-group").View() == v.Pod(pod)->Label("runai-gpu-group").View() &&
           all[0]->Annotation("run.ai/reserve_for_gpu_index").View() == v.GpusOf(pod).at(0);
  });
}

// As the default scheduler would send it, the moment that the reservation is gone.
void LoseToAnIntruder(Testbed& v) {
  v.SetFault("node-0", "reject");
  v.Delete(v.Reservations().at(0)->meta.Key(), /*force=*/true);
  ASSERT_TRUE(Started(v, MakePod("intruder").OnNode("node-0").Limit("nvidia.com/gpu", "1")));
  v.SetFault("node-0", "");
}

TEST_P(Recovery, AfterARebootTheSameGpuIsHeldAndShared) {
  Testbed& v = Start(Nodes(1, 4));
  ASSERT_TRUE(Started(v, Half("a")));
  const std::string former = v.Reservations().at(0)->meta.uid;
  v.Reboot("node-0");
  ASSERT_TRUE(Replaced(v, "a", former));
  EXPECT_TRUE(v.GetsEvent("a", "holds GPU " + v.GpusOf("a")[0] + " again"));

  ASSERT_TRUE(Started(v, MakePod("whole").WholeGpus(3)));
  ASSERT_TRUE(Started(v, Half("b")));
  EXPECT_EQ(v.GpusOf("b"), v.GpusOf("a"));
  EXPECT_THAT(v.GpusOf("whole"), Not(::testing::Contains(v.GpusOf("a")[0])));
}

TEST_P(Recovery, ADeletedReservationIsReplacedAndKillsNobody) {
  Testbed& v = Start(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("a")));
  const ObjectPtr former = v.Reservations().at(0);
  v.SetFault("node-0", "reject");
  v.Delete(former->meta.Key());
  ASSERT_TRUE(v.GetsEvent("a", "has lost its reservation"));
  v.Create(MakePod("whole").WholeGpus(1));
  ASSERT_TRUE(v.Await([&] { return !v.WhyPending("whole").empty(); }));

  v.SetFault("node-0", "");
  EXPECT_TRUE(Replaced(v, "a", former->meta.uid));
  ASSERT_TRUE(v.AllRun({"a", "whole"}));
  EXPECT_NE(v.GpusOf("whole"), v.GpusOf("a"));
}

ALLOT_ON_BOTH_TESTBEDS(Recovery);

TEST_F(RealRecovery, TheDefaultSchedulersPodWaitsUntilTheShareEnds) {
  RealTestbed& v = Launch({.nodes = 1, .gpus = 1, .default_scheduler = true});
  ASSERT_TRUE(Started(v, Half("a")));
  const ObjectPtr former = v.Reservations().at(0);
  v.Patch(kPods.Path(former->meta.ns, former->meta.name) + "/status",
          R"({"status":{"phase":"Failed","reason":"UnexpectedAdmissionError"}})");
  ASSERT_TRUE(Replaced(v, "a", former->meta.uid));
  v.Create(MakePod("whole").Limit("nvidia.com/gpu", "1"));
  ASSERT_TRUE(v.WaitsFor("whole", "Insufficient nvidia.com/gpu"));
  v.Delete("a");
  EXPECT_TRUE(v.Runs("whole"));
}

TEST_F(SimulatedRecovery, EachGroupOfAPodWithSeveralGpusIsMadeWhole) {
  Simulation& v = Simulate(Nodes(1, 4));
  ASSERT_TRUE(Started(v, Half("pair").Annotate("gpu-fraction-num-devices", "2")));
  ASSERT_TRUE(Started(v, Half("single")));
  v.Reboot("node-0");
  v.RunFor(30s);
  ASSERT_THAT(v.Reservations(), SizeIs(2));
  ASSERT_TRUE(Started(v, MakePod("whole").WholeGpus(2)));
  ASSERT_TRUE(Started(v, Half("last")));
  EXPECT_THAT(v.GpusOf("pair"), ::testing::UnorderedElementsAre(v.GpusOf("single")[0], v.GpusOf("last")[0]));
}

// One reservation may fail while the other still reads Running, and a probe may land on the other's GPU.
TEST_F(SimulatedRecovery, TwoGroupsOfOnePodAreNeverOpenOnOneGpu) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("pair").Annotate("gpu-fraction-num-devices", "2")));
  for (int reboots = 0; reboots < 20; ++reboots) {
    std::set<std::string> former;
    for (const ObjectPtr& reservation : v.Reservations()) former.insert(reservation->meta.uid);
    v.Reboot("node-0");
    std::vector<std::string> held;
    ASSERT_TRUE(v.Await([&] {
      held.clear();
      int replaced = 0;
      for (const ObjectPtr& reservation : v.Reservations()) {
        if (reservation->Annotation("allot.gpu/closed") || reservation->finished()) continue;
        held.push_back(reservation->Annotation("run.ai/reserve_for_gpu_index").Str());
        replaced += former.contains(reservation->meta.uid) ? 0 : 1;
      }
      return replaced == 2 || std::set(held.begin(), held.end()).size() < held.size();
    }));
    ASSERT_THAT(held, ::testing::UnorderedElementsAre("GPU-node-0-0", "GPU-node-0-1"));
  }
}

TEST_F(SimulatedRecovery, ANodeWithNoMemoryToSpareIsSearchedInFull) {
  Simulation& v = Simulate({{.name = "node-0", .gpus = 8, .memory_mib = 1000}});
  ASSERT_TRUE(Started(v, Half("a").Limit("memory", "872Mi")));
  for (int reboots = 0; reboots < 5; ++reboots) {
    const std::string former = v.Reservations().at(0)->meta.uid;
    const Instant began = v.clock.Now();
    v.Reboot("node-0");
    ASSERT_TRUE(Replaced(v, "a", former));
    EXPECT_LT(v.clock.Now() - began, 20s);  // Simulated time: less than a second round takes.
  }
}

TEST_F(SimulatedRecovery, AnotherBindersPodsAreLeftAlone) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(
      v, Half("theirs")
             .Scheduler("kai-scheduler")
             .OnNode("node-0")
             .Label("runai-gpu-group", "g")
             .MergeContainer(R"({"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"GPU-node-0-0"}]})")));
  v.RunFor(10min);
  EXPECT_TRUE(v.Running("theirs"));
  EXPECT_THAT(v.Reservations(), IsEmpty());
}

TEST_F(SimulatedRecovery, AReservationThatARebootKilledIsNotTrustedThoughItReadsRunning) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("a")));
  v.Patch(kPods.Path(kReservationNamespace, v.Reservations().at(0)->meta.name) + "/status",
          R"({"status":{"containerStatuses":[{"state":{"terminated":{"reason":"Unknown"}}}]}})");
  v.Create(MakePod("whole").WholeGpus(1));
  EXPECT_TRUE(v.WaitsFor("whole", "whose reservation was lost"));
  v.Reboot("node-0");
  EXPECT_TRUE(v.Runs("whole"));
}

TEST_F(SimulatedRecovery, AWholeGpuPodIsNotSentOnALateWatchsWord) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("a")));
  v.DelayWatch("pods", 30s);
  v.Delete(v.Reservations().at(0)->meta.Key(), /*force=*/true);
  ASSERT_TRUE(Started(v, MakePod("whole").WholeGpus(1)));
  EXPECT_NE(v.GpusOf("whole"), v.GpusOf("a"));
}

TEST_F(SimulatedRecovery, PodsWhoseGpuIsTakenAreToldAndThenEvicted) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  LoseToAnIntruder(v);
  EXPECT_TRUE(v.GetsEvent("a", "evicts this pod after 300 s"));
  v.RunFor(4min);
  EXPECT_TRUE(v.Running("a"));
  EXPECT_TRUE(v.Goes("a"));
  EXPECT_TRUE(v.GetsEvent("a", "no reservation has held its GPU for 300 s"));
  EXPECT_TRUE(v.Running("intruder"));
}

TEST_F(SimulatedRecovery, WithNoDeadlineThePodStaysAndGetsItsGpuBack) {
  Simulation& v = Simulate(Nodes(1, 1), {"reservation.lostDeadline=0"});
  ASSERT_TRUE(Started(v, Half("a")));
  const std::string former = v.Reservations().at(0)->meta.uid;
  LoseToAnIntruder(v);
  v.RunFor(20min);
  v.Delete("intruder");
  v.RunFor(5s);
  ASSERT_THAT(v.Reservations(), SizeIs(1));
  EXPECT_TRUE(Replaced(v, "a", former));
}

TEST_F(SimulatedRecovery, TheDeadlineWaitsWhileTheNodeOffersNoGpu) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  const ObjectPtr former = v.Reservations().at(0);
  v.SetAllocatable("node-0", "nvidia.com/gpu", "0");
  v.Delete(former->meta.Key());
  v.RunFor(20min);
  EXPECT_THAT(v.Reservations(), IsEmpty());
  v.SetAllocatable("node-0", "nvidia.com/gpu", "1");
  EXPECT_TRUE(Replaced(v, "a", former->meta.uid));
}

TEST_F(SimulatedRecovery, AVainSearchGivesTheOtherGpusBackAndRests) {
  Simulation& v = Simulate(Nodes(1, 2), {"reservation.lostDeadline=0"});
  ASSERT_TRUE(Started(v, Half("a")));
  v.SetFault("node-0", "reject");
  v.Delete(v.Reservations().at(0)->meta.Key(), /*force=*/true);
  for (const char* name : {"x", "y"})
    ASSERT_TRUE(Started(v, MakePod(name).OnNode("node-0").Limit("nvidia.com/gpu", "1")));
  v.SetFault("node-0", "");
  const auto probes = std::make_shared<int>();
  v.api.AddObserver([probes](std::string_view kind, const ObjectPtr& before, const ObjectPtr& after) {
    *probes += kind == "pods" && !before && after->meta.ns == kReservationNamespace ? 1 : 0;
  });
  v.Delete(v.GpusOf("x") == v.GpusOf("a") ? "y" : "x");
  v.RunFor(10min);
  EXPECT_THAT(*probes, ::testing::AllOf(::testing::Ge(2), ::testing::Le(8)));
  EXPECT_TRUE(v.Await([&] { return v.Reservations().empty(); }));
}

}  // namespace
}  // namespace allot::test
