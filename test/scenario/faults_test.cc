// Real processes, really killed, paused and cut off.
#include <csignal>

#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using RealFaults = ScenarioBase;

std::vector<std::string> Burst(RealTestbed& v, std::string_view prefix, int count) {
  const std::vector<std::string> names = Names(prefix, count);
  std::vector<MakePod> pods;
  std::ranges::transform(names, std::back_inserter(pods), Half);
  EXPECT_THAT(v.CreateAll(pods), IsEmpty());
  return names;
}

std::ptrdiff_t CountBound(const RealTestbed& v) {
  return std::ranges::count_if(v.All("pods"),
                               [](const ObjectPtr& pod) { return pod->meta.ns == "default" && pod->live(); });
}

class RealLateWatch : public ScenarioBase, public ::testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(Seconds, RealLateWatch, ::testing::Values(3, 30),
                         ::testing::PrintToStringParamName());

// The three scenarios in which KAI's binder loses reservations and then deletes pods, side by side on
// separate nodes.
TEST_P(RealLateWatch, NoReservationIsLost) {
  std::vector<NodeSpec> nodes = Nodes(8, 8);
  nodes.insert(nodes.end(), {{"handover", 5}, {"slow", 10}});
  RealTestbed& v = Share(nodes, {"reservation.timeout=40s"});
  v.patience = 4min;
  std::vector<std::string> pods;
  const auto bind = [&](const std::string& pod, const std::string& node, const std::string& group) {
    v.BindByHand(Half(pod), node, {group});
    pods.push_back(pod);
  };
  for (const std::string& group : Names("old", 5)) bind(group, "handover", group);
  ASSERT_TRUE(v.AllRun(std::exchange(pods, {})));
  v.DelayWatch("pods", std::chrono::seconds(GetParam()));

  // A GPU's last pod is deleted, and a new one is bound to that group before the operator has heard.
  for (const std::string& group : Names("old", 5)) {
    v.Delete(group);
    ASSERT_TRUE(v.Goes(group));
    bind("heir-of-" + group, "handover", group);
  }
  // A reservation is slow to start, and another bind reaches the node when the cache shows it but not its
  // pod's label.
  v.SetFault("slow", "stall");
  for (const std::string& group : Names("slow", 5)) bind(group, "slow", group);
  ASSERT_TRUE(v.Await([&] { return std::ranges::count(v.Reservations(), "slow", &Object::node) == 5; }));
  v.SetFault("slow", "");
  ASSERT_TRUE(v.AllRun(Names("slow", 5)));
  for (const std::string& group : Names("later", 5)) bind(group, "slow", group);
  // A steady stream, with nothing deleted.
  for (int i = 0; i < 128; ++i)
    bind(fmt::format("stream-{}", i), fmt::format("node-{}", i / 16), fmt::format("stream-{}", i / 2));
  ASSERT_TRUE(v.AllRun(pods));

  // The operator has heard it all once it has cleaned up after a pod that came and went last.
  v.Delete("later-4");
  pods.erase(std::ranges::find(pods, "later-4"));
  ASSERT_TRUE(v.Await([&] { return v.Reservations().size() == 5 + 9 + 64; }));
  EXPECT_TRUE(v.AllRun(pods));
}

TEST_F(RealFaults, KillsPausesAndRestartsInMidBurstOverfillNothing) {
  RealTestbed& v = Launch({.nodes = 4, .gpus = 4, .replicas = 2, .settings = {"lease.duration=8s"}});
  LocalCluster& cluster = v.cluster();
  const auto leads = [&v](int replica) { return v.Await([&] { return v.Leader() == replica; }); };
  const std::map<std::string, std::function<void(int)>> faults{
      {"clean-stop",
       [&](int leader) {
         cluster.Operator(leader).Signal(SIGTERM);
         ASSERT_TRUE(leads(1 - leader));
         ASSERT_TRUE(cluster.RestartOperator(leader));
       }},
      {"kill",
       [&](int leader) {
         cluster.Operator(leader).Signal(SIGKILL);
         ASSERT_TRUE(leads(1 - leader));
         ASSERT_TRUE(cluster.RestartOperator(leader));
       }},
      {"pause",
       [&](int leader) {
         cluster.Operator(leader).Signal(SIGSTOP);
         ASSERT_TRUE(leads(1 - leader));
         const std::ptrdiff_t bound = CountBound(v);
         ASSERT_TRUE(v.Await([&] { return CountBound(v) > bound || bound == 32; }));
         cluster.Operator(leader).Signal(SIGCONT);
       }},
      {"restart-api", [&](int) { ASSERT_TRUE(cluster.RestartApiServer()); }},
      {"squeeze-etcd",
       [&](int) {
         v.DelayWatch("pods", 10min);
         v.Annotate("squeeze-etcd-0", "note", "missed");
         ASSERT_TRUE(cluster.CompactEtcd());
         ASSERT_TRUE(
             cluster.RestartApiServer());  // Which empties its watch cache, so that resuming gives 410.
         v.DelayWatch("pods", 0s);
       }},
  };
  for (const auto& [name, strike] : faults) {
    SCOPED_TRACE(name);
    v.patience = 3min;
    ASSERT_TRUE(v.Await([&] {
      return v.Leader() >= 0 &&
             cluster.api().Call({"POST", kPods.Path("default") + "?dryRun=All", Half("probe").Json()}).ok();
    }));
    // More than fit, so that a GPU given out twice would be taken.
    const std::vector<std::string> names = Burst(v, name, 40);
    ASSERT_TRUE(v.Await([&] { return !v.Reservations().empty(); }));
    ASSERT_NO_FATAL_FAILURE(strike(v.Leader()));
    ASSERT_TRUE(v.Await([&] {
      return std::ranges::count_if(names, [&v](const std::string& pod) { return v.Running(pod); }) == 32;
    }));
    ASSERT_THAT(v.Settle(), IsEmpty());
    EXPECT_TRUE(std::ranges::all_of(
        names, [&v](const std::string& pod) { return v.Pod(pod) && !v.Pod(pod)->finished(); }));
    v.Call({"DELETE", kPods.Path("default")});
    ASSERT_TRUE(v.Await([&] { return v.All("pods").empty(); }));
  }
}

TEST_F(RealFaults, NoCallFailsWhileCertificatesAndTheCaAreRenewed) {
  RealTestbed& v = Share(Nodes(1, 4), {"tls.lifetime=15s"});
  const auto version_of = [&v](std::string_view secret) {
    return Object(v.Call({.path = Resource{"v1", "secrets"}.Path("allot-system", secret)}).body).meta.version;
  };
  std::set<Version> leaves;
  const Version first_ca = version_of("allot-ca");
  // A CA that is gone or damaged is made anew, with a new key: the hardest renewal there is.
  v.Call({"DELETE", Resource{"v1", "secrets"}.Path("allot-system", "allot-ca")});
  int calls = 0;
  ASSERT_TRUE(v.AwaitWithin(3min, [&] {
    std::vector<ApiRequest> burst(4, {"POST", kPods.Path("default") + "?dryRun=All", Half("probe").Json()});
    for (const ApiRequest& request : burst) {
      const ApiResponse reply = v.cluster().api().Call(request);
      EXPECT_TRUE(reply.ok()) << reply.Message();
      ++calls;
    }
    leaves.insert(
        Object(v.cluster().api().Call({.path = "/api/v1/namespaces/allot-system/secrets/allot-tls"}).body)
            .meta.version);
    return leaves.size() >= 5 || HasFailure();
  }));
  EXPECT_GT(version_of("allot-ca"), first_ca);
  EXPECT_GT(calls, 100);
}

}  // namespace
}  // namespace allot::test
