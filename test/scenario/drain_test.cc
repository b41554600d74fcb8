// Evicting a reservation, as node and driver upgrades do.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Drain : public Scenario {};
class SimulatedDrain : public ScenarioBase {};

// A driver upgrade evicts only the pods that ask for nvidia.com/gpu, so only the reservation.
TEST_P(Drain, EvictingAReservationEmptiesItsGpuAndNoOther) {
  Testbed& v = Start(Nodes(1, 2));
  for (const char* name : {"a", "b"}) ASSERT_TRUE(Started(v, Half(name)));
  const std::string reservation = v.Reservations().at(0)->meta.Key();
  ASSERT_TRUE(Started(v, Half("neighbour")));

  const ApiResponse refused = v.Evict(reservation);
  EXPECT_EQ(refused.status, 429);
  EXPECT_THAT(refused.Message(), HasSubstr("holds a GPU that other pods share"));
  ASSERT_TRUE(v.Goes(reservation));
  EXPECT_FALSE(v.Pod("a") || v.Pod("b"));
  EXPECT_TRUE(v.GetsEvent("a", "which holds its GPU, is being evicted"));
  EXPECT_TRUE(v.Running("neighbour"));
  EXPECT_EQ(v.Evict(reservation).status, 404);
}

TEST_P(Drain, ADryRunLeavesNoMark) {
  Testbed& v = Start(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  const Meta reservation = v.Reservations().at(0)->meta;
  EXPECT_EQ(v.Evict(reservation.Key(), R"({"dryRun":["All"]})").status, 429);
  EXPECT_FALSE(Object(v.Call({"GET", kPods.Path(reservation.ns, reservation.name)}).body)
                   .Annotation("allot.gpu/vacate"));
}

ALLOT_ON_BOTH_TESTBEDS(Drain);

TEST_F(SimulatedDrain, ABudgetHoldsItUpAndADrainThatIsCalledOffEvictsNobody) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.Create(kBudgetKind, R"({"metadata":{"name":"guarded","namespace":"default"},)"
                        R"("spec":{"minAvailable":1,"selector":{"matchLabels":{"app":"guarded"}}}})");
  ASSERT_TRUE(Started(v, Half("a").Label("app", "guarded")));
  EXPECT_EQ(v.Evict(v.Reservations().at(0)->meta.Key()).status, 429);
  v.RunFor(1s);
  v.Create(Half("b"));
  v.RunFor(50s);
  EXPECT_TRUE(v.Running("a"));
  EXPECT_FALSE(v.Running("b"));

  ASSERT_TRUE(v.Runs("b"));
  v.Patch(kBudgetKind.Path("default", "guarded") + "/status", R"({"status":{"disruptionsAllowed":1}})");
  v.RunFor(1min);
  EXPECT_TRUE(v.Running("a"));
}

TEST_F(SimulatedDrain, AReservationOfACordonedGpuLeavesToo) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  v.Patch(kNodes.Path("", "node-0"), AnnotationPatch("allot.gpu/cordon", v.GpusOf("a")[0]));
  const std::string reservation = v.Reservations().at(0)->meta.Key();
  EXPECT_EQ(v.Evict(reservation).status, 429);
  EXPECT_TRUE(v.Goes(reservation));
}

}  // namespace
}  // namespace allot::test
