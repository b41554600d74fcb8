// Shares that the node caps, and what every sharing container is told.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Enforcement : public Scenario {};
class SimulatedEnforcement : public ScenarioBase {};

MakePod Enforced(MakePod pod) { return pod.Annotate("allot.gpu/enforce", "true"); }

void LabelNode(Testbed& v, std::string_view node, std::string_view key, std::string_view value) {
  v.Patch(kNodes.Path("", node), fmt::format(R"({{"metadata":{{"labels":{{"{}":"{}"}}}}}})", key, value));
}

std::vector<std::string> ValuesOf(const Testbed& v, const std::string& pod,
                                  std::string_view container = "main") {
  return {v.Env(pod, "ALLOT_GPU_MEMORY_MIB", container), v.Env(pod, "ALLOT_GPU_FRACTION", container)};
}

TEST_P(Enforcement, APodWaitsForANodeThatCanCapItAndGetsItsShareAsTheCap) {
  Testbed& v = Start(Nodes(3, 1));
  v.Create(
      Enforced(Half("a")).MergeContainer(R"({"env":[{"name":"NVIDIA_GPU_MEMORY_LIMIT","value":"24000"}]})"));
  ASSERT_TRUE(v.WaitsFor("a", "cannot enforce"));
  LabelNode(v, "node-1", "allot.gpu/enforces-memory", "true");
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_EQ(v.Pod("a")->node(), "node-1");
  EXPECT_EQ(v.Env("a", "NVIDIA_GPU_MEMORY_LIMIT"), "12288");
  EXPECT_EQ(v.Env("a", "NVIDIA_GPU_MEMORY_REQUEST"), "12288");
  EXPECT_THAT(ValuesOf(v, "a"), ElementsAre("12288", "0.9375"));  // Of the cap, less a context.
  EXPECT_TRUE(v.GetsEvent("a", "Given 12288 MiB of GPU GPU-node-1-0, which is enforced"));
}

TEST_P(Enforcement, WithoutItTheFractionIsOfTheCardAndNoCapIsSet) {
  Testbed& v = Start(Nodes(1, 1));
  ASSERT_TRUE(
      Started(v, Half("a").MergeContainer(R"({"env":[{"name":"NVIDIA_GPU_MEMORY_LIMIT","value":""}]})")));
  EXPECT_THAT(v.Pod("a")->Annotation(kNodeRecord).Str(), Not(HasSubstr("NVIDIA_GPU_MEMORY")));
  EXPECT_THAT(ValuesOf(v, "a"), ElementsAre("12288", "0.46875"));
  EXPECT_TRUE(v.GetsEvent("a", "which is not enforced"));
}

TEST_P(Enforcement, AVgpuBackendEnforcesEachContainersOwnShare) {
  Testbed& v = Start(Nodes(1, 1, "hami"));
  LabelNode(v, "node-0", "allot.gpu/enforces-memory", "false");  // As an agent says of an old driver.
  MakePod pod =
      Enforced(MakePod("a")).Annotate("allot.gpu/backend", "hami").Limit("nvidia.com/gpumem", "6144");
  ASSERT_TRUE(Started(v, pod.Container("second").Limit("nvidia.com/gpumem", "1000")));
  EXPECT_THAT(ValuesOf(v, "a"), ElementsAre("6144", "0.875"));
  EXPECT_THAT(ValuesOf(v, "a", "second"), ElementsAre("1000", "0.5"));
  EXPECT_THAT(v.Pod("a")->Annotation(kNodeRecord).Str(), Not(HasSubstr("NVIDIA_GPU_MEMORY")));
  EXPECT_TRUE(v.GetsEvent("a", "which is enforced"));
}

TEST_P(Enforcement, ARequestForANodeThatCannotIsRefused) {
  Testbed& v = Start(Nodes(1, 1));
  v.BindByHand(Enforced(Half("a")), "node-0", {"g"});
  EXPECT_THAT(v.Outcome("a"), HasSubstr("cannot enforce"));
  EXPECT_EQ(v.Pod("a")->node(), "");
}

ALLOT_ON_BOTH_TESTBEDS(Enforcement);

TEST_F(SimulatedEnforcement, ANewDriverCountsOnlyWithANewToolkitAndALabelOverridesBoth) {
  Simulation& v = Simulate(Nodes(3, 1), {"enforce=true"});
  constexpr Resource kPolicies{"nvidia.com/v1", "clusterpolicies"};
  for (const auto& [node, driver] : {std::pair("node-0", "610"), {"node-1", "615"}, {"node-2", "615"}})
    LabelNode(v, node, "nvidia.com/cuda.driver-version.major", driver);
  LabelNode(v, "node-1", "allot.gpu/enforces-memory", "false");
  v.Create(kPolicies, R"({"metadata":{"name":"policy"},"spec":{"toolkit":{"version":"v1.20.0"}}})");
  v.Create(MakePod("a").Fraction("0.75"));
  ASSERT_TRUE(v.WaitsFor("a", "cannot enforce"));
  v.Patch(kPolicies.Path("", "policy"), R"({"spec":{"toolkit":{"version":"v1.20.1-ubuntu22.04"}}})");
  ASSERT_TRUE(v.RunUntil([&] { return v.Running("a"); }, 5s));
  EXPECT_EQ(v.Pod("a")->node(), "node-2");
  v.Create(MakePod("b").Fraction("0.75"));
  v.RunFor(1min);
  EXPECT_FALSE(v.Running("b"));
}

TEST_F(SimulatedEnforcement, ANodeThatLosesTheAbilityDuringABindGetsNoCappedPod) {
  Simulation& v = Simulate(Nodes(1, 1));
  LabelNode(v, "node-0", "allot.gpu/enforces-memory", "true");
  v.network().weather.reply_delay = [](const ApiRequest& request) {
    return request.body.find("allot.gpu/attempt") != std::string::npos ? 2s : 0s;
  };
  v.Create(Enforced(Half("a")));
  ASSERT_TRUE(v.Await([&] { return static_cast<bool>(v.Pod("a")->Annotation("allot.gpu/attempt")); }));
  LabelNode(v, "node-0", "allot.gpu/enforces-memory", "false");
  EXPECT_TRUE(v.GetsEvent("a", "can no longer enforce"));
  EXPECT_EQ(v.Pod("a")->node(), "");
}

TEST_F(SimulatedEnforcement, AFractionOfAGpuOfUnknownSizeIsCappedOnceTheSizeIsLearned) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.Patch(kNodes.Path("", "node-0"),
          R"({"metadata":{"labels":{"nvidia.com/gpu.memory":null,"allot.gpu/enforces-memory":"true"}}})");
  v.RunFor(1s);
  ASSERT_TRUE(Started(v, Enforced(MakePod("a").Fraction("0.1"))));
  EXPECT_EQ(v.Env("a", "NVIDIA_GPU_MEMORY_LIMIT"), "2457");
}

TEST_F(SimulatedEnforcement, HeadroomIsNotPartOfTheShareButIsOfTheCard) {
  Simulation& v = Simulate(Nodes(1, 1), {"reservation.headroom=576"});
  ASSERT_TRUE(Started(v, Half("a")));
  EXPECT_THAT(ValuesOf(v, "a"), ElementsAre("12000", "0.457031"));  // (12000 - 768) / 24576
}

}  // namespace
}  // namespace allot::test
