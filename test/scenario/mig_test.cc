// allot.gpu/isolation: mig, from each source of instances.
#include "operator/base/text.h"
#include "operator/ledger/cluster.h"
#include "test/harness/support/slices.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using MigOnDraAndPlugins = Scenario;
using SimulatedMig = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(MigOnDraAndPlugins);

MakePod Isolated(std::string_view name, std::string_view backend, std::string_view share) {
  return MakePod(name)
      .Annotate(share.ends_with('i') ? "gpu-memory" : "gpu-fraction", share)
      .Annotate("allot.gpu/isolation", "mig")
      .Annotate("allot.gpu/backend", backend);
}

// As "<profile>@<first slice>".
std::string InstanceOf(Testbed& v, const std::string& pod) {
  const JsonDocument hami(v.Pod(pod)->Annotation("hami.io/vgpu-mig-allocations").View());
  if (const JsonView instance = hami.root().First())
    return fmt::format("{}@{}", instance["profile"].View(), instance["placement"]["start"].Dump());
  const Object claim(v.Call({.path = kClaimKind.Path("default", v.Pod(pod)->any_claim())}).body);
  const std::vector<std::string_view> name = Split(claim.device()["device"].View(), '-');
  return fmt::format("{}.{}@{}", name.at(3).substr(0, 2), name.at(3).substr(2), name.back());
}

TEST_P(MigOnDraAndPlugins, InstancesMadeOnDemandLeaveRoomForTheLargest) {
  Testbed& v = Start({A100Node("hami", 1, "hami", "mig"), A100Node("dra", 1, "dra", "dynamic-mig")});
  for (const std::string backend : {"hami", "dra"}) {
    SCOPED_TRACE(backend);
    for (const auto& [share, instance] :
         {std::pair("0.1", "1g.5gb@6"), {"5Gi", "1g.10gb@4"}, {"0.5", "3g.20gb@0"}}) {
      const std::string name = backend + "-" + Lower(share);
      ASSERT_TRUE(Started(v, Isolated(name, backend, share)));
      EXPECT_EQ(InstanceOf(v, name), instance);
    }
    EXPECT_EQ(v.Env(backend + "-0.5", "ALLOT_GPU_MEMORY_MIB"), "19968");
  }
  v.CrashOperator();
  for (const std::string backend : {"hami", "dra"}) {
    // The eighth slice is free, but no instance starts there.
    v.Create(Isolated(backend + "-late", backend, "0.1"));
    ASSERT_TRUE(v.WaitsFor(backend + "-late", "no free place"));
    v.Delete(backend + "-5gi");
    ASSERT_TRUE(v.Runs(backend + "-late"));
  }
}

TEST_P(MigOnDraAndPlugins, ACardIsEitherSharedOrCut) {
  Testbed& v = Start({A100Node("dra", 1, "dra", "dynamic-mig")});
  ASSERT_TRUE(Started(v, MakePod("plain").Fraction("0.1").Annotate("allot.gpu/backend", "dra")));
  v.Create(Isolated("cut", "dra", "0.1"));
  ASSERT_TRUE(v.WaitsFor("cut", "no free place"));
  v.Delete("plain");
  ASSERT_TRUE(v.Runs("cut"));
  v.Create(MakePod("again").Fraction("0.1").Annotate("allot.gpu/backend", "dra"));
  EXPECT_TRUE(v.WaitsFor("again", "not enough free GPU memory"));
}

TEST_P(MigOnDraAndPlugins, StaticInstancesBecomeTheDevicePluginsResources) {
  Testbed& v =
      Start({A100Node("mixed", 1, "reservation", "mixed"), A100Node("single", 1, "reservation", "single")});
  v.Create(kQueueKind, QueueJson("team", R"({"limit":{"gpu":"1.72"}})"));
  // A real webhook's watch of nodes may be behind.
  ASSERT_TRUE(v.Await([&] { return v.Create(Isolated("half", "reservation", "0.5").Queue("team")).ok(); }));
  ASSERT_TRUE(v.Runs("half"));
  EXPECT_EQ((*v.Pod("half"))["spec"]["containers"].First()["resources"]["limits"].Dump(),
            R"({"nvidia.com/mig-3g.20gb":"1"})");
  EXPECT_EQ(v.Env("half", "ALLOT_GPU_MEMORY_MIB"), "19968");
  // Two are on one node and seven on the other. With the half they make twelve sevenths of a card.
  for (const std::string& name : Names("small", 9))
    v.Create(Isolated(name, "reservation", "4Gi").Queue("team"));
  ASSERT_TRUE(v.AllRun(Names("small", 9)));
  v.Create(Isolated("quarter", "reservation", "0.25").Queue("team"));
  EXPECT_TRUE(v.WaitsFor("quarter", "queue is at its limit"));
  EXPECT_THAT(v.Create(Isolated("whole", "reservation", "0.75")).Message(),
              HasSubstr("offers a MIG instance that holds"));
  EXPECT_THAT(v.Reservations(), IsEmpty());
}

TEST_F(SimulatedMig, ExistingDraInstancesAreUsedBySizeAndChargedByTheirPart) {
  Simulation& v = Simulate({A100Node("dra", 1, "dra", "static-mig")});
  v.Create(kQueueKind, QueueJson("team", "{}"));
  ASSERT_TRUE(Started(v, Isolated("half", "dra", "0.3").Queue("team")));
  EXPECT_EQ(InstanceOf(v, "half"), "3g.20gb@4");
  EXPECT_EQ(v.Books().queues.holdings().at("team").used.Of("gpu"), 487'500);
  v.Create(Isolated("too-large", "dra", "20Gi").Queue("team"));
  EXPECT_TRUE(v.WaitsFor("too-large", "no MIG profile"));
  v.Create(MakePod("plain").Fraction("0.1").Annotate("allot.gpu/backend", "dra").Queue("team"));
  EXPECT_TRUE(v.WaitsFor("plain", "in MIG mode"));
}

TEST_F(SimulatedMig, AnEnforcedShareRunsOnADraInstance) {
  Simulation& v = Simulate({A100Node("dra", 1, "dra", "dynamic-mig")});
  EXPECT_TRUE(Started(v, Isolated("capped", "dra", "0.1").Annotate("allot.gpu/enforce", "true")));
}

TEST_F(SimulatedMig, APodsOwnerCannotMoveItsInstanceInTheBooks) {
  Simulation& v = Simulate({A100Node("hami", 1, "hami", "mig")});
  ASSERT_TRUE(Started(v, Isolated("whole", "hami", "1")));
  const std::string written = v.Pod("whole")->Annotation("hami.io/vgpu-mig-allocations").Str();
  v.Annotate("whole", "hami.io/vgpu-mig-allocations", "[]");
  v.RunFor(1s);
  EXPECT_THAT(v.Books().ledger.Find(v.Pod("whole")->meta.uid)->grants.at(0).partition, StartsWith("7g"));
  v.Annotate("whole", "hami.io/vgpu-mig-allocations", written);
}

TEST_F(SimulatedMig, StaticInstancesCountWithTheirMemoryAndCannotBeSpread) {
  Usage charge;
  charge.AddRequests({.extended = {{"nvidia.com/mig-1g.10gb", 1}}}, {.mib = 40960});
  EXPECT_EQ(charge.Of(kGpuMib), 10240);
  Simulation& v = Simulate({A100Node("static", 1, "reservation", "mixed")});
  EXPECT_THAT(
      v.Create(Isolated("p", "reservation", "0.1").Group("g").Annotate("allot.gpu/spread", "true")).Message(),
      HasSubstr("spread cannot be honoured"));
}

TEST_F(SimulatedMig, ReclaimEvictsOnlyTheInstancesInTheWay) {
  Simulation& v = Simulate({A100Node("hami", 1, "hami", "mig")});
  for (const std::string& name : Names("small", 7))
    ASSERT_TRUE(Started(v, Isolated(name, "hami", "0.125").Priority(0)));
  ASSERT_TRUE(Started(v, Isolated("urgent", "hami", "0.5").Priority(1)));
  EXPECT_EQ(InstanceOf(v, "urgent"), "3g.20gb@4");
  EXPECT_EQ(CountRunning(v, Names("small", 7)), 4);
}

TEST_F(SimulatedMig, HamisOwnWayOfAskingAndTwoContainersWork) {
  Simulation& v = Simulate({A100Node("hami", 1, "hami", "mig")}, {"backend=hami"});
  MakePod pod = MakePod("pair").Annotate("nvidia.com/vgpu-mode", "mig").Limit("nvidia.com/gpumem", "15000");
  ASSERT_TRUE(Started(v, pod.Container("second").Limit("nvidia.com/gpumem", "15000")));
  EXPECT_EQ(
      v.Pod("pair")->Annotation("hami.io/vgpu-mig-allocations").View(),
      R"([{"containerIndex":0,"deviceIndex":0,"gpuUUID":"GPU-hami-0","placement":{"size":4,"start":4},"profile":"3g.20gb"},)"
      R"({"containerIndex":1,"deviceIndex":0,"gpuUUID":"GPU-hami-0","placement":{"size":4,"start":0},"profile":"3g.20gb"}])");
}

TEST_F(SimulatedMig, ANamespaceCanRequireItAndBadRequestsAreRefused) {
  Simulation& v = Simulate({A100Node("hami", 1, "hami", "mig")}, {"backend=hami"});
  EXPECT_THAT(v.Create(Half("typo").Annotate("allot.gpu/isolation", "mgi")).Message(),
              HasSubstr("mig or none"));
  EXPECT_THAT(v.Create(MakePod("no-share").Scheduler().Annotate("allot.gpu/isolation", "mig")).Message(),
              HasSubstr("also ask for a share"));
  EXPECT_THAT(v.Create(Isolated("volcano", "volcano", "0.5")).Message(), HasSubstr("volcano backend"));
  v.Call({"POST", "/api/v1/namespaces",
          R"({"metadata":{"name":"default","annotations":{"allot.gpu/isolation":"mig"}}})"});
  EXPECT_THAT(v.Create(Half("loose").Annotate("allot.gpu/isolation", "none")).Message(),
              HasSubstr("every share in this namespace"));
  ASSERT_TRUE(Started(v, Half("half")));
  EXPECT_EQ(InstanceOf(v, "half"), "3g.20gb@4");
}

}  // namespace
}  // namespace allot::test
