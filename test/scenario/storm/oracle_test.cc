// The oracle must be able to fail. Each test plays a history in which only one eviction is wrong.
#include <gmock/gmock.h>

#include "test/harness/sim/simulation.h"

namespace allot::test {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

TEST(OracleTest, TheMemberOfAWholeGangMayNotBeEvicted) {
  Simulation v({.nodes = {{"node-0", 1}}});
  for (const char* name : {"a", "b"}) v.Create(MakePod(name).Fraction("0.5").Gang("job", 2));
  ASSERT_TRUE(v.AllRun({"a", "b"}));
  v.Evict("a");
  EXPECT_THAT(v.oracle.violations(), ElementsAre(StartsWith("P5: pod default/a")));
}

TEST(OracleTest, AVictimToSpareIsFoundThoughOtherPodsWait) {
  Simulation v({.nodes = {{"node-0", 2}}});
  const auto gated = [](const char* name) {
    return MakePod(name).Fraction("0.2").Merge(R"({"spec":{"schedulingGates":[{"name":"test"}]}})");
  };
  v.Create(MakePod("victim").Fraction("0.5"));
  ASSERT_TRUE(v.Runs("victim"));
  v.Create(gated("bystander"));
  v.Create(gated("pending"));
  v.Annotate(
      "pending", "allot.gpu/plan",
      fmt::format(
          R"({{"places":[{{"uid":"{}","node":"node-0","grants":[{{"device":"{}"}}]}}],"victims":[{{"uid":"{}"}}]}})",
          v.Pod("pending")->meta.uid, v.Pod("victim")->Label("runai-gpu-group").View(),
          v.Pod("victim")->meta.uid));
  v.Evict("victim");
  EXPECT_THAT(v.oracle.violations(), ElementsAre(StartsWith("P5: pod default/victim")));
}

}  // namespace
}  // namespace allot::test
