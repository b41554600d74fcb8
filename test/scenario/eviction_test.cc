// Queues, gangs, reclaim and preemption.
#include "operator/ledger/cluster.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Eviction = Scenario;
using SimulatedEviction = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Eviction);

class SimulatedGroup : public ScenarioBase {};

TEST_F(SimulatedGroup, APodThatChangesGroupIsNoLongerOfTheFirst) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, MakePod("a").Scheduler().OnNode("node-0").Gang("first", 2)));
  ASSERT_TRUE(v.Await([&] { return v.Books().FindGang("default/first").has_value(); }));
  v.Patch(kPods.Path("default", "a"), R"({"metadata":{"labels":{"allot.gpu/pod-group":"second"}}})");
  ASSERT_TRUE(v.Await([&] { return v.Books().FindGang("default/second").has_value(); }));
  EXPECT_FALSE(v.Books().FindGang("default/first"));
  v.Delete("a");
}

void AllowDisruptions(Testbed& v, std::string_view app, int count) {
  v.Create(kBudgetKind,
           fmt::format(R"({{"metadata":{{"name":"{0}","namespace":"default"}},)"
                       R"("spec":{{"minAvailable":1,"selector":{{"matchLabels":{{"app":"{0}"}}}}}}}})",
                       app));
  v.Patch(kBudgetKind.Path("default", app) + "/status",
          fmt::format(R"({{"status":{{"disruptionsAllowed":{}}}}})", count));
}

TEST_P(Eviction, OnlyTheNodeThatWorksLosesAPodByCpu) {
  Testbed& v = Start({{.name = "node-0", .cpu_milli = 1000}, {.name = "node-1", .cpu_milli = 3000}});
  ASSERT_TRUE(Started(v, PinTo(MakePod("small").Scheduler().Cpu("1"), "node-0")));
  ASSERT_TRUE(Started(v, PinTo(MakePod("large").Scheduler().Cpu("2"), "node-1")));
  ASSERT_TRUE(Started(v, MakePod("preemptor").Scheduler().Cpu("2").Priority(10)));
  EXPECT_TRUE(v.Running("small"));
  EXPECT_EQ(v.oracle.evictions(), 1);
  EXPECT_TRUE(
      v.GetsEvent("large", "to make room for pod default/preemptor: its priority is 10 and this pod's is 0"));
}

TEST_P(Eviction, OnlyTheNodeThatWorksLosesAPodByGpuShare) {
  Testbed& v = Start(Nodes(2, 1));
  ASSERT_TRUE(Started(v, PinTo(Half("fixed").Priority(10), "node-0")));
  ASSERT_TRUE(Started(v, PinTo(Half("useless-victim"), "node-0")));
  ASSERT_TRUE(Started(v, PinTo(MakePod("victim").Fraction("0.6").Priority(1), "node-1")));
  ASSERT_TRUE(Started(v, MakePod("preemptor").Fraction("0.8").Priority(10)));
  EXPECT_TRUE(v.Running("useless-victim"));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

// The second preemptor shows that planning has run, and has passed over the first.
TEST_P(Eviction, NodeTotalsAreNotEnoughAndAHopelessJobBlocksNoOther) {
  Testbed& v = Start(Nodes(1, 2));
  for (const std::string gpu : {"left", "right"}) {
    ASSERT_TRUE(Started(v, MakePod("fixed-" + gpu).Fraction("0.6").Priority(10)));
    ASSERT_TRUE(Started(v, MakePod("low-" + gpu).Fraction("0.4")));
  }
  v.Create(MakePod("hopeless").Fraction("0.7").Priority(10));
  ASSERT_TRUE(v.WaitsFor("hopeless", "not enough free GPU memory"));
  ASSERT_TRUE(Started(v, MakePod("modest").Fraction("0.4").Priority(2)));
  EXPECT_EQ(v.oracle.evictions(), 1);
  EXPECT_EQ(v.Pod("hopeless")->node(), "");
}

TEST_P(Eviction, ThreeOfFourMembersAreNotWorthAnEviction) {
  Testbed& v = Start(Nodes(1, 4));
  ASSERT_TRUE(Started(v, Whole("fixed").Priority(10)));
  for (const std::string& name : Names("low", 3)) ASSERT_TRUE(Started(v, Whole(name)));
  for (const std::string& name : Names("member", 4)) v.Create(Whole(name).Gang("job", 4).Priority(2));
  ASSERT_TRUE(v.WaitsFor("member-3", "gang does not fit as a whole"));
  ASSERT_TRUE(Started(v, Whole("sentinel").Priority(1)));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

TEST_P(Eviction, AGroupsLastPodsMakeWayForAWholeGpu) {
  Testbed& v = Start(Nodes(1, 1));
  for (const char* name : {"a", "b"}) ASSERT_TRUE(Started(v, Half(name)));
  ASSERT_TRUE(Started(v, Whole("preemptor").Priority(1)));
  EXPECT_THAT(v.Reservations(), IsEmpty());
  EXPECT_FALSE(v.Pod("preemptor")->Annotation("allot.gpu/plan"));
}

TEST_P(Eviction, ALowVgpuPodGoesForAHighOne) {
  Testbed& v = Start(Nodes(1, 1, "hami"));
  const auto vgpu = [](std::string_view name) {
    return MakePod(name).Annotate("allot.gpu/backend", "hami").WholeGpus(1);
  };
  ASSERT_TRUE(Started(v, vgpu("low")));
  ASSERT_TRUE(Started(v, vgpu("high").Priority(10)));
  EXPECT_FALSE(v.Pod("low"));
}

TEST_P(Eviction, AQueueTakesItsQuotaBackOnceAndThenAllIsQuiet) {
  Testbed& v = Start(Nodes(1, 4));
  v.Create(kQueueKind, QueueJson("one", R"({"quota":{"gpu":"3"}})"));
  v.Create(kQueueKind, QueueJson("two", R"({"quota":{"gpu":"1"}})"));
  const std::vector<std::string> borrowers = Names("one", 4);
  for (const std::string& name : borrowers)
    ASSERT_TRUE(Started(v, Whole(name).Queue("one").Annotate(kLinger, "true")));
  ASSERT_TRUE(v.Await([&] { return (*v.Find("queues", "one"))["status"]["borrowed"]["gpu"].View() == "1"; }));

  v.Create(Whole("owner").Queue("two"));
  ASSERT_TRUE(v.Await([&] { return CountRunning(v, borrowers) == 3; }));
  v.Create(Whole("replacement").Queue("one").Priority(0));
  ASSERT_TRUE(v.WaitsFor("replacement", "Insufficient nvidia.com/gpu"));
  const std::string victim =
      *std::ranges::find_if(borrowers, [&v](const std::string& name) { return !v.Running(name); });
  EXPECT_TRUE(v.GetsEvent(victim, R"(queue "two" takes back what queue "one" had borrowed)"));
  v.CrashOperator();  // The stored plan keeps the room from the replacement.
  v.Annotate(victim, kLinger, "");
  ASSERT_TRUE(v.Runs("owner"));
  ASSERT_THAT(v.Settle(), IsEmpty());
  EXPECT_EQ(v.oracle.evictions(), 1);
  EXPECT_EQ(v.Pod("replacement")->node(), "");
}

TEST_P(Eviction, TwoVictimsUnderOneBudgetMeanAnotherPlan) {
  Testbed& v = Start(Nodes(2, 1));
  for (const char* name : {"guarded-a", "guarded-b"})
    ASSERT_TRUE(Started(v, PinTo(Half(name).Label("app", "web"), "node-0")));
  for (const char* name : {"dearer-a", "dearer-b"})
    ASSERT_TRUE(Started(v, PinTo(Half(name).Priority(1), "node-1")));
  AllowDisruptions(v, "web", 1);
  ASSERT_TRUE(Started(v, Whole("preemptor").Priority(10)));
  EXPECT_EQ(CountRunning(v, {"guarded-a", "guarded-b"}), 2);
}

TEST_P(Eviction, OfTwoGangsThatEachNeedEverythingOneRunsWhole) {
  Testbed& v = Start(Nodes(2, 2));
  const std::vector<std::string> red = Names("red", 4);
  const std::vector<std::string> blue = Names("blue", 4);
  for (int i = 0; i < 4; ++i) {
    v.Create(MakePod(red[i]).Fraction("0.9").Gang("red", 4));
    v.Create(MakePod(blue[i]).Fraction("0.9").Gang("blue", 4));
  }
  ASSERT_TRUE(v.Await([&] { return CountRunning(v, red) == 4 || CountRunning(v, blue) == 4; }));
  const bool red_won = CountRunning(v, red) == 4;
  for (const std::string& name : red_won ? blue : red) EXPECT_FALSE(v.Request(name));
  for (const std::string& name : red_won ? red : blue) v.Delete(name);
  EXPECT_TRUE(v.AllRun(red_won ? blue : red));
}

TEST_P(Eviction, AGangHoldsNothingUntilAllItsMembersExist) {
  Testbed& v = Start(Nodes(1, 1));
  v.Create(MakePod("worker").Fraction("0.9").Gang("job", 2));
  ASSERT_TRUE(v.WaitsFor("worker", "waiting for the other members"));
  ASSERT_TRUE(Started(v, MakePod("passer-by").Fraction("0.9")));
  v.Delete("passer-by");
  v.Create(MakePod("launcher").Gang("job", 2));  // It has no GPU.
  EXPECT_TRUE(v.AllRun({"worker", "launcher"}));
}

TEST_P(Eviction, ALostMembersReplacementGoesFirstAndWithoutOneTheGangIsReleased) {
  Testbed& v = Start(Nodes(1, 2));
  for (const char* name : {"stays", "drained"})
    v.Create(Whole(name).Gang("job", 2).Annotate(kLinger, "true"));
  ASSERT_TRUE(v.AllRun({"stays", "drained"}));
  v.Annotate("stays", kLinger, "");
  v.Create(Whole("older-rival"));
  ASSERT_TRUE(v.WaitsFor("older-rival", "Insufficient"));
  v.Delete("drained");
  v.Create(Whole("replacement").Gang("job", 2));
  ASSERT_TRUE(v.Await([&] { return !v.WhyPending("replacement").empty(); }));
  v.Annotate("drained", kLinger, "");
  ASSERT_TRUE(v.AllRun({"stays", "replacement"}));

  v.Delete("replacement");
  EXPECT_TRUE(v.Goes("stays"));
  EXPECT_TRUE(v.GetsEvent("stays", "has had fewer than its 2 members for 6 s"));
}

TEST_P(Eviction, PodsWaitForTheirQueueAndItsDeletionEvictsNobody) {
  Testbed& v = Start(Nodes(1, 2));
  v.Create(kQueueKind, QueueJson("closed", R"({"namespaces":["other"]})"));
  ASSERT_TRUE(v.Await([&] { return v.Find("queues", "closed") && (*v.Find("queues", "closed"))["status"]; }));
  v.Create(Half("outsider").Queue("closed"));
  for (const char* name : {"a", "b"}) v.Create(Half(name).Queue("later"));
  EXPECT_TRUE(v.WaitsFor("outsider", "may not use its queue"));
  ASSERT_TRUE(v.WaitsFor("b", "does not exist"));

  v.Create(kQueueKind, QueueJson("later", R"({"limit":{"gpu":"0.5"}})"));
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_FALSE(v.Request("b"));
  v.Call({"DELETE", kQueueKind.Path("", "later")});
  v.Create(kQueueKind, QueueJson("owner", R"({"quota":{"gpu":"2"}})"));
  ASSERT_TRUE(Started(v, Whole("fits").Queue("owner")));
  v.Create(Whole("would-evict").Queue("owner"));
  EXPECT_TRUE(v.WaitsFor("would-evict", "Insufficient"));
}

TEST_F(SimulatedEviction, AMemberThatSucceedsLeavesTheRestAloneEvenOnceDeleted) {
  Simulation& v = Simulate(Nodes(1, 2));
  for (const char* name : {"quick", "slow"}) v.Create(Whole(name).Gang("job", 2));
  ASSERT_TRUE(v.AllRun({"quick", "slow"}));
  v.Annotate("quick", kExitCode, "0");
  ASSERT_TRUE(Started(v, Whole("next")));
  v.Delete("quick");
  v.CrashOperator();
  v.RunFor(5min);
  EXPECT_TRUE(v.Running("slow"));
}

TEST_F(SimulatedEviction, AMemberThatGoesBeforeItIsSeenBoundIsMissed) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.DelayWatch("pods", 5s);
  v.network().weather.fate = [failures = 6](const ApiRequest& request) mutable {
    return request.path.ends_with("/second/binding") && failures-- > 0 ? Fate::kServerError : Fate::kServed;
  };
  v.Forbid("PATCH", "/second/status", 100);  // Concluding its request would read the pod.
  for (const char* name : {"first", "second"}) v.Create(Half(name).Gang("job", 2));
  ASSERT_TRUE(v.AllRun({"first", "second"}));
  const auto seen = [&v](const char* name) { return v.Books().ledger.Find(v.Pod(name)->meta.uid)->pod; };
  ASSERT_TRUE(v.Await([&] { return seen("first")->phase == Phase::kRunning; }));
  ASSERT_FALSE(seen("second")->bound());

  v.Delete("second", /*force=*/true);
  v.api.Compact();
  v.DropWatches();
  EXPECT_TRUE(v.Goes("first"));
}

TEST_F(SimulatedEviction, ARepeatedBindCallDoesNotKeepAGangsHoldsAlive) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.Create(Half("eager").Gang("job", 2));
  v.Create(PinTo(Half("absent").Gang("job", 2), "nowhere"));
  ASSERT_TRUE(v.WaitsFor("eager", "other members"));
  const ObjectPtr absent = v.Pod("absent");
  const auto call = [&v](const char* verb, std::string body) {
    std::ignore = v.CallExtender(0, verb, std::move(body), 2min, false);
  };
  call("filter", fmt::format(R"({{"Pod":{},"NodeNames":["node-0"]}})", absent->document->root().Dump()));
  v.RunFor(5s);
  ASSERT_NE(v.Books().ledger.Find(absent->meta.uid), nullptr);

  for (int i = 0; i < 4; ++i, v.RunFor(5s)) {
    call("bind",
         fmt::format(R"({{"PodName":"eager","PodNamespace":"default","PodUID":"{}","Node":"node-0"}})",
                     v.Pod("eager")->meta.uid));
  }
  EXPECT_EQ(v.Books().ledger.Find(absent->meta.uid), nullptr);
  v.Delete("absent");
}

TEST_F(SimulatedEviction, SmallPodsCannotStarveABigGang) {
  Simulation& v = Simulate(Nodes(1, 2), {"gang.starvationAfter=30s"});
  // Each small pod is replaced as it ends, and the two never end together.
  for (const std::string& name : Names("small", 2)) ASSERT_TRUE(Started(v, Whole(name)));
  for (const std::string& name : Names("big", 2)) v.Create(Whole(name).Gang("job", 2));
  for (int i = 0; i < 8 && !v.Running("big-0"); ++i) {
    v.Create(Whole(fmt::format("small-{}", i + 2)));
    v.Delete(fmt::format("small-{}", i));
    v.RunFor(10s);
  }
  EXPECT_EQ(CountRunning(v, Names("big", 2)), 2);
  EXPECT_EQ(v.oracle.evictions(), 0);
}

TEST_F(SimulatedEviction, NeitherSideLearnsTheOthersNameAndThePlanOutlastsACrash) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Whole("victim").In("other").Annotate(kLinger, "true")));
  v.Create(Whole("preemptor").Priority(10));
  ASSERT_TRUE(v.GetsEvent("victim", "to make room for a pod of another namespace"));
  EXPECT_THAT(v.Pod("preemptor")->Annotation("allot.gpu/plan").Str(),
              ::testing::AllOf(HasSubstr(v.Pod("other/victim")->meta.uid), Not(HasSubstr("other/"))));
  v.CrashOperator();
  ASSERT_TRUE(v.Await([&] { return v.Leader() >= 0; }));
  EXPECT_THAT(v.Books().condemned, ElementsAre(v.Pod("other/victim")->meta.uid));
  v.Annotate("other/victim", kLinger, "");
  EXPECT_TRUE(v.Runs("preemptor"));
}

TEST_F(SimulatedEviction, IdleQuotaIsLentByWeight) {
  Simulation& v = Simulate(Nodes(1, 8));
  v.Create(kQueueKind, QueueJson("absent", R"({"quota":{"gpu":"8"}})"));
  v.Create(kQueueKind, QueueJson("light", R"({"weight":1})"));
  v.Create(kQueueKind, QueueJson("heavy", R"({"weight":3})"));
  for (const std::string& name : Names("light", 8)) ASSERT_TRUE(Started(v, Whole(name).Queue("light")));
  for (const std::string& name : Names("heavy", 8)) v.Create(Whole(name).Queue("heavy"));
  v.RunFor(5min);
  EXPECT_EQ(CountRunning(v, Names("heavy", 8)), 6);
  EXPECT_EQ(v.oracle.evictions(), 6);
}

TEST_F(SimulatedEviction, RoomThatALateWatchHidesSparesTheVictim) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Whole("low")));
  ASSERT_TRUE(Started(v, Whole("leaves").Priority(10)));
  v.DelayWatch("pods", 10s);
  v.Delete("leaves");
  ASSERT_TRUE(Started(v, Whole("preemptor").Priority(10)));
  EXPECT_EQ(v.oracle.evictions(), 0);
}

TEST_F(SimulatedEviction, NoPlanCountsOnTheVictimOfAPreemptorThatHasGone) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Whole("high").Priority(3).Cpu("60")));
  ASSERT_TRUE(Started(v, Whole("low")));
  bool rehearsing = false;
  v.network().weather.reply_delay = [&rehearsing](const ApiRequest& request) -> Duration {
    if (request.path.find("/high/eviction") == std::string::npos) return 0s;
    rehearsing = true;
    return 10s;
  };
  v.Create(Whole("gone").Priority(5).Cpu("60"));
  ASSERT_TRUE(v.Await([&rehearsing] { return rehearsing; }));
  v.Delete("gone");
  v.Create(MakePod("needs-both").WholeGpus(2).Priority(2));
  v.RunFor(20s);
  EXPECT_EQ(v.oracle.evictions(), 0);
  v.network().weather.reply_delay = nullptr;
}

TEST_F(SimulatedEviction, ACrashAtAnyStepLeavesNoHalfGang) {
  for (int step = 1; step < 40; ++step) {
    Simulation& v = Simulate(Nodes(2, 1));
    v.network().weather.fate = [&v, left = step](const ApiRequest&) mutable {
      if (--left == 0) v.Crash(0, 1s);
      return Fate::kServed;
    };
    for (const std::string& name : Names("member", 4)) v.Create(Half(name).Gang("job", 4));
    ASSERT_TRUE(v.AllRun(Names("member", 4))) << "after a crash at call " << step;
    ASSERT_THAT(v.Settle(), IsEmpty()) << "after a crash at call " << step;
  }
}

}  // namespace
}  // namespace allot::test
