// The vGPU backends, and device spread.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Devices = Scenario;
using SimulatedDevices = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Devices);

MakePod Vgpu(std::string_view name, std::string_view backend, std::string_view mib) {
  return MakePod(name).Annotate("allot.gpu/backend", backend).Limit("nvidia.com/gpumem", mib);
}

TEST_P(Devices, PodsThatStartTogetherEachGetTheirOwnLimit) {
  Testbed& v = Start({{"node-0", 2, "hami"}, {"node-1", 2, "volcano"}});
  for (const std::string backend : {"hami", "volcano"}) {
    v.Create(Vgpu(backend + "-large", backend, "24576"));
    v.Create(Vgpu(backend + "-small", backend, "600"));
    ASSERT_TRUE(v.AllRun({backend + "-large", backend + "-small"}));
    EXPECT_EQ(v.Env(backend + "-large", "CUDA_DEVICE_MEMORY_LIMIT_0"), "24576m");
    EXPECT_EQ(v.Env(backend + "-small", "CUDA_DEVICE_MEMORY_LIMIT_0"), "600m");
  }
}

TEST_P(Devices, AnySyntaxRunsOnAnyBackend) {
  Testbed& v = Start({{"reservation", 1}, {"hami", 1, "hami"}, {"volcano", 1, "volcano"}});
  for (const std::string backend : {"reservation", "hami", "volcano"}) {
    for (MakePod pod : {MakePod(backend + "-kai").Fraction("0.25"),
                        MakePod(backend + "-hami").Limit("nvidia.com/gpumem-percentage", "25"),
                        MakePod(backend + "-volcano").Limit("volcano.sh/vgpu-memory", "6144")}) {
      ASSERT_TRUE(Started(v, pod.Annotate("allot.gpu/backend", backend)));
      EXPECT_THAT(v.GpusOf(pod.name()), ElementsAre("GPU-" + backend + "-0"));
      EXPECT_EQ(v.Env(pod.name(), backend == "reservation" ? "GPU_PORTION" : "CUDA_DEVICE_MEMORY_LIMIT_0"),
                backend == "reservation" ? "0.25" : "6144m");
    }
  }
}

TEST_P(Devices, ContainersAndSidecarsOnOneGpuStillCountAfterARestart) {
  Testbed& v = Start(Nodes(1, 1, "hami"));
  MakePod pod = Vgpu("many", "hami", "8000").Container("second").Limit("nvidia.com/gpumem", "7000");
  pod.Sidecar("sidecar")
      .Limit("nvidia.com/gpumem", "6000")
      .InitContainer("setup")
      .Limit("nvidia.com/gpumem", "18000");
  ASSERT_TRUE(Started(v, pod));
  EXPECT_EQ(v.Env("many", "CUDA_DEVICE_MEMORY_LIMIT_0", "sidecar"), "6000m");
  v.CrashOperator();
  v.Create(Vgpu("too-large", "hami", "3577"));
  EXPECT_TRUE(v.WaitsFor("too-large", "not enough free GPU memory"));
  EXPECT_TRUE(Started(v, Vgpu("exact", "hami", "3576")));
}

TEST_P(Devices, ALockHolderThatIsDeletedFreesTheNodeWhileOtherNodesGoOn) {
  Testbed& v = Start(Nodes(2, 1, "hami"));
  const auto lock = [&] { return v.Find("nodes", "node-0")->Annotation("hami.io/mutex.lock").Str(); };
  v.SetFault("node-0", "stall");
  v.Create(PinTo(Vgpu("holder", "hami", "100"), "node-0"));
  ASSERT_TRUE(
      v.Await([&] { return !v.Pod("holder")->node().empty() && lock().ends_with(",default,holder"); }));
  v.Create(PinTo(Vgpu("next", "hami", "200"), "node-0"));
  ASSERT_TRUE(Started(v, PinTo(Vgpu("elsewhere", "hami", "300"), "node-1")));
  EXPECT_EQ(v.Pod("next")->node(), "");

  v.Delete("holder", /*force=*/true);
  ASSERT_TRUE(v.Await([&] { return lock().ends_with(",default,next"); }));
  v.SetFault("node-0", "");
  ASSERT_TRUE(v.Runs("next"));
  EXPECT_EQ(v.Env("next", "CUDA_DEVICE_MEMORY_LIMIT_0"), "200m");
}

TEST_F(SimulatedDevices, AnotherSchedulersLockIsLeftAloneUntilItExpires) {
  Simulation& v = Simulate(Nodes(1, 1, "hami"));
  v.Create(MakePod("theirs").Scheduler("another").Limit("nvidia.com/gpumem", "100"));
  v.Patch(kNodes.Path("", "node-0"),
          AnnotationPatch("hami.io/mutex.lock", FormatTime(v.clock.WallNow()) + ",default,theirs"));
  v.Create(Vgpu("ours", "hami", "200"));
  v.RunFor(290s);
  EXPECT_EQ(v.Pod("ours")->node(), "");
  EXPECT_TRUE(v.Runs("ours"));
}

// A leader that has been deposed, and does not know, sees its successor's lock for the pod that it is
// binding.
TEST_F(SimulatedDevices, ALockOfALaterAttemptStaysUntilThatAttemptIsVoid) {
  Simulation& v = Simulate(Nodes(1, 1, "hami"), {"backend=hami"});
  v.network().weather.reply_delay = [](const ApiRequest& request) {
    return request.body.find("allot.gpu/attempt") != std::string::npos ? 1s : 0s;
  };
  v.Create(Half("a"));
  const auto attempt = [&v] { return v.Pod("a")->Annotation("allot.gpu/attempt").Str(); };
  ASSERT_TRUE(v.Await([&] { return !attempt().empty(); }));
  const std::string later = MergeJson(attempt(), R"({"id":"later"})");
  v.Annotate("a", "allot.gpu/attempt", later);
  v.Patch(kNodes.Path("", "node-0"),
          AnnotationPatch("hami.io/mutex.lock", FormatTime(v.clock.WallNow()) + ",default,a"));
  v.api.AddObserver([attempt, later](std::string_view kind, const ObjectPtr&, const ObjectPtr& node) {
    if (kind == "nodes" && !node->Annotation("hami.io/mutex.lock")) EXPECT_NE(attempt(), later);
  });
  EXPECT_TRUE(v.Runs("a"));
}

TEST_F(SimulatedDevices, ALockIsNotKeptForANamesakeThatAllotSchedules) {
  Simulation& v = Simulate(Nodes(1, 1, "hami"));
  v.Create(MakePod("namesake").Scheduler().Cpu("1000"));
  v.Patch(kNodes.Path("", "node-0"),
          AnnotationPatch("hami.io/mutex.lock", FormatTime(v.clock.WallNow()) + ",default,namesake"));
  v.Create(Vgpu("next", "hami", "200"));
  EXPECT_TRUE(v.RunUntil([&] { return v.Running("next"); }, 10s));
}

TEST_F(SimulatedDevices, APodThatTheKubeletFailsLeavesNoWorkListToCaptureTheNext) {
  Simulation& v = Simulate(Nodes(1, 1, "volcano"));
  v.SetFault("node-0", "stall");
  v.Create(Vgpu("failed", "volcano", "100"));
  ASSERT_TRUE(v.Await([&] { return !v.Pod("failed")->node().empty(); }));
  v.Patch(kPods.Path("default", "failed") + "/status", R"({"status":{"phase":"Failed"}})");
  v.SetFault("node-0", "");
  ASSERT_TRUE(Started(v, Vgpu("next", "volcano", "200")));
  EXPECT_EQ(v.Env("next", "CUDA_DEVICE_MEMORY_LIMIT_0"), "200m");
}

// The simulated plugin must be able to go wrong, or the tests above prove nothing.
TEST(SimulatedPluginTest, SwapsLimitsIfTwoPodsAreUnconsumedAtOnce) {
  Simulation v({.nodes = Nodes(1, 2, "volcano")});
  v.SetFault("node-0", "stall");
  v.RunFor(1s);
  for (const auto& [name, mib, time] : {std::tuple("a", "24576", "2"), std::tuple("b", "600", "1")}) {
    const std::string devices = fmt::format("GPU-node-0-0,NVIDIA,{},0:", mib);
    MakePod pod = MakePod(name)
                      .OnNode("node-0")
                      .Limit("volcano.sh/vgpu-number", "1")
                      .Limit("volcano.sh/vgpu-memory", mib);
    v.Create(pod.Annotate("volcano.sh/vgpu-node", "node-0")
                 .Annotate("volcano.sh/vgpu-time", time)
                 .Annotate("volcano.sh/devices-to-allocate", devices));
  }
  v.SetFault("node-0", "");
  ASSERT_TRUE(v.AllRun({"a", "b"}));
  EXPECT_EQ(v.Env("a", "CUDA_DEVICE_MEMORY_LIMIT_0"), "600m");
  EXPECT_THAT(v.oracle.violations(),
              ::testing::Contains(HasSubstr("asked for 24576 MiB and got a limit of 600")));
}

TEST_P(Devices, AMalformedRegistrationCostsOneGpuAndRaisesAnEvent) {
  Testbed& v = Start(Nodes(1, 2, "volcano"));
  v.Patch(kNodes.Path("", "node-0"),
          AnnotationPatch("volcano.sh/node-vgpu-register",
                          "GPU-node-0-0,ten,24576,NVIDIA-L4,true:GPU-node-0-1,10,24576,NVIDIA-L4,true:"));
  ASSERT_TRUE(v.GetsEvent("node-0", "GPU-node-0-0,ten"));
  ASSERT_TRUE(Started(v, Vgpu("a", "volcano", "100")));
  EXPECT_THAT(v.GpusOf("a"), ElementsAre("GPU-node-0-1"));
}

TEST_P(Devices, SpreadHoldsInBothDirectionsOnEveryBackendAndAfterARestart) {
  Testbed& v = Start({{"reservation", 2}, {"hami", 2, "hami"}, {"volcano", 2, "volcano"}});
  const auto member = [](const std::string& backend, const std::string& name) {
    return Vgpu(backend + name, backend, "600").Group(backend);
  };
  for (const std::string backend : {"reservation", "hami", "volcano"}) {
    v.Create(member(backend, "-asks").Annotate("volcano.sh/vgpu-podgroup-policy", "spread"));
    v.Create(member(backend, "-asks-too").Annotate("allot.gpu/spread", "true"));
    ASSERT_TRUE(v.AllRun({backend + "-asks", backend + "-asks-too"}));
    EXPECT_NE(v.GpusOf(backend + "-asks"), v.GpusOf(backend + "-asks-too"));
  }
  v.CrashOperator();
  for (const std::string backend : {"reservation", "hami", "volcano"}) {
    v.Create(member(backend, "-indifferent"));
    EXPECT_TRUE(v.WaitsFor(backend + "-indifferent", "hold a member of the pod's group"));
  }
}

TEST_F(SimulatedDevices, TheSettingDecidesWhetherAGroupIsSpreadOrPacked) {
  for (const bool spread : {true, false}) {
    Simulation& v =
        Simulate(Nodes(1, 2, "volcano"), {"policy=binpack", fmt::format("podGroupDeviceSpread={}", spread)});
    for (const char* name : {"a", "b"})
      v.Create(Vgpu(name, "volcano", "600").Annotate("scheduling.k8s.io/group-name", "job"));
    ASSERT_TRUE(v.AllRun({"a", "b"}));
    EXPECT_EQ(v.GpusOf("a") != v.GpusOf("b"), spread);
  }
}

TEST_P(Devices, SpreadIgnoresFinishedPodsOtherNamespacesAndPodsInNoGroup) {
  Testbed& v = Start(Nodes(1, 1, "volcano"));
  const auto spreading = [](std::string_view name) {
    return Vgpu(name, "volcano", "600").Annotate("allot.gpu/spread", "true");
  };
  v.Create(spreading("finished").Group("job").Annotate(kExitCode, "0"));
  ASSERT_TRUE(v.Await([&] { return v.Pod("finished")->finished(); }));
  EXPECT_TRUE(Started(v, spreading("member").Group("job")));
  EXPECT_TRUE(Started(v, spreading("abroad").Group("job").In("other")));
  EXPECT_TRUE(Started(v, spreading("loner")));
  EXPECT_TRUE(Started(v, spreading("another-loner")));
}

}  // namespace
}  // namespace allot::test
