// The rules between pods, held to the real kube-scheduler.
#include <random>
#include <regex>

#include "operator/codec/reads.h"
#include "operator/placement/reclaim.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class RealPeers : public ScenarioBase {
 protected:
  // One node in each of these zones. An empty name leaves the label off.
  RealTestbed& Zones(const std::vector<std::string>& zones, int gpus) {
    v_ = &Share(Nodes(static_cast<int>(zones.size()), gpus));
    for (std::size_t i = 0; i < zones.size(); ++i) {
      if (!zones[i].empty())
        v_->Patch(kNodes.Path("", fmt::format("node-{}", i)),
                  R"({"metadata":{"labels":{"zone":")" + zones[i] + R"("}}})");
    }
    return *v_;
  }

  int Below(int bound) { return static_cast<int>(dice_() % bound); }
  std::string App() { return Below(2) == 0 ? "red" : "blue"; }

  static std::string Term(std::string_view app, std::string_view key, std::string_view more = "") {
    return fmt::format(R"({{"labelSelector":{{"matchLabels":{{"app":"{}"}}}},"topologyKey":"{}"{}}})", app,
                       key, more);
  }
  static std::string Required(std::string_view kind, const std::string& terms) {
    return fmt::format(
        R"({{"spec":{{"affinity":{{"{}":{{"requiredDuringSchedulingIgnoredDuringExecution":[{}]}}}}}}}})",
        kind, terms);
  }

  // With one to two rules.
  MakePod WithRules(MakePod pod) {
    const auto key = [this] { return Below(3) == 0 ? "kubernetes.io/hostname" : "zone"; };
    const auto term = [&] {
      constexpr std::array kScopes{
          "", "", R"(,"namespaces":["other"])", R"(,"namespaceSelector":{})",
          R"(,"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"other"}})"};
      const std::string app = App();
      const char* topology = key();
      return Term(app, topology, kScopes[Below(kScopes.size())]);
    };
    for (int rules = 1 + Below(2); rules > 0; --rules) {
      switch (Below(4)) {
        case 0: pod.HostPort(); break;
        case 1: pod.Merge(Required("podAntiAffinity", term())); break;
        case 2: {
          const std::string first = term();
          pod.Merge(Required("podAffinity", Below(4) == 0 ? first + "," + term() : first));
          break;
        }
        default: {
          const std::string more = fmt::format(
              R"(,"maxSkew":1,"whenUnsatisfiable":"DoNotSchedule","minDomains":{})", 1 + 3 * (Below(4) / 3));
          const std::string app = App();
          pod.Merge(R"({"spec":{"topologySpreadConstraints":[)" + Term(app, key(), more) + "]}}");
        }
      }
    }
    return pod;
  }

  // One a node at most has a port, since a kubelet would refuse the second.
  void AddResidents(int nodes, int each) {
    std::vector<std::string> keys;
    for (int i = 0; i < nodes * each; ++i) {
      MakePod pod = Whole(fmt::format("resident-{}", serial_++)).OnNode(fmt::format("node-{}", i % nodes));
      pod.Label("app", Below(4) == 0 ? "grey" : App()).In(Below(4) == 0 ? "other" : "default");
      if (Below(8) == 0) pod.Merge(Required("podAntiAffinity", Term(App(), "zone")));
      if (Below(3) == 0 && i < nodes) pod.HostPort();
      ASSERT_TRUE(v_->Create(pod).ok());
      keys.push_back(KeyOf(pod.ns(), pod.name()));
    }
    ASSERT_TRUE(v_->AllRun(keys));
  }

  void DeleteAllPods() {
    for (const ObjectPtr& pod : v_->All("pods")) v_->Delete(pod->meta.Key(), /*force=*/true);
    ASSERT_TRUE(v_->Await([this] { return v_->All("pods").empty(); }));
  }

  std::unique_ptr<Cluster> Books() {
    auto cluster = std::make_unique<Cluster>(settings_);
    for (const std::string ns : {"default", "other"}) {
      const JsonDocument object(v_->Call({.path = "/api/v1/namespaces/" + ns}).body);
      cluster->Observe(std::make_shared<const Namespace>(ReadNamespace(object.root())));
    }
    for (const ObjectPtr& node : v_->All("nodes"))
      cluster->Observe(std::make_shared<const Node>(ReadNode(node->document->root(), settings_)));
    for (const ObjectPtr& pod : v_->All("pods")) cluster->Observe(Read(pod->document->root()));
    return cluster;
  }
  PodPtr Read(JsonView pod) { return std::make_shared<const Pod>(ReadPod(pod, settings_)); }

 private:
  RealTestbed* v_ = nullptr;
  Settings settings_;
  std::mt19937 dice_{1};
  int serial_ = 0;
};

TEST_F(RealPeers, AGangWithAnAffinityToItsOwnZoneFindsTheOneThatHoldsIt) {
  RealTestbed& v = Zones({"a", "b", "b", "c"}, 1);
  for (const char* name : {"first", "second"}) {
    v.Create(MakePod(name)
                 .Fraction("0.8")
                 .Gang("job", 2)
                 .Label("app", "job")
                 .Merge(Required("podAffinity", Term("job", "zone"))));
  }
  ASSERT_TRUE(v.AllRun({"first", "second"}));
  EXPECT_THAT(std::vector({v.Pod("first")->node(), v.Pod("second")->node()}),
              ::testing::UnorderedElementsAre("node-1", "node-2"));
}

// A pod that no node has the CPUs for is refused by Allot on just those nodes that kube-scheduler lets
// through.
TEST_F(RealPeers, AsManyNodesPassAllotsRulesAsKubeSchedulers) {
  RealTestbed& v = Zones({"a", "a", "b", "c", ""}, 2);
  std::set<int> counts;
  for (int round = 0; round < 6; ++round) {
    ASSERT_NO_FATAL_FAILURE(AddResidents(1 + Below(5), 1 + Below(2)));
    const std::vector<std::string> probes = Names(fmt::format("probe-{}", round), 25);
    for (const std::string& name : probes)
      ASSERT_TRUE(v.Create(WithRules(MakePod(name).Scheduler().Cpu("999").Label("app", App()))).ok());
    const std::unique_ptr<Cluster> cluster = Books();
    for (const std::string& name : probes) {
      ASSERT_TRUE(v.WaitsFor(name, "nodes are available"));
      const PodPtr pod = Read(v.Pod(name)->document->root());
      PeerFit fit(*cluster, *pod);
      const auto passing = std::ranges::count_if(
          cluster->ledger.nodes(), [&fit](const auto& book) { return fit.Check(*book) == Reason::kFits; });
      const auto passed = [&] {
        std::smatch found;
        const std::string said = v.WhyPending(name);
        return std::regex_search(said, found, std::regex(R"((\d) Insufficient cpu)")) ? std::stoi(found[1])
                                                                                      : 0;
      };
      ASSERT_EQ(passed(), passing) << v.WhyPending(name) << (*v.Pod(name))["spec"].Dump();
      counts.insert(passed());
    }
    ASSERT_NO_FATAL_FAILURE(DeleteAllPods());
  }
  EXPECT_THAT(counts, SizeIs(6));
}

TEST_F(RealPeers, WhatAllotPlansForAGangKubeSchedulerLetsHappen) {
  RealTestbed& v = Zones({"a", "a", "b", "c"}, 2);
  int planned = 0;
  for (int round = 0; round < 10; ++round) {
    ASSERT_NO_FATAL_FAILURE(AddResidents(4, 1 + Below(2)));
    const int size = 1 + Below(3);
    const MakePod model =
        WithRules(Whole("member").Priority(1).Label("app", App()).Gang(fmt::format("job-{}", round), size));
    const std::vector<std::string> members = Names(fmt::format("member-{}", round), size);
    const auto named = [&model](const std::string& name, std::string_view more = "") {
      return MergeJson(model.Json(), fmt::format(R"({{"metadata":{{"name":"{}"{}}}}})", name, more));
    };
    const std::unique_ptr<Cluster> cluster = Books();
    std::vector<PendingPod> pending;
    for (const std::string& name : members) {
      const PodPtr pod = Read(JsonDocument(named(name, R"(,"uid":")" + name + '"')).root());
      pending.push_back({pod, cluster->ReachOf(*pod).nodes});
    }
    Packer packer(Policy::kBinpack);
    const std::optional<Plan> plan = PlanReclaim(*cluster, FairShares(*cluster), pending, size, packer, {});
    if (plan) {
      ++planned;
      const int before = v.oracle.evictions();
      for (const std::string& name : members) ASSERT_TRUE(v.Create(kPods, named(name)).ok());
      ASSERT_TRUE(v.AllRun(members)) << v.WhyPending(members.back()) << model.Json();
      EXPECT_EQ(v.oracle.evictions() - before, std::ssize(plan->victims)) << model.Json();
    }
    ASSERT_NO_FATAL_FAILURE(DeleteAllPods());
  }
  EXPECT_GE(planned, 6);
  EXPECT_GT(v.oracle.evictions(), 3);
}

}  // namespace
}  // namespace allot::test
