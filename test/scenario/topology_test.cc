// A group goes into one domain, and the tightest that takes it.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Topologies = Scenario;
using SimulatedTopologies = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Topologies);

constexpr std::string_view kRequired = "allot.gpu/topology-required";

// "ab" puts node-0 into rack a and node-1 into rack b. A dash is for none.
void Rack(Testbed& v, std::string_view racks, std::string_view key = "rack") {
  for (std::size_t i = 0; i < racks.size(); ++i) {
    if (racks[i] == '-') continue;
    v.Patch(kNodes.Path("", fmt::format("node-{}", i)),
            fmt::format(R"({{"metadata":{{"labels":{{"{}":"{}"}}}}}})", key, racks[i]));
  }
  if (auto* simulation = dynamic_cast<Simulation*>(&v)) simulation->RunFor(1s);
}

std::vector<std::string> CreateGang(Testbed& v, const std::string& gang, int size,
                                    const std::function<void(MakePod&)>& more) {
  const std::vector<std::string> members = Names(gang, size);
  for (const std::string& name : members) {
    MakePod pod = Whole(name).Gang(gang, size);
    more(pod);
    v.Create(pod);
  }
  return members;
}

// The numbers of their nodes, in order.
std::string NodesOf(Testbed& v, const std::vector<std::string>& pods) {
  if (!v.AllRun(pods)) return "not running";
  std::string nodes;
  for (const std::string& pod : pods) nodes += v.Pod(pod)->node().back();
  std::ranges::sort(nodes);
  return nodes;
}

void InOneRack(MakePod& pod) { pod.Annotate(kRequired, "rack"); }

TEST_P(Topologies, AGangLandsInTheTightestRackThatTakesIt) {
  Testbed& v = Start(Nodes(7, 1));
  Rack(v, "abbbcc-");
  // Once this runs, the operator has seen the last of those labels.
  ASSERT_TRUE(Started(v, PinTo(MakePod("probe").Scheduler().Annotate(kRequired, "rack"), "node-5")));
  EXPECT_EQ(NodesOf(v, CreateGang(v, "pair", 2, InOneRack)), "45");
  EXPECT_EQ(NodesOf(v, CreateGang(v, "trio", 3, InOneRack)), "123");
  CreateGang(v, "late", 2, InOneRack);
  EXPECT_TRUE(v.WaitsFor("late-1", "does not fit as a whole"));
}

TEST_F(SimulatedTopologies, AGangStartsOnceItsNodesAreLabelled) {
  Simulation& v = Simulate(Nodes(2, 1));
  const std::vector<std::string> members = CreateGang(v, "job", 2, InOneRack);
  ASSERT_TRUE(v.WaitsFor("job-1", "does not fit as a whole"));
  Rack(v, "aa");
  EXPECT_TRUE(v.AllRun(members));
}

TEST_P(Topologies, AGangReclaimsWithinOneRack) {
  Testbed& v = Start(Nodes(4, 1));
  Rack(v, "aabb");
  for (const auto& [node, priority] : {std::pair(0, 0), {1, 10}, {2, 1}, {3, 1}})
    ASSERT_TRUE(Started(
        v, PinTo(Whole(fmt::format("old-{}", node)).Priority(priority), fmt::format("node-{}", node))));
  EXPECT_EQ(NodesOf(v, CreateGang(v, "job", 2, [](MakePod& pod) { InOneRack(pod.Priority(10)); })), "23");
  EXPECT_EQ(v.oracle.evictions(), 2);
}

TEST_F(SimulatedTopologies, AGroupOfUnknownSizeTakesTheRoomiestRackAndStaysThere) {
  Simulation& v = Simulate(Nodes(3, 1));
  Rack(v, "abb");
  const auto replica = [](const std::string& name) {
    return Whole(name).Group("service").Annotate(kRequired, "rack");
  };
  for (const std::string& name : Names("replica", 2)) ASSERT_TRUE(Started(v, replica(name)));
  EXPECT_EQ(NodesOf(v, Names("replica", 2)), "12");
  v.Create(replica("replica-2"));
  EXPECT_TRUE(v.WaitsFor("replica-2", "another domain"));
  v.Delete("replica-0");
  EXPECT_TRUE(v.Runs("replica-2"));
}

TEST_F(SimulatedTopologies, APreferenceGivesWayByAsFewRacksAsItCanWithinTheRequiredZone) {
  Simulation& v = Simulate(Nodes(9, 1));
  Rack(v, "abbccdeff");
  Rack(v, "xxxxxyyyy", "zone");
  const auto near = [](MakePod& pod) {
    pod.Annotate(kRequired, "zone").Annotate("allot.gpu/topology-preferred", "rack");
  };
  ASSERT_TRUE(Started(v, PinTo(Whole("other"), "node-5")));
  EXPECT_EQ(NodesOf(v, CreateGang(v, "four", 4, near)), "1234");
  EXPECT_EQ(NodesOf(v, CreateGang(v, "two", 2, near)), "78");
}

TEST_F(SimulatedTopologies, RoomIsKeptForAStarvingGangInOneRack) {
  Simulation& v = Simulate(Nodes(4, 1), {"starvationAfter=10s"});
  Rack(v, "abab");
  for (const std::string& node : Names("node", 4)) ASSERT_TRUE(Started(v, PinTo(Half("on-" + node), node)));
  const std::vector<std::string> members = CreateGang(v, "job", 2, InOneRack);
  v.RunFor(12s);
  for (const std::string& name : Names("young", 4)) v.Create(Half(name));
  v.RunFor(3s);
  for (const std::string& node : Names("node", 4)) v.Delete("on-" + node);
  EXPECT_THAT(NodesOf(v, members), ::testing::AnyOf("02", "13"));
}

TEST_P(Topologies, VolcanosTiersAreThoseOfItsHyperNodes) {
  Testbed& v = Replace(GetParam(), Nodes(5, 1));
  Rack(v, "---cc");
  const auto hyper_node = [&v](std::string_view name, int tier, std::string_view type,
                               std::string_view selector) {
    ASSERT_TRUE(v.Create(kHyperNodes, name,
                         fmt::format("spec: {{tier: {}, members: [{{type: {}, selector: {}}}]}}", tier, type,
                                     selector))
                    .ok());
  };
  v.Create(kVolcanoGroups, "job",
           "spec: {minMember: 3, networkTopology: {mode: hard, highestTierAllowed: 2}}");
  for (const std::string& name : Names("worker", 3)) v.Create(Whole(name).InVolcanoGroup("job", "worker"));
  hyper_node("leaf-a", 1, "Node", "{exactMatch: {name: node-0}}");
  hyper_node("leaf-b", 1, "Node", "{regexMatch: {pattern: '^node-[12]$'}}");
  hyper_node("leaf-c", 1, "Node", "{labelMatch: {matchLabels: {rack: c}}}");
  ASSERT_TRUE(v.WaitsFor("worker-2", "gang"));
  hyper_node("spine", 2, "HyperNode", "{regexMatch: {pattern: 'leaf-[ac]'}}");
  EXPECT_EQ(NodesOf(v, Names("worker", 3)), "034");
}

}  // namespace
}  // namespace allot::test
