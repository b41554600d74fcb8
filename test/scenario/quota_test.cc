// P8 and P9: caps that nothing gets round, and quotas that can always be claimed.
#include "operator/ledger/cluster.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using Quota = Scenario;
using SimulatedQuota = ScenarioBase;
using RealQuota = ScenarioBase;
ALLOT_ON_BOTH_TESTBEDS(Quota);

constexpr std::string_view kOne = R"({"quota":{"gpu":"1"}})";
constexpr std::string_view kThree = R"({"quota":{"gpu":"3"}})";

void CreateQueues(Testbed& v, std::initializer_list<std::pair<std::string, std::string_view>> queues) {
  for (const auto& [name, spec] : queues) v.Create(kQueueKind, QueueJson(name, spec));
  ASSERT_TRUE(v.Await([&] {
    const std::vector<ObjectPtr> all = v.All("queues");
    return all.size() == queues.size() && std::ranges::all_of(all, [](const ObjectPtr& queue) {
             return static_cast<bool>((*queue)["status"]);
           });
  }));
}

std::vector<std::string> CreateWhole(Testbed& v, const std::string& queue, int count) {
  std::vector<std::string> names = Names(queue, count);
  for (const std::string& name : names) v.Create(Whole(name).Queue(queue));
  return names;
}

// So many of them run, and each of the others has been turned away for that reason.
bool Settles(Testbed& v, const std::vector<std::string>& pods, int running, std::string_view reason) {
  const auto refused = [&](const std::string& pod) {
    return v.Pod(pod) && v.Pod(pod)->node().empty() && v.WhyPending(pod).find(reason) != std::string::npos;
  };
  return v.Await([&] {
    return CountRunning(v, pods) == running &&
           std::ranges::count_if(pods, refused) == std::ssize(pods) - running;
  });
}

MakePod Firm(std::string_view name) { return Whole(name).Annotate("allot.gpu/preemptible", "false"); }

TEST_P(Quota, AGangThatDoesNotFitInItsQuotaLeavesWhole) {
  Testbed& v = Start(Nodes(1, 4));
  CreateQueues(v, {{"small", kOne}, {"large", kThree}});
  for (const std::string& name : Names("member", 4)) v.Create(Whole(name).Queue("small").Gang("job", 4));
  ASSERT_TRUE(v.AllRun(Names("member", 4)));
  ASSERT_TRUE(Started(v, Whole("owner").Queue("large")));
  for (const std::string& name : Names("member", 4)) EXPECT_TRUE(v.GetsEvent(name, "gang leaves as a whole"));
}

TEST_F(SimulatedQuota, AProtectedLauncherDoesNotKeepWhatItsWorkersHaveBorrowed) {
  Simulation& v = Simulate(Nodes(1, 4));
  CreateQueues(v, {{"small", kOne}, {"large", kThree}});
  v.Create(MakePod("launcher").Queue("small").Gang("job", 5).Annotate("allot.gpu/preemptible", "false"));
  for (const std::string& name : Names("worker", 4)) v.Create(Whole(name).Queue("small").Gang("job", 5));
  ASSERT_TRUE(v.AllRun(Names("worker", 4)));
  ASSERT_TRUE(Started(v, Whole("owner").Queue("large")));
  EXPECT_TRUE(v.Running("launcher"));
}

TEST_F(SimulatedQuota, AGangOfManyClearsItsLimitOnOtherNodes) {
  Simulation& v = Simulate(Nodes(2, 20));
  CreateQueues(v, {{"capped", R"({"limit":{"gpu":"20"}})"}});
  for (const std::string& name : Names("low", 20)) v.Create(PinTo(Whole(name).Queue("capped"), "node-0"));
  ASSERT_TRUE(v.AllRun(Names("low", 20)));
  for (const std::string& name : Names("member", 18))
    v.Create(PinTo(Whole(name).Queue("capped").Gang("job", 18).Priority(1), "node-1"));
  ASSERT_TRUE(v.AllRun(Names("member", 18)));
  EXPECT_EQ(v.oracle.evictions(), 18);
}

TEST_F(SimulatedQuota, APodWaitsQuietlyForOneThatIsLeavingItsLimit) {
  Simulation& v = Simulate(Nodes(1, 2));
  CreateQueues(v, {{"capped", R"({"limit":{"gpu":"1"}})"}});
  ASSERT_TRUE(Started(v, Whole("leaving").Queue("capped").Annotate(kLinger, "true")));
  v.Delete("leaving");
  v.Create(Whole("next").Queue("capped").Priority(1));
  v.RunFor(20s);
  EXPECT_FALSE(v.Request("next"));
  v.Annotate("leaving", kLinger, "");
  EXPECT_TRUE(v.Runs("next"));
}

TEST_P(Quota, APodThatDoesNotFitInItsQuotaLeaves) {
  Testbed& v = Start(Nodes(1, 4));
  CreateQueues(v, {{"small", kOne}, {"large", kThree}});
  ASSERT_TRUE(Started(v, MakePod("borrower").WholeGpus(4).Queue("small")));
  EXPECT_TRUE(Started(v, Whole("owner").Queue("large")));
}

TEST_P(Quota, WorkThatCanNeverBeEvictedLeavesOthersTheirQuotas) {
  Testbed& v = Start(Nodes(1, 4));
  CreateQueues(v, {{"small", kOne}, {"large", kThree}});
  for (const std::string& name : Names("firm", 4)) v.Create(Firm(name).Queue("small"));
  ASSERT_TRUE(Settles(v, Names("firm", 4), 1, "can never be evicted"));
  EXPECT_TRUE(v.AllRun(CreateWhole(v, "large", 3)));
  EXPECT_EQ(v.oracle.binds(), 4);
}

TEST_P(Quota, AMarkThatComesAfterTheBorrowingDoesNotKeepTheRoom) {
  Testbed& v = Start(Nodes(1, 1));
  CreateQueues(v, {{"guest", "{}"}, {"host", kOne}});
  ASSERT_TRUE(Started(v, Whole("guest").Queue("guest")));
  v.Annotate("guest", "allot.gpu/preemptible", "false");
  EXPECT_TRUE(Started(v, Whole("owner").Queue("host")));
}

TEST_P(Quota, AParentWithNoQuotaHasItsChildrens) {
  Testbed& v = Start(Nodes(1, 4));
  CreateQueues(v,
               {{"small", kOne}, {"parent", "{}"}, {"child", R"({"parent":"parent","quota":{"gpu":"3"}})"}});
  ASSERT_TRUE(v.AllRun(CreateWhole(v, "small", 4)));
  EXPECT_TRUE(v.AllRun(CreateWhole(v, "child", 3)));
  EXPECT_EQ(v.oracle.evictions(), 3);
}

TEST_P(Quota, ALimitAboveIsClearedOnWhicheverNodeItIsHeld) {
  Testbed& v = Start(Nodes(2, 2));
  CreateQueues(v, {{"parent", R"({"limit":{"gpu":"2"}})"},
                   {"guest", R"({"parent":"parent"})"},
                   {"host", R"({"parent":"parent","quota":{"gpu":"2"}})"}});
  for (const char* name : {"a", "b"}) ASSERT_TRUE(Started(v, PinTo(Whole(name).Queue("guest"), "node-0")));
  ASSERT_TRUE(Started(v, PinTo(Whole("owner").Queue("host"), "node-1")));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

TEST_P(Quota, WeightsAloneDivideTheCluster) {
  Testbed& v = Start(Nodes(1, 4));
  CreateQueues(v, {{"light", R"({"weight":1})"}, {"heavy", R"({"weight":3})"}});
  const std::vector<std::string> light = CreateWhole(v, "light", 4);
  ASSERT_TRUE(v.AllRun(light));
  ASSERT_TRUE(Settles(v, CreateWhole(v, "heavy", 4), 3, "Insufficient"));
  EXPECT_EQ(CountRunning(v, light), 1);
}

TEST_P(Quota, ACordonedNodeIsNobodysShare) {
  Testbed& v = Start(Nodes(2, 4));
  v.Patch(kNodes.Path("", "node-1"), R"({"spec":{"unschedulable":true}})");
  CreateQueues(v, {{"first", "{}"}, {"second", "{}"}});
  const std::vector<std::string> first = CreateWhole(v, "first", 4);
  ASSERT_TRUE(v.AllRun(first));
  ASSERT_TRUE(Settles(v, CreateWhole(v, "second", 4), 2, "Insufficient"));
  EXPECT_EQ(CountRunning(v, first), 2);
  EXPECT_TRUE(
      v.Await([&] { return (*v.Find("queues", "second"))["status"]["fairShare"]["gpu"].View() == "2"; }));
}

TEST_P(Quota, ABorrowedDraDeviceIsTakenBack) {
  Testbed& v = Start(Nodes(1, 1, "dra"));
  CreateQueues(v, {{"guest", "{}"}, {"host", kOne}});
  for (const char* claim : {"guests", "hosts", "next"}) v.Create(kClaimKind, ClaimJson(claim));
  ASSERT_TRUE(Started(v, WithClaim("guest", "guests").Queue("guest")));
  v.Create(WithClaim("next-guest", "next").Queue("guest"));
  ASSERT_TRUE(Started(v, WithClaim("owner", "hosts").Queue("host")));
  EXPECT_EQ(v.oracle.evictions(), 1);
}

TEST_P(Quota, ANamespacesQuotaBindsSharingPods) {
  Testbed& v = Start(Nodes(1, 4));
  for (const auto& [resource, hard] :
       {std::pair("limits.nvidia.com/gpumem", "20000"), {"requests.nvidia.com/gpu", "1"}}) {
    ASSERT_TRUE(v.Create(kQuotaKind, QuotaJson(resource, hard)).ok());
    // The API server admits no pod under a quota that has not been counted.
    v.Patch(kQuotaKind.Path("default", "gpus") + "/status",
            fmt::format(R"({{"status":{{"hard":{{"{0}":"{1}"}},"used":{{"{0}":"0"}}}}}})", resource, hard));
    const std::vector<std::string> pods = Names(hard == std::string("1") ? "counted" : "sized", 3);
    // So small in the second case that only their number can stop them.
    for (const std::string& name : pods) {
      v.Create(MakePod(name)
                   .Limit("nvidia.com/gpu", "1")
                   .Limit("nvidia.com/gpumem", hard == std::string("1") ? "1000" : "16000"));
    }
    ASSERT_TRUE(Settles(v, pods, 1, "ResourceQuota")) << resource;
    for (const std::string& name : pods) v.Delete(name);
    for (const std::string& name : pods) ASSERT_TRUE(v.Goes(name));
    v.Call({"DELETE", kQuotaKind.Path("default", "gpus")});
  }
}

TEST_P(Quota, ALimitHoldsThoughTheWatchIsLate) {
  Testbed& v = Start(Nodes(1, 4));
  v.DelayWatch("queues", 20s);
  v.Create(kQueueKind, QueueJson("capped", R"({"limit":{"gpu":"1"}})"));
  EXPECT_TRUE(Settles(v, CreateWhole(v, "capped", 3), 1, "at its limit"));
  v.DelayWatch("queues", 0s);
  v.DropWatches();
}

TEST_F(SimulatedQuota, AnUnreclaimableQueueAndAnAbsoluteBudgetBorrowOnlyWhatIsUnclaimed) {
  Simulation& v = Simulate(Nodes(1, 7));
  CreateQueues(v, {{"keeps", R"({"reclaimable":false})"}, {"guarded", "{}"}, {"large", kThree}});
  v.Create(kBudgetKind, R"({"metadata":{"name":"never","namespace":"default"},)"
                        R"("spec":{"maxUnavailable":0,"selector":{"matchLabels":{"app":"never"}}}})");
  ASSERT_TRUE(v.AllRun(CreateWhole(v, "keeps", 3)));
  for (const std::string& name : Names("guarded", 3))
    v.Create(Whole(name).Queue("guarded").Label("app", "never"));
  ASSERT_TRUE(Settles(v, Names("guarded", 3), 1, "can never be evicted"));
  v.Create(Whole("more").Queue("keeps"));
  EXPECT_TRUE(v.WaitsFor("more", "can never be evicted"));
  EXPECT_TRUE(v.AllRun(CreateWhole(v, "large", 3)));
}

TEST_F(SimulatedQuota, APodThatNamesAParentGivesItsChildrenTheirQuota) {
  Simulation& v = Simulate(Nodes(1, 1));
  CreateQueues(v, {{"parent", kOne}, {"child", R"({"parent":"parent","quota":{"gpu":"1"}})"}});
  v.oracle.Excuse(Object(v.Create(Whole("squatter").Queue("parent")).body).meta.uid);
  ASSERT_TRUE(v.Runs("squatter"));
  EXPECT_TRUE(Started(v, Whole("owner").Queue("child")));
}

TEST_F(SimulatedQuota, SliversThatNobodyCanUseAreNobodysShare) {
  Simulation& v = Simulate(Nodes(1, 4));
  CreateQueues(v, {{"first", "{}"}, {"second", "{}"}});
  for (const std::string queue : {"first", "second"}) {
    for (const std::string& name : Names(queue, 4)) v.Create(MakePod(name).Fraction("0.6").Queue(queue));
    v.RunFor(1min);
  }
  EXPECT_EQ(CountRunning(v, Names("second", 4)), 2);
  EXPECT_EQ(v.oracle.evictions(), 2);
}

TEST_F(SimulatedQuota, WorkThatCanNeverRunTakesNobodysShare) {
  Simulation& v = Simulate(Nodes(1, 6));
  CreateQueues(v, {{"first", "{}"}, {"second", "{}"}, {"dreams", "{}"}});
  ASSERT_TRUE(v.AllRun(CreateWhole(v, "first", 6)));
  v.Create(MakePod("too-large").WholeGpus(7).Queue("dreams"));
  v.Create(PinTo(MakePod("nowhere").WholeGpus(2).Queue("dreams"), "absent"));
  v.Create(MakePod("alone").WholeGpus(2).Queue("dreams").Gang("job", 2));
  EXPECT_TRUE(Settles(v, CreateWhole(v, "second", 6), 3, "Insufficient"));
}

TEST_F(SimulatedQuota, APodThatCountsOnWhatAPlanFreesToSpareDoesNotUndoIt) {
  Simulation& v = Simulate(Nodes(1, 4));
  CreateQueues(v, {{"guest", "{}"}, {"host", R"({"quota":{"gpu":"1"},"weight":0})"}});
  ASSERT_TRUE(Started(v, MakePod("guest").WholeGpus(4).Queue("guest")));
  EXPECT_TRUE(v.AllRun(CreateWhole(v, "host", 2)));
}

TEST_F(SimulatedQuota, PriorityEvictsNobodyForRoomThatAnotherQueueWouldTakeBack) {
  Simulation& v = Simulate(Nodes(1, 1));
  CreateQueues(v, {{"blue", R"({"quota":{"gpu":"0.5"}})"}, {"red", kOne}});
  ASSERT_TRUE(Started(v, Half("small").Queue("blue")));
  v.Create(Whole("rival").Queue("red"));
  v.Create(Whole("urgent").Queue("blue").Priority(1));
  v.RunFor(1min);
  EXPECT_TRUE(v.Running("small"));
  v.Delete("rival");
  EXPECT_TRUE(v.Runs("urgent"));
}

TEST_F(SimulatedQuota, RoomThatFreesWhileAPodsQueueIsMissingIsNotOverlooked) {
  Simulation& v = Simulate(Nodes(1, 1));
  const std::string_view unentitled = R"({"weight":0})";  // Or a plan to reclaim would find the room.
  CreateQueues(v, {{"first", kOne}, {"second", unentitled}});
  ASSERT_TRUE(Started(v, Whole("first").Queue("first")));
  ASSERT_TRUE(Settles(v, CreateWhole(v, "second", 1), 0, "Insufficient"));
  // So kube-scheduler's own retry comes too early.
  v.network(0).weather.watch_delay["pods"] = 15s;
  v.Delete("first");
  v.RunFor(12s);
  v.Call({"DELETE", kQueueKind.Path("", "second")});
  v.RunFor(10s);
  v.network(0).weather = {};
  v.Create(kQueueKind, QueueJson("second", unentitled));
  v.RunFor(5s);
  EXPECT_EQ(CountRunning(v, Names("second", 1)), 1);
}

TEST_F(SimulatedQuota, AClaimPastAQuotaOfMemoryIsNotTriedOverAndOver) {
  Simulation& v = Simulate(Nodes(1, 1, "dra"));
  v.Create(kQuotaKind, QuotaJson("limits.nvidia.com/gpumem", "1000"));
  v.Create(kClaimKind, ClaimJson("gpu"));
  v.RunFor(1s);
  v.Create(WithClaim("user", "gpu"));
  v.RunFor(1min);
  EXPECT_FALSE(v.Request("user"));
  EXPECT_THAT(v.WhyPending("user"), ::testing::HasSubstr("ResourceQuota"));
}

TEST_F(SimulatedQuota, ALongGracePeriodDoesNotKeepBorrowedRoom) {
  for (const bool deleted_first : {false, true}) {
    Simulation& v = Simulate(Nodes(1, 1), {"maxGracePeriod=20s"});
    CreateQueues(v, {{"guest", "{}"}, {"host", kOne}});
    ASSERT_TRUE(Started(v, Whole("guest")
                               .Queue("guest")
                               .Annotate(kLinger, "true")
                               .Merge(R"({"spec":{"terminationGracePeriodSeconds":31536000}})")));
    if (deleted_first) v.Delete("guest");
    v.Create(Whole("owner").Queue("host"));
    EXPECT_TRUE(
        v.Await([&] { return (*v.Pod("guest"))["metadata"]["deletionGracePeriodSeconds"].Int() == 20; }));
    ASSERT_THAT(v.Settle(), IsEmpty());
    EXPECT_TRUE(v.Running("owner"));
  }
}

TEST_F(RealQuota, AClaimCostsWhatItIsAllocatedHoweverItIsWritten) {
  RealTestbed& v = Share(Nodes(1, 2, "dra"));
  CreateQueues(v, {{"capped", R"({"limit":{"gpu":"1"}})"}});
  v.Create(
      {"resource.k8s.io/v1", "deviceclasses"},
      R"({"metadata":{"name":"other"},"spec":{"selectors":[{"cel":{"expression":"device.driver == 'gpu.nvidia.com'"}}]}})");
  const std::map<std::string, std::string_view> requests{
      {"all", R"("exactly":{"deviceClassName":"gpu.nvidia.com","allocationMode":"All"})"},
      {"renamed", R"("exactly":{"deviceClassName":"other","count":2})"},
      {"second-choice",
       R"("firstAvailable":[{"name":"a","deviceClassName":"gpu.nvidia.com","selectors":[{"cel":{"expression":"false"}}]},)"
       R"({"name":"b","deviceClassName":"gpu.nvidia.com","count":2}])"}};
  for (const auto& [name, request] : requests) {
    ASSERT_TRUE(v.Create(kClaimKind, ClaimJson(name, request)).ok());
    v.Create(WithClaim(name, name).Queue("capped"));
    EXPECT_TRUE(v.GetsEvent(name, "queue capped would hold 2 of its gpu limit of 1")) << name;
    ASSERT_TRUE(v.WaitsFor(name, "at its limit")) << name << v.WhyPending(name);
    EXPECT_THAT(v.Allot({"why", name, "-o", "json"}).out, HasSubstr("QueueLimit"));
  }
  EXPECT_EQ(v.oracle.binds(), 0);
}

// These change what the control plane has installed, so they have one of their own.
TEST_F(RealQuota, RulesThatCannotBeReadStopAllotAndItSaysSo) {
  RealTestbed& v = Launch({.nodes = 1, .gpus = 4, .settings = {"allGpuPods.enabled=true"}});
  // With the setting, leaving out the scheduler's name is no way round a queue.
  CreateQueues(v, {{"default", R"({"quota":{"gpu":"3"},"limit":{"gpu":"3"}})"}, {"urgent", "{}"}});
  const std::vector<std::string> plain = Names("plain", 4);
  for (const std::string& name : plain) v.Create(MakePod(name).Limit("nvidia.com/gpu", "1"));
  ASSERT_TRUE(Settles(v, plain, 3, "at its limit"));
  EXPECT_THAT(v.Create(MakePod("placed").Limit("nvidia.com/gpu", "1").OnNode("node-0")).Message(),
              HasSubstr("remove nodeName"));
  v.Create(MakePod("urgent").WholeGpus(2).Queue("urgent").Priority(10));
  ASSERT_TRUE(v.WaitsFor("urgent", "Insufficient"));

  const std::string role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/allot";
  const std::string rules = Object(v.Call({.path = role}).body)["rules"].Dump();
  for (const std::string kind : {"queues", "poddisruptionbudgets"}) {
    std::string fewer = rules;
    fewer.replace(fewer.find('"' + kind + '"'), kind.size() + 2, R"("nothing")");
    ASSERT_TRUE(v.Patch(role, R"({"rules":)" + fewer + "}").ok());
    v.CrashOperator();
    EXPECT_TRUE(v.GetsEvent("urgent", "places and evicts nothing for now: listing " + kind));
    EXPECT_TRUE(
        v.Await([&] { return v.Allot({"why", "urgent"}).out.find("listing " + kind) != std::string::npos; }));
    EXPECT_THAT(v.Allot({"doctor"}).out, HasSubstr("listing " + kind));
    EXPECT_THAT(v.Metrics(0), HasSubstr("allot_rules_unreadable 1"));
  }
  v.Patch(role, R"({"rules":)" + rules + "}");
  ASSERT_TRUE(v.WaitsFor("urgent", "Insufficient"));
  EXPECT_EQ(v.oracle.evictions(), 0);

  // The CRD is deleted, with its Queues, and made again.
  for (const std::string& name : {plain[0], plain[1], plain[2], plain[3], std::string("urgent")})
    v.Delete(name, true);
  const std::string crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
  const std::string saved =
      MergeJson(v.Call({.path = crd + "/queues.allot.gpu"}).body,
                R"({"metadata":{"resourceVersion":null,"uid":null,"managedFields":null},"status":null})");
  v.Call({"DELETE", crd + "/queues.allot.gpu"});
  ASSERT_TRUE(v.Await([&] { return v.Call({"POST", crd, saved}).ok(); }));
  ASSERT_TRUE(
      v.Await([&] { return v.Create(kQueueKind, QueueJson("capped", R"({"limit":{"gpu":"1"}})")).ok(); }));
  EXPECT_TRUE(Settles(v, CreateWhole(v, "capped", 3), 1, "at its limit"));
}

}  // namespace
}  // namespace allot::test
