// P9: nobody waits for ever, behind small pods, a pod that does not leave, or their own number.
#include <deque>

#include "operator/ledger/cluster.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Progress = Scenario;
using SimulatedProgress = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Progress);

// Ends the running ones in turn, each after its replacement has asked for room, until `done`.
void Churn(Testbed& v, std::deque<std::string> running, const std::function<MakePod(std::string)>& make,
           const std::function<bool()>& done) {
  for (int i = 0; i < 200 && !done() && !running.empty(); ++i) {
    const std::string next = fmt::format("next-{}", i);
    v.Create(make(next));
    ASSERT_TRUE(v.Await([&] { return !v.WhyPending(next).empty(); }));
    v.Delete(running.front());
    ASSERT_TRUE(v.Goes(running.front()));
    running.pop_front();
    ASSERT_TRUE(v.Await(
        [&] { return done() || v.Running(next) || v.WhyPending(next).find("kept") != std::string::npos; }));
    v.Running(next) ? running.push_back(next) : v.Delete(next);
  }
}

TEST_P(Progress, QuartersThatKeepComingDoNotStarveAWholeShare) {
  Testbed& v = Start(Nodes(1, 1), {"starvationAfter=2s"});
  const auto quarter = [](const std::string& name) { return MakePod(name).Fraction("0.25"); };
  const std::vector<std::string> first = Names("quarter", 4);
  for (const std::string& name : first) ASSERT_TRUE(Started(v, quarter(name)));
  v.Create(MakePod("large").Fraction("1"));
  Churn(v, {first.begin(), first.end()}, quarter, [&] { return v.Running("large"); });
  EXPECT_TRUE(v.Runs("large"));
  EXPECT_EQ(v.oracle.evictions(), 0);
}

TEST_F(SimulatedProgress, SeveralAreKeptRoomAtOnceAndTheRestOfTheClusterStaysOpen) {
  Simulation& v = Simulate(Nodes(3, 1), {"starvationAfter=30s"});
  for (const std::string& node : Names("node", 3)) ASSERT_TRUE(Started(v, PinTo(Half("on-" + node), node)));
  for (const std::string& name : Names("large", 2)) v.Create(Whole(name));
  v.RunFor(35s);
  for (const std::string& name : Names("young", 3)) v.Create(Half(name));
  v.RunFor(10s);
  EXPECT_EQ(CountRunning(v, Names("young", 3)), 1);
}

TEST_F(SimulatedProgress, ItMovesOnFromANodeWhosePodsNeverEnd) {
  Simulation& v = Simulate(Nodes(2, 1), {"starvationAfter=30s"});
  ASSERT_TRUE(Started(v, PinTo(Half("server"), "node-0")));
  for (const std::string& name : Names("next", 2)) ASSERT_TRUE(Started(v, PinTo(Half(name), "node-1")));
  v.Create(Whole("large"));
  for (int i = 0; i < 20 && !v.Running("large"); ++i) {
    v.Create(PinTo(Half(fmt::format("next-{}", i + 2)), "node-1"));
    v.Delete(fmt::format("next-{}", i));
    v.RunFor(10s);
  }
  EXPECT_TRUE(v.Running("large"));
}

TEST_F(SimulatedProgress, SmallPodsCannotKeepALargeOneAtItsQueuesLimit) {
  Simulation& v = Simulate(Nodes(2, 4), {"starvationAfter=30s"});
  v.Create(kQueueKind, QueueJson("default", R"({"limit":{"gpu":"2"}})"));
  for (const std::string& name : Names("small", 2)) ASSERT_TRUE(Started(v, Whole(name)));
  v.Create(MakePod("large").WholeGpus(2));
  for (int i = 0; i < 8 && !v.Running("large"); ++i) {
    v.Create(Whole(fmt::format("small-{}", i + 2)));
    v.Delete(fmt::format("small-{}", i));
    v.RunFor(10s);
  }
  EXPECT_TRUE(v.Running("large"));
}

TEST_P(Progress, APodThatIsStuckTerminatingIsNotWaitedFor) {
  Testbed& v = Start(Nodes(1, 2));
  const std::string brief = R"({"spec":{"terminationGracePeriodSeconds":1}})";
  ASSERT_TRUE(Started(v, MakePod("stuck").Fraction("0.8").Annotate(kLinger, "true").Merge(brief)));
  ASSERT_TRUE(Started(v, MakePod("other").Fraction("0.8")));
  v.Delete("stuck");
  ASSERT_TRUE(Started(v, MakePod("urgent").Fraction("0.8").Priority(10)));
  EXPECT_TRUE(v.Pod("stuck"));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

TEST_P(Progress, ThePodOnTheHostPortMakesWay) {
  Testbed& v = Start(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("bystander")));
  ASSERT_TRUE(Started(v, Half("holder").HostPort().Priority(1)));
  ASSERT_TRUE(Started(v, Half("urgent").HostPort().Priority(10)));
  EXPECT_TRUE(v.Running("bystander"));
}

TEST_P(Progress, ALargeGangStartsWithoutABindCallOpenForEachMember) {
  Testbed& v = Start(Nodes(2, 4));
  const std::vector<std::string> members = Names("member", 70);
  for (const std::string& name : members) v.Create(MakePod(name).Fraction("0.1").Gang("job", 70));
  ASSERT_TRUE(v.AllRun(members));
  if (const auto* simulation = dynamic_cast<Simulation*>(&v)) {
    EXPECT_LT(simulation->scheduler.most_open_binds, 35);
  }
}

TEST_F(SimulatedProgress, OneThatCouldNeverRunKeepsNothing) {
  Simulation& v = Simulate(Nodes(2, 8), {"starvationAfter=10s"});
  v.Create(kQueueKind, QueueJson("default", R"({"limit":{"gpu":"15"}})"));
  for (const std::string& name : Names("unpackable", 3)) v.Create(MakePod(name).WholeGpus(5).Gang("job", 3));
  v.RunFor(12s);
  v.Create(Whole("young"));
  v.RunFor(3s);
  EXPECT_TRUE(v.Running("young"));
}

TEST_F(SimulatedProgress, ALimitThatNeverClearsIsNotKeptForEver) {
  Simulation& v = Simulate(Nodes(1, 4), {"starvationAfter=10s"});
  v.Create(kQueueKind, QueueJson("default", R"({"limit":{"gpu":"2"}})"));
  ASSERT_TRUE(Started(v, Whole("server")));
  v.Create(MakePod("large").WholeGpus(2));
  v.RunFor(12s);
  v.Create(Whole("young"));
  ASSERT_TRUE(v.WaitsFor("young", "kept free"));
  EXPECT_TRUE(v.Runs("young"));
}

TEST_F(SimulatedProgress, ALargeGangEvictsWhatItNeedsAndNoMore) {
  Simulation& v = Simulate(Nodes(10, 8));
  for (const std::string& name : Names("low", 80)) v.Create(Whole(name));
  ASSERT_TRUE(v.AllRun(Names("low", 80)));
  for (const std::string& name : Names("member", 70)) v.Create(Whole(name).Gang("job", 70).Priority(1));
  ASSERT_TRUE(v.AllRun(Names("member", 70)));
  EXPECT_EQ(v.oracle.evictions(), 70);
}

TEST_F(SimulatedProgress, ALargeGangOutlastsACrash) {
  for (const int step : {3, 60, 150, 300}) {
    Simulation& v = Simulate(Nodes(2, 4));
    v.network().weather.fate = [&v, left = step](const ApiRequest&) mutable {
      if (--left == 0) v.Crash(0, 1s);
      return Fate::kServed;
    };
    for (const std::string& name : Names("member", 70))
      v.Create(MakePod(name).Fraction("0.1").Gang("job", 70));
    ASSERT_TRUE(v.AllRun(Names("member", 70))) << "after a crash at call " << step;
    ASSERT_THAT(v.Settle(), IsEmpty()) << "after a crash at call " << step;
  }
}

TEST_F(SimulatedProgress, AGangPastTheLimitIsRefused) {
  Simulation& v = Simulate(Nodes(1, 1));
  EXPECT_THAT(v.Create(Half("ours").Gang("job", 5001)).Message(), HasSubstr("from 1 to 5000"));
  v.Create(Half("kueues").Group("job").Annotate("kueue.x-k8s.io/pod-group-total-count", "5001"));
  EXPECT_TRUE(v.WaitsFor("kueues", "minimum above 5000"));
}

TEST_F(SimulatedProgress, AnEarlierLeadersRequestDoesNotWaitForTheHoldOfItsOwnPod) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("first")));
  const Object pod(v.Create(PinTo(Half("second"), "nowhere")).body);
  v.RunFor(1s);
  std::ignore = v.CallExtender(
      0, "filter", fmt::format(R"({{"Pod":{},"NodeNames":["node-0"]}})", pod.document->root().Dump()), 1s,
      false);
  ASSERT_TRUE(v.Await([&] { return v.Books().ledger.IsAt(pod.meta.uid, Stage::kHeld); }));
  v.Delete("first");
  ASSERT_TRUE(v.Goes("first"));
  v.Create(kRequestKind, BindRequestFor("second", pod.meta.uid, "node-0", {"another"}));
  EXPECT_TRUE(v.RunUntil([&] { return v.Running("second"); }, 10s));
}

TEST_F(SimulatedProgress, TwoPlansThatUndoEachOtherDoNotKeepComingTogether) {
  Simulation& v = Simulate(Nodes(1, 2, "hami"), {"backend=hami"});
  v.Create(kQueueKind, QueueJson("red", R"({"quota":{"gpu":"1"}})"));
  v.Create(kQueueKind, QueueJson("blue", R"({"quota":{"gpu":"0.5"}})"));
  for (const std::string& name : Names("blue", 3))
    v.Create(Half(name).Queue("blue").Priority(2).Gang("job", 3));
  ASSERT_TRUE(v.AllRun(Names("blue", 3)));
  ASSERT_TRUE(Started(v, Half("middle").Queue("red").Priority(1)));
  v.Create(MakePod("high").Fraction("0.3").Queue("red").Priority(2));
  v.Create(MakePod("low").Fraction("0.6").Queue("red"));
  EXPECT_TRUE(v.Runs("high"));
}

TEST_F(SimulatedProgress, AVictimWhoseNameAnotherPodHasTakenDoesNotStallThePlan) {
  Simulation& v = Simulate(Nodes(1, 1));
  for (const char* name : {"a", "b"}) ASSERT_TRUE(Started(v, Half(name)));
  v.network().weather.reply_delay = [](const ApiRequest& request) {
    return request.path.ends_with("a/eviction?dryRun=All") ? 3s : 0s;
  };
  v.DelayWatch("pods", 2s);
  v.Delete("a", /*force=*/true);
  v.Create(MakePod("a"));
  v.Create(MakePod("urgent").Fraction("0.9").Priority(1));
  EXPECT_TRUE(v.Runs("urgent"));
}

TEST_F(SimulatedProgress, AGangThatShrinksIntoItsQuotaBeforeAnyEvictionIsSpared) {
  Simulation& v = Simulate(Nodes(1, 2), {"gang.deadline=2m"});
  for (const char* queue : {"red", "blue"})
    v.Create(kQueueKind, QueueJson(queue, R"({"quota":{"gpu":"1"}})"));
  for (const std::string& name : Names("red", 2))
    v.Create(MakePod(name).Fraction("0.6").Queue("red").Gang("job", 2));
  ASSERT_TRUE(v.AllRun(Names("red", 2)));
  v.DelayWatch("pods", 2s);
  v.Delete("red-1", /*force=*/true);
  v.Create(Whole("blue").Queue("blue"));
  ASSERT_TRUE(v.Runs("blue"));
  EXPECT_TRUE(v.Running("red-0"));
  v.Delete("red-0");
}

TEST_F(SimulatedProgress, QueuesWithNoStableArrangementStopEvictingUntilDemandChanges) {
  Simulation& v = Simulate(Nodes(2, 1));
  v.Create(kQueueKind, QueueJson("red", R"({"quota":{"gpu":"1"}})"));
  v.Create(kQueueKind, QueueJson("blue", R"({"quota":{"gpu":"0.5"}})"));
  const auto apart = [](MakePod pod) { return pod.Group("apart").Annotate("allot.gpu/spread", "true"); };
  const auto wanted = [&](int which, std::string_view name) {
    return std::array{
        apart(Half(name).Queue("red").Priority(2)), apart(MakePod(name).Fraction("0.3").Queue("red")),
        MakePod(name).Fraction("0.6").Queue("red"), apart(MakePod(name).Fraction("0.6").Queue("blue"))}
        .at(which);
  };
  std::array<std::string, 4> names;
  int made = 0;
  const auto evictions_within = [&](Duration time) {
    const auto before = v.oracle.evictions();
    for (; time > 0s; time -= 1s) {
      for (int which = 0; std::string & name : names) {
        if (name.empty() || !v.Pod(name)) v.Create(wanted(which, name = fmt::format("pod-{}", ++made)));
        ++which;
      }
      v.RunFor(1s);
    }
    return v.oracle.evictions() - before;
  };
  EXPECT_GT(evictions_within(2min), 6);
  EXPECT_EQ(evictions_within(10min), 0);
  v.Create(MakePod("newcomer").Queue("red").Cpu("1000").Fraction("0.1"));
  EXPECT_GT(evictions_within(2min), 0);
}

TEST_F(SimulatedProgress, NoPodJoinsAPreemptorsGroupBeforeItsGpuIsFree) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Whole("victim").Annotate(kLinger, "true")));
  v.Create(Half("urgent").Priority(1));
  ASSERT_TRUE(v.Await([&] { return v.Pod("victim")->meta.deleting; }));
  v.Create(Half("small"));
  v.RunFor(3s);
  EXPECT_THAT(v.All("bindrequests"), testing::SizeIs(1));
  v.Annotate("victim", kLinger, "");
  EXPECT_TRUE(v.AllRun({"urgent", "small"}));
}

TEST_F(SimulatedProgress, AReservationThatIsSeenBeforeItsReplyCountsOnce) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.network().weather.reply_delay = [](const ApiRequest& request) {
    return request.method == "POST" && request.path == kPods.Path(kReservationNamespace) ? 3s : 0s;
  };
  for (const std::string& name : Names("pod", 2)) v.Create(MakePod(name).Fraction("0.9"));
  ASSERT_TRUE(v.Await([&] { return v.Reservations().size() == 2; }));
  v.RunFor(1s);
  EXPECT_EQ(v.Books().ledger.FindNode("node-0")->reserved_gpus, 2);
  EXPECT_TRUE(v.AllRun(Names("pod", 2)));
}

}  // namespace
}  // namespace allot::test
