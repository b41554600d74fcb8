// `allot why` and the scheduler, put to the same random clusters.
#include "crds/queue_codec.h"
#include "operator/explain/explain.h"
#include "operator/placement/reason.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class WhyAndTheScheduler : public ScenarioBase, public ::testing::WithParamInterface<int> {
 protected:
  Simulation& RandomCluster() {
    std::vector<NodeSpec> nodes;
    for (const std::string& name : Names("node", 2 + dice_.Below(2))) {
      nodes.push_back({.name = name,
                       .gpus = 1 + dice_.Below(2),
                       .backend = dice_.Chance(0.7) ? "reservation" : "hami",
                       .cpu_milli = 8000});
    }
    Simulation& v = Simulate(nodes, {"gang.starvationAfter=1h", "gang.deadline=1h"});
    v.Create(kQueueKind, QueueJson("open", "{}"));
    v.Create(kQueueKind, QueueJson("capped", R"({"limit":{"gpu":"0.8"}})"));
    v.Create(kQueueKind, QueueJson("private", R"({"namespaces":["other"]})"));
    v.RunFor(1s);
    return v;
  }

  // One pod, or all or all but one of a gang. None may evict, so that nothing moves once it has its answer.
  std::vector<std::string> CreateSome(Simulation& v, const std::string& name) {
    MakePod pod(name);
    pod.Merge(R"({"spec":{"preemptionPolicy":"Never"}})");
    pod.Queue(dice_.Chance(0.7) ? "open"
                                : std::array{"capped", "capped", "private", "absent"}[dice_.Below(4)]);
    if (dice_.Chance(0.15)) {
      pod.WholeGpus(1);
    } else {
      pod.Fraction(std::array{"0.2", "0.5", "0.7"}[dice_.Below(3)]);
      if (dice_.Chance(0.3)) pod.Annotate("allot.gpu/backend", "hami");
    }
    if (dice_.Chance(0.3)) pod.Cpu("5");
    if (dice_.Chance(0.2)) pod = PinTo(pod, "node-0");
    const bool gang = dice_.Chance(0.25);
    if (gang) pod.Gang(name, dice_.Chance(0.7) ? 2 : 3);
    const std::vector<std::string> names = Names(name, gang ? 2 : 1);
    for (const std::string& each : names)
      v.Create(kPods, MergeJson(pod.Json(), fmt::format(R"({{"metadata":{{"name":"{}"}}}})", each)));
    return names;
  }

  inspect::Explanation Why(const Simulation& v, const std::string& pod) const {
    inspect::Objects objects;
    for (const ObjectPtr& node : v.All("nodes"))
      objects.nodes.push_back(
          std::make_shared<inspect::SeenNode>(inspect::SeeNode(node->document->root(), settings_)));
    for (const ObjectPtr& each : v.All("pods"))
      objects.pods.push_back(
          std::make_shared<inspect::SeenPod>(inspect::SeePod(each->document->root(), settings_)));
    for (const ObjectPtr& queue : v.All("queues"))
      objects.queues.push_back(std::make_shared<Queue>(ReadQueue(queue->document->root())));
    inspect::Snapshot snapshot(std::move(objects), settings_, v.world.WallNow());
    return inspect::Explain(snapshot, *snapshot.pods.at("default/" + pod), inspect::Depth::kFull);
  }

  static void ExpectSameReason(const inspect::Explanation& why, const std::string& told) {
    const std::map<std::string, Reason> for_all_nodes{{"QueueMissing", Reason::kQueueMissing},
                                                      {"QueueForbidden", Reason::kQueueForbidden},
                                                      {"GangIncomplete", Reason::kGangIncomplete},
                                                      {"GangDoesNotFit", Reason::kGangDoesNotFit}};
    if (told == TextOf(Reason::kQueueLimit)) return;  // An error in place of the reasons, for autoscalers.
    if (for_all_nodes.contains(why.cause)) {
      EXPECT_THAT(told, HasSubstr(std::string(TextOf(for_all_nodes.at(why.cause)))));
      return;
    }
    const JsonDocument by_node(told);
    ASSERT_GT(by_node.root().Size(), 0U) << told;
    for (const auto& [node, reason] : by_node.root().Fields()) {
      if (why.cause == "QueueLimit" && reason.View() == TextOf(Reason::kGangDoesNotFit)) continue;
      const auto same = std::ranges::find(why.refusals, reason.View(), &inspect::Refusal::reason);
      ASSERT_NE(same, why.refusals.end()) << told;
      EXPECT_THAT(same->nodes, ::testing::Contains(node));
    }
  }

  SimClock dice_{static_cast<std::uint64_t>(GetParam())};
  const Settings settings_;
};

INSTANTIATE_TEST_SUITE_P(Seeds, WhyAndTheScheduler, ::testing::Range(1, 21));

// `why` is asked first, before the scheduler has seen the pod.
TEST_P(WhyAndTheScheduler, AgreeOnWhoRunsAndOnWhatStopsTheRest) {
  Simulation& v = RandomCluster();
  int waiting = 0;
  for (const std::string& name : Names("job", 14)) {
    const std::vector<std::string> pods = CreateSome(v, name);
    const inspect::Explanation why = Why(v, pods.back());
    SCOPED_TRACE(pods.back() + ": " + why.answer);
    v.RunFor(5s);
    ASSERT_EQ(why.cause == "Fits", v.Running(pods.back())) << v.WhyPending(pods.back());
    if (why.cause != "Fits") ExpectSameReason(why, v.WhyPending(pods.back()));
    waiting += why.cause == "Fits" ? 0 : 1;
    if (dice_.Chance(0.7)) continue;
    for (const std::string& pod : pods) v.Delete(pod);
    v.RunFor(5s);
  }
  EXPECT_GT(waiting, 0);
}

}  // namespace
}  // namespace allot::test
