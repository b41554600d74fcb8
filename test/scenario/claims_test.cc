// DRA claims: those that kube-scheduler allocates, and those that Allot writes for KAI's scheduler.
#include "test/harness/sim/claims.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Dra = Scenario;
using SimulatedDra = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Dra);

bool Allocated(Testbed& v, const std::string& claim) {
  const ObjectPtr object = v.Find("resourceclaims", "default/" + claim);
  return object && (*object)["status"]["allocation"];
}

Object ClaimNamed(Testbed& v, const std::string& name) {
  return *v.Find("resourceclaims", "default/" + name);
}

// Keeps every bind going, just short of its Binding, until the weather is reset.
void StallBindings(Simulation& v) {
  v.network().weather.fate = [](const ApiRequest& request) {
    return request.path.ends_with("/binding") ? Fate::kServerError : Fate::kServed;
  };
}

void WithdrawWhileNobodyLeads(Simulation& v, const std::string& request) {
  v.Crash(0, 5s);
  v.RunFor(1s);
  v.network().weather = {};
  v.Call({"DELETE", kRequestKind.Path("default", request)});
}

// Allocates node-0's first GPU to a claim that no pod names, and returns the claim's path.
std::string KeepFirstGpu(Simulation& v, std::string_view consumer) {
  std::string path = kClaimKind.Path("default", "keeper");
  v.Create(kClaimKind, ClaimJson("keeper"));
  v.Patch(path, R"({"metadata":{"finalizers":["resource.kubernetes.io/delete-protection"]}})");
  v.Patch(path + "/status", fmt::format(R"({{"status":{{"allocation":{},"reservedFor":[{}]}}}})",
                                        AllocationJson("node-0", "gpu-0"), consumer));
  return path;
}

TEST_P(Dra, ASharedClaimIsOneDeviceUntilItsLastPodLeaves) {
  Testbed& v = Start(Nodes(2, 1, "dra"));
  v.Create(kClaimKind, ClaimJson("shared"));
  v.Create(kQueueKind, QueueJson("default", R"({"quota":{"gpu":"1"},"limit":{"gpu":"1"}})"));
  const auto used = [&](std::string_view gpus) {
    return v.Await([&] {
      const ObjectPtr queue = v.Find("queues", "default");
      return queue && (*queue)["status"]["used"]["gpu"].View() == gpus;
    });
  };
  ASSERT_TRUE(Started(v, WithClaim("a", "shared")));
  ASSERT_TRUE(Started(v, WithClaim("b", "shared")));
  EXPECT_EQ(v.GpusOf("b"), v.GpusOf("a"));
  ASSERT_TRUE(Started(v, PinTo(MakePod("no-gpu").Scheduler(), v.Pod("a")->node())));
  EXPECT_TRUE(used("1"));

  v.Create(kClaimKind, ClaimJson("second"));
  v.Create(WithClaim("over-limit", "second"));
  ASSERT_TRUE(v.WaitsFor("over-limit", "queue is at its limit"));
  v.Delete("over-limit");
  v.Delete("a");
  ASSERT_TRUE(v.Goes("a"));
  EXPECT_TRUE(Allocated(v, "shared"));
  v.Delete("b");
  EXPECT_TRUE(used("0"));
  EXPECT_TRUE(v.Await([&] { return !Allocated(v, "shared"); }));
}

TEST_P(Dra, AFailedBindGivesItsAllocationBack) {
  Testbed& v = Start(Nodes(1, 1, "dra"));
  v.Create(kClaimKind, ClaimJson("first"));
  v.Create(kClaimKind, ClaimJson("second"));
  v.Forbid("POST", "/refused/binding", 1000);
  v.Create(WithClaim("refused", "first"));
  ASSERT_TRUE(v.GetsEvent("refused", "binding the pod"));
  EXPECT_TRUE(Started(v, WithClaim("next", "second")));
  EXPECT_FALSE(Allocated(v, "first"));
}

TEST_P(Dra, ClashesThatDraAllowsAreReported) {
  Testbed& v = Start(Nodes(1, 1, "dra"));
  v.Create(kClaimKind, ClaimJson("shared"));
  for (const char* name : {"a", "b"})
    ASSERT_TRUE(Started(v, WithClaim(name, "shared").Group("job").Annotate("allot.gpu/spread", "true")));
  EXPECT_TRUE(v.GetsEvent("a", "ask to be spread"));

  v.Create(kClaimKind, ClaimJson("twice"));
  v.Patch(kClaimKind.Path("default", "twice") + "/status",
          fmt::format(R"({{"status":{{"allocation":{}}}}})", AllocationJson("node-0", "gpu-0")));
  EXPECT_TRUE(v.GetsEvent("node-0", "allocated more than once, to 2 claims"));
  v.Patch(kNodes.Path("", "node-0") + "/status", R"({"status":{"allocatable":{"nvidia.com/gpu":"1"}}})");
  EXPECT_TRUE(
      v.GetsEvent("node-0", "through a device plugin and device gpu.nvidia.com/node-0/gpu-0 through DRA"));
  EXPECT_TRUE(Allocated(v, "twice"));  // Not ours to free.
}

// A failed bind leaves a claim with no consumer if its pod is deleted before anyone has marked it.
TEST_F(SimulatedDra, NobodyIsEvictedForADeviceThatAClaimWithoutPodsKeeps) {
  for (const char* consumer : {"", R"({"apiGroup":"example.com","resource":"pools","name":"p","uid":"1"})"}) {
    Simulation& v = Simulate(Nodes(1, 1, "dra"));
    v.Create(kClaimKind, ClaimJson("urgent"));
    const std::string keeper = KeepFirstGpu(v, consumer);
    const std::string all_cpus = (*v.Find("nodes", "node-0"))["status"]["allocatable"]["cpu"].Str();
    ASSERT_TRUE(Started(v, MakePod("idler").Scheduler().Cpu(all_cpus)));
    v.Create(WithClaim("urgent", "urgent").Cpu("1").Priority(2));
    v.RunFor(1min);
    EXPECT_EQ(v.oracle.evictions(), 0) << consumer;

    v.Patch(keeper + "/status", R"({"status":{"allocation":null,"reservedFor":null}})");
    EXPECT_TRUE(v.Await([&] { return v.Running("urgent"); }));
    EXPECT_EQ(v.oracle.evictions(), 1);
  }
}

TEST_F(SimulatedDra, APodMakesWayIfTheOnlyOtherDeviceIsKeptByAClaimWithoutPods) {
  Simulation& v = Simulate(Nodes(1, 2, "dra"));
  KeepFirstGpu(v, "");
  for (const char* claim : {"humble", "urgent"}) v.Create(kClaimKind, ClaimJson(claim));
  ASSERT_TRUE(Started(v, WithClaim("humble", "humble")));
  ASSERT_TRUE(Started(v, WithClaim("urgent", "urgent").Priority(2)));
  EXPECT_EQ(v.oracle.evictions(), 1);
  EXPECT_THAT(v.Settle(), IsEmpty());
}

TEST_F(SimulatedDra, APodIsNotBoundOnceKubeSchedulerHasGivenUpItsClaim) {
  Simulation& v = Simulate(Nodes(1, 1, "dra"));
  v.Create(kClaimKind, ClaimJson("own"));
  StallBindings(v);
  v.Create(WithClaim("a", "own"));
  ASSERT_TRUE(v.Await([&] { return static_cast<bool>(v.Pod("a")->Annotation("allot.gpu/attempt")); }));
  SetConsumers(v.api, ClaimNamed(v, "own"), {});
  EXPECT_TRUE(v.GetsEvent("a", "ResourceClaim own is no longer reserved for the pod on node-0"));
  v.network().weather = {};
  EXPECT_TRUE(v.Runs("a"));
}

TEST_P(Dra, ClaimsAreAllocatedAndARollbackLeavesTheOtherPodsAlone) {
  Testbed& v = Start(Nodes(1, 2, "dra"), {"scheduler=kai"});
  for (const char* name : {"shared", "own", "rival"}) v.Create(kClaimKind, ClaimJson(name));
  v.BindByHand(WithClaim("first", "shared"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  ASSERT_TRUE(v.Runs("first"));
  EXPECT_THAT(v.GpusOf("first"), ElementsAre("GPU-node-0-0"));

  v.Forbid("POST", "/binding", 2);
  v.BindByHand(WithClaim("second", "shared"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  v.BindByHand(WithClaim("alone", "own"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-1"));
  v.BindByHand(WithClaim("greedy", "rival"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  for (const char* name : {"second", "alone"})
    EXPECT_THAT(v.Outcome(name), StartsWith("Failed: binding the pod"));
  EXPECT_THAT(v.Outcome("greedy"), HasSubstr("claim default/shared holds that device"));
  EXPECT_TRUE(v.Await([&] {
    return !ClaimNamed(v, "own")["status"]["allocation"] && !ClaimNamed(v, "own")["metadata"]["finalizers"];
  }));
  EXPECT_TRUE(v.Await([&] { return ClaimNamed(v, "shared")["status"]["reservedFor"].Size() == 1; }));
  EXPECT_EQ(ClaimNamed(v, "shared")["status"]["reservedFor"].First()["name"].View(), "first");
  EXPECT_THAT(ClaimNamed(v, "shared")["metadata"]["finalizers"].Strings(),
              ElementsAre("resource.kubernetes.io/delete-protection"));
}

TEST_F(SimulatedDra, AnExtendedResourceIsServedThroughAClaimOfItsOwn) {
  Simulation& v = Simulate(Nodes(1, 2, "dra"), {"scheduler=kai"});
  v.BindByHand(MakePod("a").Limit("nvidia.com/gpu", "1"), "node-0", {},
               ExtendedAllocationSpec("node-0", "gpu-1"));
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_THAT(v.GpusOf("a"), ElementsAre("GPU-node-0-1"));
  v.Forbid("POST", "/binding", 1);
  v.BindByHand(MakePod("b").Limit("nvidia.com/gpu", "1"), "node-0", {},
               ExtendedAllocationSpec("node-0", "gpu-0"));
  EXPECT_THAT(v.Outcome("b"), StartsWith("Failed: binding the pod"));
  EXPECT_THAT(v.All("resourceclaims"), SizeIs(1));
  EXPECT_FALSE((*v.Pod("b"))["status"]["extendedResourceClaimStatus"]);
}

TEST_P(Dra, APodIsKeptOffAnyNodeButItsClaims) {
  Testbed& v = Start(Nodes(2, 1, "dra"), {"scheduler=kai"});
  v.Create(kClaimKind, ClaimJson("shared"));
  v.BindByHand(WithClaim("first", "shared"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  ASSERT_TRUE(v.Runs("first"));
  v.BindByHand(WithClaim("astray", "shared"), "node-1", {}, ClaimAllocationSpec("node-1", "gpu-0"));
  EXPECT_THAT(v.Outcome("astray"), HasSubstr("it holds other devices than the request names"));
  EXPECT_EQ(ClaimNamed(v, "shared")["status"]["reservedFor"].Size(), 1);
}

TEST_P(Dra, OfTwoRequestsForOneDeviceAtMostOneIsBound) {
  Testbed& v = Start(Nodes(1, 1, "dra"), {"scheduler=kai"});
  for (const char* name : {"a", "b"}) v.Create(kClaimKind, ClaimJson(name));
  v.DelayWatch("resourceclaims", 1s);
  for (const char* name : {"a", "b"})
    v.BindByHand(WithClaim(name, name), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  EXPECT_THAT((std::vector{v.Outcome("a"), v.Outcome("b")}),
              ::testing::Contains(HasSubstr("holds that device")));
}

TEST_F(SimulatedDra, PodsThatShareAClaimDoNotVoidEachOthersWrites) {
  Simulation& v = Simulate(Nodes(1, 1, "dra"), {"scheduler=kai"});
  v.Create(kClaimKind, ClaimJson("shared"));
  const auto writes = std::make_shared<int>(0);
  v.network().weather.fate = [writes](const ApiRequest& request) {
    *writes +=
        request.method == "PATCH" && request.path.find("/resourceclaims/") != std::string::npos ? 1 : 0;
    return Fate::kServed;
  };
  for (const std::string& name : Names("pod", 40))
    v.BindByHand(WithClaim(name, "shared"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  ASSERT_TRUE(v.AllRun(Names("pod", 40)));
  EXPECT_EQ(*writes, 2 * 40);
}

TEST_P(Dra, AClaimThatCouldNotBeAllocatedIsLeftUnmarked) {
  Testbed& v = Start(Nodes(1, 1, "dra"), {"scheduler=kai"});
  v.Create(kClaimKind, ClaimJson("own"));
  v.Forbid("PATCH", "/resourceclaims/own/status", 1);
  v.BindByHand(WithClaim("a", "own"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  EXPECT_THAT(v.Outcome("a"), StartsWith("Failed: reserving ResourceClaim own"));
  EXPECT_TRUE(v.Await([&] {
    const Object claim = ClaimNamed(v, "own");
    return !claim["metadata"]["finalizers"] && !claim.Annotation("allot.gpu/reserved-for");
  }));
}

TEST_F(SimulatedDra, AnExtendedClaimThatKaisBinderLeftIsFreed) {
  Simulation& v = Simulate(Nodes(1, 1, "dra"), {"scheduler=kai"});
  v.Create(MakePod("a").Limit("nvidia.com/gpu", "1").Scheduler("another"));
  v.Create(kClaimKind,
           MergeJson(ClaimJson("kais"),
                     R"({"metadata":{"finalizers":["resource.kubernetes.io/delete-protection"]}})"));
  v.Patch(kClaimKind.Path("default", "kais") + "/status",
          fmt::format(R"({{"status":{{"allocation":{},"reservedFor":[{}]}}}})",
                      AllocationJson("node-0", "gpu-0"), ConsumerJson(*v.Pod("a"))));
  v.Patch(kPods.Path("default", "a") + "/status",
          R"({"status":{"extendedResourceClaimStatus":{"resourceClaimName":"kais"}}})");
  v.Create(
      kRequestKind,
      MergeJson(BindRequestFor("a", v.Pod("a")->meta.uid, "node-0", {}),
                R"({"spec":)" +
                    MergeJson(ExtendedAllocationSpec("node-0", "gpu-0"), R"({"backoffLimit":2})") + "}"));
  EXPECT_TRUE(v.Runs("a"));
  EXPECT_FALSE(Allocated(v, "kais"));
}

TEST_F(SimulatedDra, ANewLeaderFreesTheClaimOfARequestThatItNeverSaw) {
  Simulation& v = Simulate(Nodes(1, 1, "dra"), {"scheduler=kai"});
  v.Create(kClaimKind, ClaimJson("own"));
  StallBindings(v);
  v.BindByHand(WithClaim("a", "own"), "node-0", {}, ClaimAllocationSpec("node-0", "gpu-0"));
  ASSERT_TRUE(v.Await([&] { return Allocated(v, "own"); }));
  WithdrawWhileNobodyLeads(v, "a");
  EXPECT_TRUE(
      v.Await([&] { return !Allocated(v, "own") && !ClaimNamed(v, "own")["metadata"]["finalizers"]; }));
  EXPECT_FALSE(ClaimNamed(v, "own").Annotation("allot.gpu/reserved-for"));
}

TEST_F(SimulatedDra, APodDoesNotTakeAnEarlierRequestsClaimToAnotherNode) {
  Simulation& v = Simulate({{"dra", 1, "dra"}, {"plugin", 1}}, {"scheduler=kai"});
  StallBindings(v);
  v.BindByHand(MakePod("a").Limit("nvidia.com/gpu", "1"), "dra", {}, ExtendedAllocationSpec("dra", "gpu-0"));
  ASSERT_TRUE(v.Await([&] { return !v.Pod("a")->claim().empty(); }));
  WithdrawWhileNobodyLeads(v, "a");
  v.Create(kRequestKind, MergeJson(BindRequestFor("a", v.Pod("a")->meta.uid, "plugin", {}),
                                   R"({"spec":{"backoffLimit":2}})"));
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_EQ(v.Pod("a")->claim(), "");
  EXPECT_THAT(v.All("resourceclaims"), IsEmpty());
}

}  // namespace
}  // namespace allot::test
