// A pod's bind begins before it has a BindRequest.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class HeadStart : public ScenarioBase {
 protected:
  // One node, whose two GPUs each have room for one more pod.
  Simulation& WithTwoSharedGpus() {
    Simulation& v = Simulate(Nodes(1, 2));
    EXPECT_TRUE(Started(v, MakePod("fuller").Fraction("0.7")));
    EXPECT_TRUE(Started(v, MakePod("emptier").Fraction("0.6")));
    return v;
  }
  static MakePod Joiner() { return MakePod("joiner").Fraction("0.3"); }
  static std::string GroupOf(const Simulation& v, const std::string& pod) {
    return v.Pod(pod)->Label("runai-gpu-group").Str();
  }
};

TEST_F(HeadStart, TheLabelsAndTheLeaseOverlapTheRequestAndTheCaps) {
  Simulation& v = WithTwoSharedGpus();
  v.network().weather.reply_delay = [](const ApiRequest&) { return 200ms; };
  v.Create(Joiner());
  EXPECT_TRUE(v.RunUntil([&] { return !v.Pod("joiner")->node().empty(); }, 500ms));
}

TEST_F(HeadStart, APlainPodWaitsForOneTripBeforeItsBinding) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.network().weather.reply_delay = [](const ApiRequest&) { return 200ms; };
  v.Create(Whole("plain"));
  EXPECT_TRUE(v.RunUntil([&] { return !v.Pod("plain")->node().empty(); }, 300ms));
}

TEST_F(HeadStart, ARequestThatComesLateHasTheCapsReadAgain) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.DelayWatch("queues", 30s);
  v.network().weather.fate = [](const ApiRequest& request) {
    return request.path.ends_with("/bindrequests") ? Fate::kThrottled : Fate::kServed;
  };
  v.Create(Whole("late"));
  v.RunFor(1100ms);
  v.Create(kQueueKind, QueueJson("default", R"({"limit":{"gpu":"0"}})"));
  v.network().weather.fate = nullptr;
  EXPECT_THAT(v.Outcome("late"), StartsWith("Failed: queue default"));
}

TEST_F(HeadStart, TheLabelsGoIfNoRequestFollows) {
  Simulation& v = WithTwoSharedGpus();
  v.Forbid("POST", "/bindrequests", 1);
  v.Create(Joiner());
  ASSERT_TRUE(v.RunUntil([&] { return !GroupOf(v, "joiner").empty(); }, 100ms));
  v.Patch(kNodes.Path("", "node-0"), R"({"spec":{"unschedulable":true}})");
  EXPECT_TRUE(v.RunUntil([&] { return GroupOf(v, "joiner").empty(); }, 5s));
  EXPECT_FALSE(v.Pod("joiner")->Annotation("allot.gpu/attempt"));
}

TEST_F(HeadStart, IsOfNoUseToARequestForAnotherGpu) {
  Simulation& v = WithTwoSharedGpus();
  v.network().weather.fate = [](const ApiRequest& request) {
    return request.path.ends_with("/bindrequests") ? Fate::kThrottled : Fate::kServed;
  };
  v.Create(Joiner());
  ASSERT_TRUE(v.RunUntil([&] { return GroupOf(v, "joiner") == GroupOf(v, "fuller"); }, 100ms));
  v.Create(kRequestKind,
           BindRequestFor("joiner", v.Pod("joiner")->meta.uid, "node-0", {GroupOf(v, "emptier")}, "0.30"));
  ASSERT_TRUE(v.Runs("joiner"));
  EXPECT_EQ(v.GpusOf("joiner"), v.GpusOf("emptier"));
  EXPECT_EQ(GroupOf(v, "joiner"), GroupOf(v, "emptier"));
}

TEST_F(HeadStart, WithoutAFlagIsOfNoUseOnceTheNodeSharesAGpu) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.network().weather.fate = [](const ApiRequest& request) {
    const bool held_up =
        request.path.ends_with("/bindrequests") && request.body.find("Regular") != std::string::npos;
    return held_up ? Fate::kThrottled : Fate::kServed;
  };
  v.Create(Whole("plain"));
  v.RunFor(50ms);
  ASSERT_TRUE(Started(v, Half("sharer")));
  v.network().weather.fate = nullptr;
  ASSERT_TRUE(v.Runs("plain"));
  EXPECT_TRUE(v.Pod("plain")->Annotation("allot.gpu/attempt"));
}

TEST_F(HeadStart, IsOfNoUseToALeaderThatHasLostTheLease) {
  Simulation& v = WithTwoSharedGpus();
  int bindings = 0;
  v.network().weather.fate = [&bindings](const ApiRequest& request) {
    bindings += static_cast<int>(request.path.ends_with("/binding"));
    return Fate::kServed;
  };
  v.Patch(kLeases.Path("allot-system", "allot"), R"({"spec":{"holderIdentity":"successor"}})");
  v.Create(Joiner());
  ASSERT_TRUE(v.RunUntil([&] { return !GroupOf(v, "joiner").empty(); }, 100ms));
  v.RunFor(1s);
  EXPECT_EQ(bindings, 0);
  v.network().weather.fate = nullptr;
  EXPECT_TRUE(v.Runs("joiner"));
}

}  // namespace
}  // namespace allot::test
