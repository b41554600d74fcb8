// With fairShare.halfLife, a queue that has had the idle GPUs yields them.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class PastUse : public ScenarioBase {
 protected:
  // Red has all eight GPUs for half an hour. Returns how many blue gets when it then wants them all.
  int BluesPart(const std::string& half_life, std::string_view red_spec = "{}", bool crash = false) {
    Simulation& v = Simulate(Nodes(1, 8), {"fairShare.halfLife=" + half_life});
    v.Create(kQueueKind, QueueJson("red", red_spec));
    v.Create(kQueueKind, QueueJson("blue", "{}"));
    for (const std::string& name : Names("red", 8)) EXPECT_TRUE(Started(v, Whole(name).Queue("red")));
    v.RunFor(30min);
    if (crash) v.CrashOperator();
    for (const std::string& name : Names("blue", 8)) v.Create(Whole(name).Queue("blue"));
    v.RunFor(40s);
    return CountRunning(v, Names("blue", 8));
  }
};

TEST_F(PastUse, DoesNotCountByDefault) { EXPECT_EQ(BluesPart("0"), 4); }

// Red has had 7/8 of the past, so it weighs 1 - 7/8 to blue's 1.
TEST_F(PastUse, TheQueueThatHadTheIdleGpusYieldsThem) { EXPECT_EQ(BluesPart("10m"), 7); }

TEST_F(PastUse, IsRememberedByASuccessor) { EXPECT_EQ(BluesPart("10m", "{}", true), 7); }

TEST_F(PastUse, WeighsLittleBesideALongHalfLife) { EXPECT_EQ(BluesPart("7d"), 4); }

TEST_F(PastUse, TakesNothingFromAQuota) { EXPECT_EQ(BluesPart("10m", R"({"quota":{"gpu":"7"}})"), 0); }

}  // namespace
}  // namespace allot::test
