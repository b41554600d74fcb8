// backend: auto, in a cluster with pools of several kinds.
#include "test/harness/support/slices.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using SimulatedAutoBackend = ScenarioBase;
using RealDraBesideOtherBackends = ScenarioBase;

std::vector<NodeSpec> Pools() {
  return {{"reservation", 1}, {"hami", 1, "hami"}, {.name = "dra", .backend = "dra", .mode = "shared"}};
}

std::string_view BackendOf(const Testbed& v, const std::string& pod) {
  return v.Pod(pod)->Annotation("allot.gpu/wired-for").View();
}

TEST_F(SimulatedAutoBackend, ABurstFillsEveryPoolBeginningWithDra) {
  Simulation& v = Simulate(Pools(), {"backend=auto"});
  for (const std::string& name : Names("half", 6)) v.Create(Half(name));
  EXPECT_TRUE(v.AllRun(Names("half", 6)));
  EXPECT_EQ(BackendOf(v, "half-0"), "dra");
  v.Delete("half-5");
  ASSERT_TRUE(v.Goes("half-5"));
  EXPECT_TRUE(Started(v, Half("next")));
}

TEST_F(SimulatedAutoBackend, OnlyABackendThatCanHonourTheRequestIsPicked) {
  std::vector<NodeSpec> nodes = Pools();
  nodes.push_back(A100Node("static", 1, "reservation", "mixed"));
  Simulation& v = Simulate(nodes, {"backend=auto"});
  ASSERT_TRUE(Started(v, MakePod("capped").Fraction("0.9").Annotate("allot.gpu/enforce", "true")));
  EXPECT_EQ(BackendOf(v, "capped"), "hami");
  // It waits there, though the others have room.
  v.Create(MakePod("cores").Limit("nvidia.com/gpumem", "8000").Limit("nvidia.com/gpucores", "30"));
  EXPECT_EQ(BackendOf(v, "cores"), "hami");
  ASSERT_TRUE(Started(v, Half("isolated").Annotate("allot.gpu/isolation", "mig")));
  EXPECT_EQ(v.Pod("isolated")->node(), "static");
  ASSERT_TRUE(Started(v, PinTo(Half("selected"), "reservation")));
  ASSERT_TRUE(Started(v, Half("named").Annotate("allot.gpu/backend", "reservation")));
  EXPECT_EQ(v.Pod("named")->node(), "reservation");
}

TEST_F(SimulatedAutoBackend, AnotherSchedulersVgpuPodIsLeftAlone) {
  Simulation& v = Simulate(Pools(), {"backend=auto"});
  ASSERT_TRUE(v.Create(MakePod("theirs").Scheduler("other").Limit("nvidia.com/gpumem", "1000")).ok());
  EXPECT_EQ(BackendOf(v, "theirs"), "");
}

TEST_F(SimulatedAutoBackend, APoolBecomesDraThoughHamisRegistrationStays) {
  Simulation& v = Simulate({{"pool", 1, "hami"}}, {"backend=auto"});
  v.SetAllocatable("pool", "nvidia.com/gpu", "0");
  const NodeSpec now{.name = "pool", .backend = "dra", .mode = "shared"};
  for (const std::string& json : DeviceClassJsons(now)) v.Create(kClassKind, json);
  v.Create(kSliceKind, SliceJson(now));
  v.RunFor(1s);
  v.Create(Half("share"));
  EXPECT_EQ(BackendOf(v, "share"), "dra");
  EXPECT_TRUE(v.Await([&] { return v.Pod("share")->node() == "pool"; }));
}

TEST_F(SimulatedAutoBackend, PodsThatShareByNameStayOnOneBackend) {
  Simulation& v = Simulate(Pools(), {"backend=auto"});
  for (const std::string& name : Names("video", 3))
    v.Create(Half(name).Annotate("allot.gpu/share-with", "video"));
  EXPECT_TRUE(v.Await([&] { return CountRunning(v, Names("video", 3)) == 2; }));
  for (const std::string& name : Names("video", 3)) EXPECT_EQ(BackendOf(v, name), "dra");
}

TEST_F(RealDraBesideOtherBackends, ABurstOfSharesFillsThemAllAndDryRunsTakeNoRoom) {
  RealTestbed& v = Launch(
      {.nodes = 3, .gpus = 1, .backends = {"reservation", "hami", "dra"}, .settings = {"backend=auto"}});
  ASSERT_TRUE(Started(v, PinTo(Half("first"), "node-2")));
  for (int i = 0; i < 10; ++i) v.Call({"POST", kPods.Path("default") + "?dryRun=All", Half("dry").Json()});
  for (const std::string& name : Names("half", 5)) v.Create(Half(name));
  EXPECT_TRUE(v.AllRun(Names("half", 5)));
}

}  // namespace
}  // namespace allot::test
