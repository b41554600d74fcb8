// Room that is kept for a starving pod is lent out, and that pod starts no later for it.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Backfill = Scenario;
using SimulatedBackfill = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Backfill);

MakePod Tenth(std::string_view name) { return MakePod(name).Fraction("0.1"); }
MakePod FirmTenth(std::string_view name) { return Tenth(name).Annotate("allot.gpu/preemptible", "false"); }

// Leaves "large" waiting for the GPU that the blocker has half of, with the other half kept for it.
void Starve(Testbed& v, const MakePod& blocker) {
  ASSERT_TRUE(Started(v, blocker));
  v.Create(Whole("large"));
  for (int i = 0;; ++i) {
    const std::string probe = fmt::format("probe-{}", i);
    v.Create(Tenth(probe));
    const auto kept = [&] { return v.WhyPending(probe).find("kept") != std::string::npos; };
    ASSERT_TRUE(v.Await([&] { return kept() || v.Running(probe); }));
    const bool done = kept();
    v.Delete(probe);
    ASSERT_TRUE(v.Goes(probe));
    if (done) return;
  }
}

TEST_P(Backfill, ALoanIsRecalledOnlyWhenNothingElseIsInTheWay) {
  Testbed& v = Start(Nodes(1, 1), {"starvationAfter=2s"});
  ASSERT_TRUE(Started(v, Half("blocker")));
  v.Create(Whole("large"));
  // It is an ordinary pod whenever no room is being kept.
  for (int tries = 0; tries < 500; ++tries) {
    ASSERT_TRUE(Started(v, Tenth("lent").Annotate("allot.gpu/preemptible", "true")));
    if (v.Pod("lent")->Annotation("allot.gpu/lent-by")) break;
    v.Delete("lent");
    ASSERT_TRUE(v.Goes("lent"));
  }
  ASSERT_TRUE(v.Pod("lent"));
  EXPECT_EQ(v.Pod("lent")->Annotation("allot.gpu/lent-by").View(), v.Pod("large")->meta.uid);
  EXPECT_EQ(v.oracle.evictions(), 0);
  v.Delete("blocker");
  EXPECT_TRUE(v.Runs("large"));
  EXPECT_TRUE(v.GetsEvent("lent", "was lent room"));
}

TEST_F(SimulatedBackfill, ItIsLentToThoseThatEndInTimeOrCanBeEvictedAtOnce) {
  Simulation& v = Simulate(Nodes(1, 1), {"starvationAfter=20s"});
  Starve(v, Half("blocker").Deadline(3600));
  const std::string slow = R"({"spec":{"terminationGracePeriodSeconds":600}})";
  const std::vector<std::pair<MakePod, bool>> pods{
      {Tenth("plain"), false},
      {FirmTenth("in-time").Deadline(3000), true},
      {FirmTenth("too-long").Deadline(3700), false},
      {FirmTenth("slow-to-end").Deadline(3300).Merge(slow), false},
      {Tenth("replica").ReplicaOf("a"), true},
      {Tenth("slow-replica").ReplicaOf("b").Merge(slow), false},
      {FirmTenth("firm-replica").ReplicaOf("c"), false},
      {Tenth("lowly").Priority(-1), true}};
  for (const auto& [pod, lent] : pods) v.Create(pod);
  v.RunFor(8s);
  for (const auto& [pod, lent] : pods) EXPECT_EQ(v.Running(pod.name()), lent) << pod.name();
}

TEST_F(SimulatedBackfill, NobodyEndsInTimeForAStartThatIsOpen) {
  Simulation& v = Simulate(Nodes(1, 1), {"starvationAfter=20s"});
  Starve(v, Half("blocker"));
  v.Create(FirmTenth("firm").Deadline(60));
  ASSERT_TRUE(Started(v, Tenth("brief").Deadline(60)));
  EXPECT_TRUE(v.WaitsFor("firm", "kept"));
  EXPECT_TRUE(v.Pod("brief")->Annotation("allot.gpu/lent-by"));
}

TEST_F(SimulatedBackfill, TheLenderStartsAsSoonAsItWouldHaveThoughMoreWantALoan) {
  Simulation& v = Simulate(Nodes(1, 1), {"starvationAfter=20s"});
  Starve(v, Half("blocker"));
  for (const std::string& name : Names("replica", 3)) v.Create(Half(name).ReplicaOf("service"));
  ASSERT_TRUE(v.Runs("replica-0"));
  v.Delete("blocker", /*force=*/true);
  EXPECT_TRUE(v.RunUntil([&] { return v.Running("large"); }, 3s));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

TEST_F(SimulatedBackfill, NobodyIsLentRoomBeyondTheMinimumRuntimeOfAVictim) {
  Simulation& v = Simulate(Nodes(1, 1), {"starvationAfter=20s"});
  v.Create(kQueueKind, QueueJson("default", R"({"minRuntime":"10m"})"));
  Starve(v, Half("blocker").Deadline(86400).Priority(-1));
  v.Create(FirmTenth("long").Deadline(3600));
  EXPECT_TRUE(Started(v, FirmTenth("short").Deadline(300)));
  EXPECT_TRUE(v.WaitsFor("long", "kept"));
}

TEST_F(SimulatedBackfill, CanBeSwitchedOff) {
  Simulation& v = Simulate(Nodes(1, 1), {"starvationAfter=20s", "backfill=false"});
  Starve(v, Half("blocker"));
  v.Create(Half("replica").ReplicaOf("service"));
  EXPECT_TRUE(v.WaitsFor("replica", "kept"));
}

TEST_F(SimulatedBackfill, ASuccessorRecallsTheLoan) {
  Simulation& v = Simulate(Nodes(1, 1), {"starvationAfter=20s"});
  Starve(v, Half("blocker"));
  ASSERT_TRUE(Started(v, Half("replica").ReplicaOf("service")));
  v.CrashOperator();
  v.Delete("blocker");
  EXPECT_TRUE(v.Runs("large"));
}

}  // namespace
}  // namespace allot::test
