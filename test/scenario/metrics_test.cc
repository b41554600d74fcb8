// The metrics that the alerts rest on. For the rules, see test/e2e/alerts.
#include "reconcilers/status/gauges.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class Gauging : public ScenarioBase {};
class RealMetrics : public ScenarioBase {};

WaitTimes WaitsIn(const Simulation& v, bool asked = true) {
  WaitSurvey survey(v.Books(), v.clock.WallNow(), [asked](const allot::Pod&) { return asked; });
  EXPECT_FALSE(survey.Advance());
  return survey.waits();
}

std::string GaugesIn(const Simulation& v) {
  Gauges gauges;
  gauges.AddQueues(v.Books());
  gauges.AddWaits(WaitsIn(v));
  for (const auto& book : v.Books().ledger.nodes()) gauges.AddNode(v.Books(), *book);
  return gauges.Render();
}

TEST_F(Gauging, OnlyAPodThatItsQuotaHasRoomForWaitsWithinIt) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Whole("squatter").Annotate("allot.gpu/preemptible", "false")));
  const struct {
    std::string queue, spec;
    MakePod pod;
    int count;
    bool owed;
  } cases[] = {
      {"owed", R"({"quota":{"gpu":"0.5"}})", Half("p"), 1, true},
      {"borrower", R"({"quota":{"gpu":"0.4"}})", Half("p"), 1, false},
      {"limited", R"({"quota":{"gpu":"1"},"limit":{"cpu":"1"}})", Half("p").Cpu("2"), 1, false},
      {"forbidden", R"({"quota":{"gpu":"1"},"namespaces":["other"]})", Half("p"), 1, false},
      {"too-large", R"({"quota":{"gpu":"4"}})", MakePod("p").WholeGpus(2), 1, false},
      {"nowhere", R"({"quota":{"gpu":"1"}})", PinTo(Half("p"), "no-such-node"), 1, false},
      {"whole-gang", R"({"quota":{"gpu":"1"}})", Half("p").Gang("one", 2), 2, true},
      {"large-gang", R"({"quota":{"gpu":"0.5"}})", Half("p").Gang("two", 2), 2, false},
      {"half-gang", R"({"quota":{"gpu":"1"}})", Half("p").Gang("three", 2), 1, false},
  };
  for (const auto& c : cases) {
    ASSERT_TRUE(v.Create(kQueueKind, QueueJson(c.queue, c.spec)).ok()) << c.queue;
    for (const std::string& name : Names(c.queue, c.count)) {
      const std::string named = fmt::format(R"({{"metadata":{{"name":"{}"}}}})", name);
      ASSERT_TRUE(v.Create(MakePod(c.pod).Queue(c.queue).Merge(named)).ok()) << name;
    }
  }
  v.RunFor(1min);
  const WaitTimes waits = WaitsIn(v);
  for (const auto& c : cases) {
    EXPECT_GE(waits.by_queue.at(c.queue).longest, 1min) << c.queue;
    EXPECT_EQ(waits.by_queue.at(c.queue).within_quota >= 1min, c.owed) << c.queue;
  }
}

TEST_F(Gauging, APodThatNoNodeSuitsIsNoSignOfAStalledScheduler) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Whole("first")));
  v.Create(PinTo(Half("nowhere"), "no-such-node"));
  v.RunFor(1min);
  EXPECT_EQ(WaitsIn(v, /*asked=*/false).unasked, 0s);
  v.Create(Half("next"));
  v.RunFor(10s);
  EXPECT_GE(WaitsIn(v, /*asked=*/false).unasked, 10s);
  EXPECT_EQ(WaitsIn(v, /*asked=*/true).unasked, 0s);
}

TEST_F(Gauging, ManyWaitsAreMeasuredInSlicesBetweenWhichPodsMayGo) {
  Simulation& v = Simulate(Nodes(1, 1));
  for (const std::string& name : Names("old", 1000)) v.Create(PinTo(Half(name), "no-such-node"));
  v.RunFor(2s);
  for (const char* name : {"stays", "goes"}) v.Create(PinTo(Half(name), "no-such-node").Queue(name));
  v.RunFor(1s);
  WaitSurvey survey(v.Books(), v.clock.WallNow(), [](const allot::Pod&) { return true; });
  ASSERT_TRUE(survey.Advance());
  v.Delete("goes");
  v.RunFor(1s);
  EXPECT_FALSE(survey.Advance());
  EXPECT_THAT(survey.waits().by_queue, ElementsAre(::testing::Key("default"), ::testing::Key("stays")));
  for (const std::string& name : Names("old", 1000)) v.Delete(name);
}

TEST_F(Gauging, QueuesShowTheirLimitsLoansAndSharesAndAMissingOneItsPods) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.Create(kQueueKind, QueueJson("team", R"({"quota":{"gpu":"0.25"},"limit":{"gpu":"1.5"}})"));
  ASSERT_TRUE(Started(v, Whole("a").Queue("team")));
  v.Create(Half("b").Queue("taem"));
  v.RunFor(5s);
  EXPECT_THAT(GaugesIn(v),
              ::testing::AllOf(HasSubstr("allot_queue_limit{queue=\"team\",resource=\"gpu\"} 1.5\n"),
                               HasSubstr("allot_queue_borrowed{queue=\"team\",resource=\"gpu\"} 0.75\n"),
                               HasSubstr("allot_queue_fair_share{queue=\"team\",resource=\"gpu\"} 1\n"),
                               HasSubstr("allot_queue_longest_wait_seconds{queue=\"team\"} 0\n"),
                               HasSubstr("allot_queue_missing_pods{queue=\"taem\"} 1\n"),
                               Not(HasSubstr("allot_queue_missing_pods{queue=\"team\"}"))));
}

TEST_F(Gauging, IdleGpusThatAreCordonedOrUnhealthyAreCountedToo) {
  Simulation& v = Simulate({{"node-0", 4}, {"node-1", 1, "hami"}});
  EXPECT_THAT(GaugesIn(v), Not(::testing::ContainsRegex("allot_gpu_(cordoned|unhealthy)|allot_node_closed")));
  v.SetAllocatable("node-0", "nvidia.com/gpu", "2");
  v.Patch(kNodes.Path("", "node-0"), AnnotationPatch("allot.gpu/cordon", "GPU-node-0-1"));
  v.Patch(kNodes.Path("", "node-1"), R"({"spec":{"unschedulable":true}})");
  v.Patch(kNodes.Path("", "node-1"),
          AnnotationPatch(
              "hami.io/node-nvidia-register",
              R"([{"id":"GPU-ill","count":10,"devmem":24576,"devcore":100,"type":"L4","health":false}])"));
  v.RunFor(1s);
  EXPECT_THAT(GaugesIn(v),
              ::testing::AllOf(HasSubstr(R"(allot_gpu_cordoned{gpu="GPU-node-0-1",node="node-0"} 1)"),
                               HasSubstr(R"(allot_gpu_unhealthy{gpu="",node="node-0"} 2)"),
                               HasSubstr(R"(allot_gpu_unhealthy{gpu="GPU-ill",node="node-1"} 1)"),
                               HasSubstr(R"(allot_node_closed{node="node-1"} 1)")));
}

TEST_F(Gauging, ABindIsCountedAndTimedOnceWhicheverReplyIsLost) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.LoseReplies("POST", "/binding", 1);
  ASSERT_TRUE(Started(v, Whole("a")));
  ASSERT_EQ(v.Outcome("a"), "Succeeded");
  v.Forbid("PATCH", "/status", 1);
  ASSERT_TRUE(Started(v, Whole("b")));
  ASSERT_EQ(v.Outcome("b"), "Succeeded");
  v.RunFor(1s);
  EXPECT_THAT(v.LeadersMetrics(), ::testing::AllOf(HasSubstr("allot_bind_duration_seconds_count 2\n"),
                                                   HasSubstr("allot_binds_total{result=\"succeeded\"} 2\n")));
}

TEST_F(RealMetrics, WaitsAndEvictionsAreCountedByQueue) {
  RealTestbed& v = Share(Nodes(1, 1));
  v.Create(kQueueKind, QueueJson("lender", R"({"quota":{"gpu":"1"}})"));
  v.Create(kQueueKind, QueueJson("taker", "{}"));
  const auto shows = [&v](std::string_view series) {
    return v.Await([&] { return v.Metrics(0).find(series) != std::string::npos; });
  };
  ASSERT_TRUE(Started(v, Whole("a").Queue("taker")));
  EXPECT_TRUE(shows(R"(allot_queue_evictions_total{cause="reclaim",queue="taker"} 0)"));
  ASSERT_TRUE(Started(v, Whole("b").Queue("lender")));
  EXPECT_TRUE(shows(R"(allot_queue_evictions_total{cause="reclaim",queue="taker"} 1)"));
  EXPECT_TRUE(shows(R"(allot_pod_wait_seconds_bucket{queue="lender",le="3600"} 1)"));
  v.Create(Whole("c").Queue("taker"));
  ASSERT_TRUE(v.WaitsFor("c", ""));
  EXPECT_TRUE(shows("allot_scheduler_silence_seconds 0\n"));
}

}  // namespace
}  // namespace allot::test
