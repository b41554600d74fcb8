// Shares as ResourceClaims.
#include "test/harness/support/slices.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using DraShares = Scenario;
using SimulatedDraShares = ScenarioBase;
using RealDraShares = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(DraShares);

std::vector<NodeSpec> DraNodes(int count, int gpus, const std::string& mode = "shared") {
  std::vector<NodeSpec> nodes = Nodes(count, gpus, "dra");
  for (NodeSpec& node : nodes) node.mode = mode;
  return nodes;
}

MakePod OnDra(MakePod pod) { return pod.Annotate("allot.gpu/backend", "dra"); }
MakePod Part(std::string_view name, std::string_view fraction) {
  return OnDra(MakePod(name).Fraction(fraction));
}

ObjectPtr ClaimOfPod(const Testbed& v, const std::string& pod) {
  return v.Find("resourceclaims", KeyOf("default", v.Pod(pod)->any_claim()));
}

// Waits for the claim, which on a real control plane has a watch of its own.
std::string Allocated(Testbed& v, const std::string& pod, std::string_view field) {
  if (!v.Await([&] { return ClaimOfPod(v, pod) && ClaimOfPod(v, pod)->device(); })) return "no allocation";
  const JsonView value = ClaimOfPod(v, pod)->device()[field];
  return value.IsString() ? value.Str() : value.Dump();
}

// One step of a JSON patch, on the node's slice.
void EditSlice(Testbed& v, const std::string& node, std::string_view path, std::string_view value) {
  ASSERT_TRUE(v.Await([&] { return v.Find("resourceslices", node + "-gpus") != nullptr; }));
  const std::string edited =
      PatchJson(v.Call({.path = kSliceKind.Path("", node + "-gpus")}).body,
                fmt::format(R"([{{"op":"add","path":"{}","value":{}}}])", path, value));
  const ApiResponse reply = v.Call({"PUT", kSliceKind.Path("", node + "-gpus"), edited});
  ASSERT_TRUE(reply.ok()) << reply.Message();
}

// So that the operator has certainly heard of a change.
void Resync(Testbed& v) { v.CrashOperator(); }

TEST_P(DraShares, EverySyntaxBecomesAClaimThatEndsWithItsPod) {
  Testbed& v = Start(DraNodes(1, 1));
  for (const MakePod& pod :
       {MakePod("kai").Fraction("0.25"), MakePod("by-memory").Annotate("gpu-memory", "6Gi"),
        MakePod("hami").Limit("nvidia.com/gpu", "1").Limit("nvidia.com/gpumem-percentage", "25"),
        MakePod("volcano").Limit("volcano.sh/vgpu-memory", "6144")}) {
    ASSERT_TRUE(Started(v, OnDra(pod)));
    EXPECT_EQ(Allocated(v, pod.name(), "consumedCapacity"), R"({"memory":"6Gi"})");
    EXPECT_THAT(v.GpusOf(pod.name()), ElementsAre("GPU-node-0-0"));
    EXPECT_EQ(v.Env(pod.name(), "ALLOT_GPU_MEMORY_MIB"), "6144");
    EXPECT_EQ(v.Env(pod.name(), "GPU_PORTION"), "0.25");
    EXPECT_FALSE((*v.Pod(pod.name()))["spec"]["runtimeClassName"]);
  }
  EXPECT_THAT(v.Reservations(), IsEmpty());
  v.Create(Part("late", "0.5"));
  ASSERT_TRUE(v.WaitsFor("late", "not enough free GPU memory"));
  EXPECT_THAT(v.All("resourceclaims"), SizeIs(4));

  v.Delete("kai");
  v.Annotate("hami", kExitCode, "0");
  ASSERT_TRUE(v.Runs("late"));
  EXPECT_TRUE(v.Await([&] { return v.All("resourceclaims").size() == 3; }));
}

TEST_P(DraShares, PacksSpreadsPinsAndStartsGangs) {
  Testbed& v = Start(DraNodes(1, 4));
  ASSERT_TRUE(Started(v, Part("pinned", "0.3").Annotate("allot.gpu/share-with", "video")));
  for (const std::string& name : Names("apart", 2))
    v.Create(Part(name, "0.4").Gang("apart", 2).Annotate("allot.gpu/spread", "true"));
  ASSERT_TRUE(v.AllRun(Names("apart", 2)));
  v.CrashOperator();
  ASSERT_TRUE(Started(v, Part("partner", "0.3").Annotate("allot.gpu/share-with", "video")));
  ASSERT_TRUE(Started(v, Part("both", "0.6").Annotate("gpu-fraction-num-devices", "2")));

  EXPECT_EQ(v.GpusOf("partner"), v.GpusOf("pinned"));
  EXPECT_THAT(v.GpusOf("both"),
              ::testing::UnorderedElementsAre(v.GpusOf("apart-0").at(0), v.GpusOf("apart-1").at(0)));
  v.Create(Part("third", "0.5").Annotate("allot.gpu/share-with", "video"));
  EXPECT_TRUE(v.WaitsFor("third", "not enough free GPU memory"));
}

TEST_P(DraShares, RoundsUpToTheRequestPolicyAndListsEveryCapacity) {
  Testbed& v = Start(DraNodes(1, 1));
  EditSlice(v, "node-0", "/spec/devices/0/capacity", R"({
    "memory": {"value": "24Gi", "requestPolicy": {"default": "4Gi", "validValues": ["4Gi", "10Gi"]}},
    "shares": {"value": "3", "requestPolicy": {"default": "1", "validRange": {"min": "1", "max": "3", "step": "1"}}},
    "multiprocessors": {"value": "58"}})");
  Resync(v);
  ASSERT_TRUE(Started(v, Part("rounded", "0.2")));
  EXPECT_EQ(Allocated(v, "rounded", "consumedCapacity"),
            R"({"memory":"10Gi","multiprocessors":"0","shares":"1"})");
  v.Create(Part("too-large", "0.5"));
  EXPECT_TRUE(v.WaitsFor("too-large", "not enough free GPU memory"));
  for (const std::string& name : Names("small", 2)) ASSERT_TRUE(Started(v, Part(name, "0.01")));
  v.Create(Part("fourth", "0.01"));
  EXPECT_TRUE(v.WaitsFor("fourth", "no free vGPU slot"));
}

TEST_P(DraShares, HeedsTaintsAndTheClasssSelectorsAndCopiesItsConfiguration) {
  Testbed& v = Start(DraNodes(1, 4));
  EditSlice(v, "node-0", "/spec/devices/0/taints", R"([{"key": "xid", "effect": "NoSchedule"}])");
  ASSERT_TRUE(v.Call({"POST", "/apis/resource.k8s.io/v1alpha3/devicetaintrules",
                      R"({"metadata": {"name": "repair"}, "spec": {
    "deviceSelector": {"pool": "node-0", "device": "gpu-1"}, "taint": {"key": "repair", "effect": "NoSchedule"}}})"})
                  .ok());
  ASSERT_TRUE(v.Patch(kClassKind.Path("", "gpu.nvidia.com"), R"json({"spec": {
    "selectors": [{"cel": {"expression": "!device.attributes['gpu.nvidia.com'].uuid.endsWith('-2')"}}],
    "config": [{"opaque": {"driver": "gpu.nvidia.com", "parameters": {"kind": "GpuConfig"}}}]}})json")
                  .ok());
  Resync(v);
  ASSERT_TRUE(Started(v, Part("first", "0.6")));
  EXPECT_EQ(Allocated(v, "first", "device"), "gpu-3");
  const JsonView config = (*ClaimOfPod(v, "first"))["status"]["allocation"]["devices"]["config"].First();
  EXPECT_EQ(config["source"].View(), "FromClass");
  EXPECT_EQ(config["opaque"]["parameters"]["kind"].View(), "GpuConfig");

  v.Create(Part("second", "0.6"));
  ASSERT_TRUE(v.WaitsFor("second", "not enough free GPU memory"));
  v.Call({"DELETE", "/apis/resource.k8s.io/v1alpha3/devicetaintrules/repair"});
  ASSERT_TRUE(v.Runs("second"));
  EXPECT_EQ(Allocated(v, "second", "device"), "gpu-1");
}

TEST_P(DraShares, SharesAndPodsOwnClaimsReclaimFromEachOther) {
  Testbed& v = Start(DraNodes(1, 1));
  ASSERT_TRUE(Started(v, Part("low", "0.5").Priority(0)));
  v.Create(kClaimKind, ClaimJson("whole"));
  ASSERT_TRUE(Started(v, WithClaim("middle", "whole").Priority(1)));
  EXPECT_TRUE(v.Goes("low"));
  ASSERT_TRUE(Started(v, Part("high", "0.5").Priority(2)));
  EXPECT_TRUE(v.Goes("middle"));
}

TEST_F(SimulatedDraShares, ADeviceThatWasReclaimedIsNotTakenThroughAnotherClass) {
  Simulation& v = Simulate(DraNodes(1, 1, ""));
  v.Create(kClassKind, R"({"metadata":{"name":"other"}})");
  for (const char* name : {"first", "next"})
    v.Create(kClaimKind, ClaimJson(name, R"("exactly":{"deviceClassName":"other"})"));
  v.Create(kClaimKind, ClaimJson("urgent"));
  ASSERT_TRUE(Started(v, WithClaim("first", "first").Priority(0)));
  v.Create(WithClaim("next", "next").Priority(0));
  ASSERT_TRUE(Started(v, WithClaim("urgent", "urgent").Priority(1)));
  EXPECT_TRUE(v.Pod("next"));
}

TEST_P(DraShares, AQueuePaysForTheShareOnce) {
  Testbed& v = Start(DraNodes(1, 2));
  v.Create(kQueueKind, QueueJson("team", R"({"limit":{"gpu":"1"}})"));
  for (const std::string& name : Names("within", 2)) ASSERT_TRUE(Started(v, Part(name, "0.5").Queue("team")));
  v.Create(Part("beyond", "0.1").Queue("team"));
  EXPECT_TRUE(v.WaitsFor("beyond", "queue is at its limit"));
}

TEST_P(DraShares, AFailedBindLeavesNoClaimAndLostRepliesOnlyOne) {
  Testbed& v = Start(DraNodes(1, 1));
  v.Forbid("POST", "/binding", 1);
  v.LoseReplies("POST", "/resourceclaims", 1);
  v.LoseReplies("PATCH", "/resourceclaims/", 2);
  ASSERT_TRUE(Started(v, Part("half", "0.6")));
  EXPECT_TRUE(v.GetsEvent("half", "failed"));
  EXPECT_EQ(Allocated(v, "half", "device"), "gpu-0");
  EXPECT_THAT(v.All("resourceclaims"), SizeIs(1));
}

TEST_P(DraShares, ACopyOfAPodGetsAClaimOfItsOwnOrNone) {
  Testbed& v = Start({DraNodes(1, 1).front(), {"plugin", 1}});
  ASSERT_TRUE(Started(v, Part("original", "0.5")));
  const auto copy = [&](std::string_view name, std::string_view backend) {
    const std::string patch = fmt::format(
        R"({{"metadata":{{"name":"{}","uid":null,"resourceVersion":null,"annotations":{{"allot.gpu/backend":"{}","{}":null}}}},"spec":{{"nodeName":null}},"status":null}})",
        name, backend, kNodeRecord);
    return v.Create(kPods, MergeJson(v.Pod("original")->document->root().Dump(), patch)).ok() &&
           v.Runs(std::string(name));
  };
  ASSERT_TRUE(copy("twin", "dra"));
  EXPECT_NE(v.Pod("twin")->any_claim(), v.Pod("original")->any_claim());
  ASSERT_TRUE(copy("moved", "reservation"));
  EXPECT_EQ(v.Pod("moved")->any_claim(), "");
  EXPECT_EQ((*v.Pod("moved"))["spec"]["schedulerName"].View(), "allot");
}

TEST_F(SimulatedDraShares, RefusesWhatNoClaimCanHonour) {
  Simulation& v = Simulate(DraNodes(1, 1));
  EXPECT_THAT(v.Create(Part("capped", "0.5").Annotate("allot.gpu/enforce", "true")).Message(),
              HasSubstr("only book memory"));
  EXPECT_THAT(v.Create(Part("with-nic", "0.5").Claim("nic")).Message(), HasSubstr("its own resource claim"));
}

TEST_F(SimulatedDraShares, ADeviceWithoutConsumableCapacityTakesOnlyAWholeShare) {
  std::vector<NodeSpec> nodes = DraNodes(2, 1, "");
  nodes[1].mode = "intel";
  nodes[1].gpu_mib = 0;
  Simulation& v = Simulate(nodes);
  v.Create(Part("half", "0.5"));
  EXPECT_TRUE(v.WaitsFor("half", "no consumable capacity"));
  for (const std::string& name : Names("whole", 2)) {
    ASSERT_TRUE(Started(v, Part(name, "1")));
    EXPECT_FALSE(ClaimOfPod(v, name)->device()["shareID"]);
  }
}

TEST_F(SimulatedDraShares, OnAmdAShareGetsTheSmallestPartitionThatHoldsIt) {
  std::vector<NodeSpec> nodes = DraNodes(2, 1, "amd-auto");
  nodes[1].mode = "amd-qpx";
  nodes[1].gpu_mib = 0;
  Simulation& v = Simulate(nodes);
  for (const std::string& name : Names("half", 2)) {
    ASSERT_TRUE(Started(v, Part(name, "0.5")));
    EXPECT_EQ(Allocated(v, name, "device"), "gpu-0-dpx-nps1");
    EXPECT_EQ(Allocated(v, name, "consumedCapacity"), R"({"memory":"12Gi","partitions":"1"})");
  }
  for (const std::string& name : Names("fifth", 5)) v.Create(Part(name, "0.2"));
  EXPECT_TRUE(v.Await([&] { return CountRunning(v, Names("fifth", 5)) == 4; }));
  EXPECT_THAT(v.Settle(), IsEmpty());
  EXPECT_EQ(CountRunning(v, Names("fifth", 5)), 4);
}

TEST_F(SimulatedDraShares, WholeCardsThatDrawOnOneCounterAreNotBothUsed) {
  Simulation& v = Simulate(DraNodes(1, 2));
  EditSlice(v, "node-0", "/spec/sharedCounters",
            R"([{"name": "power", "counters": {"watts": {"value": "400"}}}])");
  for (const char* device : {"0", "1"}) {
    EditSlice(v, "node-0", fmt::format("/spec/devices/{}/consumesCounters", device),
              R"([{"counterSet": "power", "counters": {"watts": {"value": "300"}}}])");
  }
  for (const std::string& name : Names("large", 2)) v.Create(Part(name, "0.6"));
  ASSERT_TRUE(v.Await([&] { return CountRunning(v, Names("large", 2)) == 1; }));
  EXPECT_TRUE(v.WaitsFor(v.Running("large-0") ? "large-1" : "large-0", "not enough free GPU memory"));
}

TEST_F(SimulatedDraShares, AClaimOfAnyClassStaysOffAGpuThatIsHeldForAShare) {
  Simulation& v = Simulate(DraNodes(1, 1));
  v.Create(kClassKind, R"({"metadata":{"name":"other"}})");
  v.Create(kClaimKind, ClaimJson("whole", R"("exactly":{"deviceClassName":"other"})"));
  v.DelayWatch("bindrequests", 5s);
  v.network().weather.reply_delay = [](const ApiRequest& request) -> Duration {
    return request.method == "POST" && request.path.ends_with("/bindrequests") ? 5s : 0s;
  };
  v.Create(Part("share", "0.6"));
  v.RunFor(1s);
  v.network().weather.reply_delay = nullptr;
  v.Create(WithClaim("later", "whole"));
  EXPECT_TRUE(v.Runs("share"));
  EXPECT_FALSE(v.Running("later"));
}

TEST_F(SimulatedDraShares, AnOfferFromBeforeAShareDoesNotTakeItsGpuWhileItIsBound) {
  Simulation& v = Simulate(DraNodes(1, 1));
  v.Create(kClaimKind, ClaimJson("whole"));
  v.network().weather.reply_delay = [](const ApiRequest& request) -> Duration {
    const bool slow = request.path.ends_with("/resourceclaims") || request.path.ends_with("/status");
    return slow && request.method != "GET" ? 2s : 0s;
  };
  v.DelayWatch("resourceclaims", 1s);
  v.Create(Part("share", "0.6"));
  v.RunFor(100ms);
  v.Create(WithClaim("later", "whole"));
  EXPECT_EQ(v.Outcome("share"), "Succeeded");
}

TEST_F(SimulatedDraShares, AShareStaysOffAGpuThatIsHeldForAClaimOfAnyClass) {
  Simulation& v = Simulate(DraNodes(1, 1));
  v.Create(kClassKind, R"({"metadata":{"name":"other"}})");
  v.Create(kClaimKind, ClaimJson("whole", R"("exactly":{"deviceClassName":"other"})"));
  v.RunFor(1s);
  v.DelayWatch("resourceclaims", 5s);
  v.Create(WithClaim("first", "whole"));
  v.Create(Part("share", "0.6"));
  EXPECT_TRUE(v.Runs("first"));
  EXPECT_FALSE(v.Request("share"));
}

// The other scheduler has chosen the one GPU, and stops before a step. Meanwhile a share that cannot fit
// beside its claim is placed there.
class SimulatedDraRace : public ScenarioBase, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(, SimulatedDraRace, ::testing::Values("finalizer", "review", "commit"));

TEST_P(SimulatedDraRace, AnAllocationThatDidNotSeeTheShareIsNeverStored) {
  Simulation& v = Simulate(DraNodes(1, 1));
  RivalScheduler& rival = v.StartRival(30s);
  bool stopped = false;
  rival.pause = [&](std::string_view step) {
    return step == GetParam() && !std::exchange(stopped, true) ? 10s : 0s;
  };
  v.Create(kClaimKind, ClaimJson("theirs", PartOfAGpu(16384)));
  v.Create(MakePod("theirs").Claim("theirs"));
  ASSERT_TRUE(v.Await([&] { return stopped; }));
  ASSERT_TRUE(Started(v, Part("ours", "0.5")));
  EXPECT_TRUE(v.Await([&] { return rival.refusals > 0; }));
  EXPECT_EQ(v.Pod("theirs")->node(), "");
  v.Delete("ours");
  EXPECT_TRUE(v.Runs("theirs"));
  rival.pause = [](std::string_view) { return 0s; };
}

TEST_F(SimulatedDraShares, AShareYieldsToAnAllocationThatItsWatchHadNotShown) {
  Simulation& v = Simulate(DraNodes(1, 1));
  v.StartRival(0s);
  v.DelayWatch("resourceclaims", 20s);
  v.Create(kClaimKind, ClaimJson("theirs", PartOfAGpu(16384)));
  v.Create(MakePod("theirs").Claim("theirs"));
  ASSERT_TRUE(v.Runs("theirs"));
  v.Create(Part("ours", "0.5"));
  EXPECT_TRUE(v.GetsEvent("ours", "has taken the device"));
  ASSERT_TRUE(Started(v, Part("small", "0.25")));
  EXPECT_EQ(v.Pod("ours")->node(), "");
}

// One GPU a node, here and below: kube-scheduler 1.34 allocates no shareable device after one that is too
// full (kubernetes/kubernetes#133705).
TEST_F(RealDraShares, SharesAndTheDefaultSchedulersClaimsFillTheSameGpusAtOnce) {
  RealTestbed& v = Launch({.nodes = 4, .gpus = 1, .backends = {"dra"}, .default_scheduler = true});
  for (const std::string& name : Names("theirs", 16)) v.Create(kClaimKind, ClaimJson(name, PartOfAGpu(6144)));
  std::vector<std::string> all;
  for (int i = 0; i < 16; ++i) {
    v.Create(MakePod(all.emplace_back(fmt::format("ours-{}", i))).Fraction("0.25"));
    v.Create(MakePod(all.emplace_back(fmt::format("theirs-{}", i))).Claim(fmt::format("theirs-{}", i)));
  }
  // Each pod that ends is room for which both schedulers have a pod waiting.
  for (int ended = 0; ended <= 12; ended += 4) {
    ASSERT_TRUE(v.Await([&] { return CountRunning(v, all) >= 16; }));
    EXPECT_EQ(CountRunning(v, all), 16);
    for (int i = 0; i < 4; ++i) {
      const auto running = std::ranges::find_if(all, [&](const std::string& pod) { return v.Running(pod); });
      v.Delete(*running);
      all.erase(running);
    }
  }
  EXPECT_TRUE(v.AllRun(all));
}

TEST_F(RealDraShares, TheWebhookRefusesAnAllocationOverAShareAndADryRunMakesNoClaim) {
  RealTestbed& v = Share(DraNodes(1, 2));
  const ApiResponse dry = v.Call({"POST", kPods.Path("default") + "?dryRun=All", Part("dry", "0.5").Json()});
  EXPECT_THAT(Object(dry.body).any_claim(), StartsWith("share-"));
  ASSERT_TRUE(Started(v, Part("ours", "0.5")));
  const std::string taken = Allocated(v, "ours", "device");
  EXPECT_THAT(v.All("resourceclaims"), SizeIs(1));

  v.Create(kClaimKind, ClaimJson("theirs"));
  const auto allocate = [&](std::string_view device) {
    return v.Patch(kClaimKind.Path("default", "theirs") + "/status",
                   fmt::format(R"({{"status":{{"allocation":{}}}}})", AllocationJson("node-0", device)));
  };
  EXPECT_THAT(allocate(taken).Message(), HasSubstr("beside a share"));
  EXPECT_TRUE(allocate(taken == "gpu-0" ? "gpu-1" : "gpu-0").ok());
}

TEST_F(RealDraShares, PlainGpuPodsRunThroughAnExtendedResourceClaimAndReclaim) {
  RealTestbed& v = Share({DraNodes(2, 1).front(), DraNodes(2, 1).back(), {"hami", 1, "hami"}});
  ASSERT_TRUE(Started(v, Part("share", "0.5").Priority(0)));
  ASSERT_TRUE(Started(v, Whole("whole").Priority(1)));
  EXPECT_THAT(v.Pod("whole")->node(), StartsWith("node-"));
  EXPECT_NE(v.GpusOf("whole"), v.GpusOf("share"));
  v.Create(Part("large", "0.6").Priority(0));
  EXPECT_TRUE(v.WaitsFor("large", "not enough free GPU memory"));
  ASSERT_TRUE(Started(v, Whole("urgent").Priority(1)));
  EXPECT_TRUE(v.Goes("share"));
  // kube-scheduler's DRA plugin would find no node for this one.
  EXPECT_TRUE(
      Started(v, MakePod("vgpu").Annotate("allot.gpu/backend", "hami").Limit("nvidia.com/gpumem", "600")));
}

TEST_F(RealDraShares, WithoutTheGateWhyAndDoctorNameIt) {
  RealTestbed& v = Launch({.nodes = 1, .backends = {"dra"}, .dra_gates = false});
  v.Create(Half("half"));
  ASSERT_TRUE(v.WaitsFor("half", "no consumable capacity"));
  EXPECT_THAT(v.Allot({"why", "half"}).out, HasSubstr("DRAConsumableCapacity=true"));
  const Output doctor = v.Allot({"doctor"});
  EXPECT_FALSE(doctor.ok());
  EXPECT_THAT(doctor.out, HasSubstr("DRAConsumableCapacity=true"));
}

}  // namespace
}  // namespace allot::test
