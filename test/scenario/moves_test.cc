// A move is an eviction whose replacement has room held for it.
#include "test/harness/support/slices.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

MakePod Replica(const std::string& name, std::string_view fraction, std::string_view owner = {}) {
  return MakePod(name).Fraction(fraction).ReplicaOf(owner.empty() ? name : owner);
}

class Moves : public ScenarioBase, public ::testing::WithParamInterface<const char*> {
 protected:
  // Two GPUs, with 0.3 on the one and 0.6, which has no controller, on the other.
  Simulation& Fragment(std::vector<std::string> settings = {},
                       const MakePod& small = Replica("small", "0.3")) {
    std::vector<NodeSpec> nodes = Nodes(2, 1, GetParam());
    for (NodeSpec& node : nodes) node.mode = node.backend == "dra" ? "shared" : "";
    settings.insert(settings.begin(), {"defrag.enabled=true", "defrag.after=1s", "policy=spread",
                                       fmt::format("backend={}", GetParam())});
    Simulation& v = Simulate(nodes, settings);
    EXPECT_TRUE(Started(v, MakePod("fixed").Fraction("0.6")));
    EXPECT_TRUE(Started(v, small));
    return v;
  }
};

INSTANTIATE_TEST_SUITE_P(, Moves, ::testing::Values("reservation", "hami", "dra"),
                         [](const auto& info) { return info.param; });

TEST_P(Moves, TheRoomIsHeldForTheReplacementAgainstAllOthers) {
  Simulation& v = Fragment();
  ASSERT_TRUE(Started(v, MakePod("large").Fraction("1")));
  EXPECT_THAT(v.Events("small"),
              HasSubstr("replacement has room on node " + std::string(v.Pod("fixed")->node())));
  v.Create(MakePod("rival").Fraction("0.3").Priority(0));
  v.RunFor(30s);
  EXPECT_TRUE(Started(v, Replica("again", "0.3", "small")));
  EXPECT_FALSE(v.Running("rival"));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

// Whether the pod whose claim is late is also kept from being bound.
class MovesOnDra : public ScenarioBase, public ::testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(, MovesOnDra, ::testing::Bool());

TEST_P(MovesOnDra, NoneGoesToRoomThatALateClaimHasTaken) {
  std::vector<NodeSpec> nodes = Nodes(2, 1, "dra");
  for (NodeSpec& node : nodes) node.mode = "shared";
  Simulation& v = Simulate(nodes, {"defrag.enabled=true", "defrag.after=1s", "policy=spread", "backend=dra"});
  ASSERT_TRUE(Started(v, PinTo(MakePod("fixed").Fraction("0.6"), "node-0")));
  ASSERT_TRUE(Started(v, Replica("small", "0.3")));
  v.StartRival(0s);
  v.Create(kClaimKind, ClaimJson("theirs", PartOfAGpu(6144)));
  v.RunFor(1s);
  v.DelayWatch("resourceclaims", 20s);
  MakePod rival = PinTo(MakePod("rival").Claim("theirs"), "node-0");
  if (GetParam()) rival.Merge(R"({"spec":{"schedulingGates":[{"name":"example.com/hold"}]}})");
  v.Create(rival);
  ASSERT_TRUE(
      v.Await([&] { return static_cast<bool>(v.Find("resourceclaims", "default/theirs")->device()); }));
  ASSERT_TRUE(GetParam() || v.Runs("rival"));
  ASSERT_EQ(v.Pod("rival")->node(), GetParam() ? "" : "node-0");
  v.Create(MakePod("large").Fraction("1"));
  v.RunFor(1min);
  EXPECT_EQ(v.oracle.evictions(), 0);
  if (!GetParam()) return;
  v.Delete("rival");  // The oracle would take its allocation for a leftover.
  v.Call({"DELETE", kClaimKind.Path("default", "theirs")});
}

TEST_P(Moves, TheRoomIsGivenUpIfNoReplacementComes) {
  Simulation& v = Fragment();
  ASSERT_TRUE(Started(v, MakePod("large").Fraction("1")));
  EXPECT_TRUE(Started(v, MakePod("rival").Fraction("0.3")));
}

TEST_P(Moves, ASuccessorHoldsTheRoomOfAPodThatIsStillTerminating) {
  Simulation& v = Fragment({}, Replica("small", "0.3")
                                   .Annotate(kLinger, "true")
                                   .Merge(R"({"spec":{"terminationGracePeriodSeconds":300}})"));
  v.Create(MakePod("large").Fraction("1"));
  ASSERT_TRUE(v.Await([&] { return v.oracle.evictions() == 1; }));
  v.CrashOperator();
  v.Create(MakePod("rival").Fraction("0.3"));
  v.RunFor(15s);
  EXPECT_TRUE(Started(v, Replica("again", "0.3", "small")));
  v.Delete("small", /*force=*/true);
  EXPECT_TRUE(v.Runs("large"));
}

TEST_P(Moves, AReplacementIsNotMovedAgainWithinTheHour) {
  Simulation& v = Fragment();
  ASSERT_TRUE(Started(v, MakePod("large").Fraction("1")));
  ASSERT_TRUE(Started(v, Replica("again", "0.3", "small")));
  v.CrashOperator();
  v.Delete("large");
  ASSERT_TRUE(Started(v, MakePod("other").Fraction("0.6")));
  v.Delete("fixed");
  v.Create(MakePod("next").Fraction("1"));
  v.RunFor(55min);
  EXPECT_EQ(v.oracle.evictions(), 1);
  v.RunFor(6min);
  EXPECT_TRUE(v.Running("next"));
}

TEST_P(Moves, NoneIsMadeAtARateLimitOfNone) {
  Simulation& v = Fragment({"defrag.movesPerHour=0"});
  v.Create(MakePod("large").Fraction("1"));
  v.RunFor(1min);
  EXPECT_EQ(v.oracle.evictions(), 0);
}

TEST_P(Moves, AnOrderIsJudgedBeforeItIsCarriedOut) {
  Simulation& v = Fragment({"defrag.enabled=false"});
  const auto order = [&v](const std::string& name, const std::string& beside) {
    const PodFacts& host = v.oracle.pods().at(v.Pod(beside)->meta.uid);
    const std::string node(v.Pod(name)->node());
    v.Patch(kNodes.Path("", node),
            AnnotationPatch("allot.gpu/moves",
                            fmt::format(R"({{"at":"{}","moves":[{{"uid":"{}","node":"{}","gpus":["{}"]}}]}})",
                                        FormatTime(v.clock.WallNow()), v.Pod(name)->meta.uid, host.node,
                                        (host.by_uuid ? host.told : host.gpu_groups).front())));
    v.RunFor(5s);
    return v.Find("nodes", node)->Annotation("allot.gpu/moves").Str();
  };
  EXPECT_THAT(order("fixed", "small"), HasSubstr("pod default/fixed has no controller"));
  EXPECT_THAT(order("small", "small"), HasSubstr("would stay"));
  EXPECT_EQ(order("small", "fixed"), "");
  ASSERT_TRUE(v.Goes("small"));
  ASSERT_TRUE(Started(v, Replica("again", "0.3", "small")));
  EXPECT_EQ(v.GpusOf("again"), v.GpusOf("fixed"));
}

}  // namespace
}  // namespace allot::test
