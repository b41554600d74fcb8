// What needs more of Kubernetes than the simulation has: its scheduler's own rules, drains, policies, the
// audit log.
#include <sys/resource.h>

#include <future>
#include <random>

#include "test/harness/cluster/files.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using RealCluster = ScenarioBase;

std::vector<MakePod> Each(const std::vector<std::string>& names,
                          const std::function<MakePod(std::string_view)>& make) {
  std::vector<MakePod> pods;
  std::ranges::transform(names, std::back_inserter(pods), make);
  return pods;
}

TEST_F(RealCluster, ABindOntoAnExistingGroupIsThreeWritesAndAnEvent) {
  RealTestbed& v = Share(Nodes(1, 1));
  const auto writes_of = [&v](const std::string& pod, const std::function<void()>& create) {
    const std::size_t before = v.OperatorWrites().size();
    create();
    EXPECT_EQ(v.Outcome(pod), "Succeeded");
    std::vector<std::string> all;
    EXPECT_TRUE(v.Await([&] {
      all = v.OperatorWrites();
      // The pod's event is written beside the last of them.
      const auto events =
          std::ranges::remove(all.begin() + static_cast<std::ptrdiff_t>(before), all.end(), "create events");
      const bool told = events.size() == 1;
      all.erase(events.begin(), events.end());
      return told && v.Running(pod) && all.back() == "patch bindrequests/status";
    }));
    return std::vector(all.begin() + static_cast<std::ptrdiff_t>(before), all.end());
  };
  const auto by_hand = [&v](const char* name) {
    v.BindByHand(MakePod(name).Fraction("0.3"), "node-0", {"g1"});
  };
  // Its reservation is created and opened.
  EXPECT_THAT(writes_of("first", [&] { by_hand("first"); }), SizeIs(5));
  EXPECT_THAT(writes_of("second", [&] { by_hand("second"); }),
              ElementsAre("patch pods", "create pods/binding", "patch bindrequests/status"));
  // Through the extender, Allot also writes the request, as KAI's scheduler would. The labels go alongside.
  std::vector<std::string> third = writes_of("third", [&] { v.Create(MakePod("third").Fraction("0.3")); });
  ASSERT_THAT(third, SizeIs(4));
  std::sort(third.begin(), third.begin() + 2);
  EXPECT_THAT(third, ElementsAre("create bindrequests", "patch pods", "create pods/binding",
                                 "patch bindrequests/status"));

  const Output listed = v.cluster().Kubectl(
      {"get", "bindrequests", "--field-selector=spec.selectedNode=node-0,status.phase=Succeeded"});
  EXPECT_THAT(listed.out, ::testing::ContainsRegex("POD +NODE +SHARE +GROUPS +PHASE +REASON +AGE.*third "
                                                   "+third +node-0 +0.3 +\\[\"g1\"\\] +Succeeded"));
}

TEST_F(RealCluster, APodWhoseBindingsAPolicyRefusesBacksOffAndAnotherGetsTheGpu) {
  RealTestbed& v = Share(Nodes(1, 1));
  const Resource policies{"admissionregistration.k8s.io/v1", "validatingadmissionpolicies"};
  const Resource bindings{"admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings"};
  v.Create(
      policies,
      R"({"metadata":{"name":"no-outlaws"},"spec":{"matchConstraints":{"resourceRules":[{"apiGroups":[""],"apiVersions":["v1"],)"
      R"("resources":["pods/binding"],"operations":["CREATE"]}]},"validations":[{"expression":"object.metadata.name != 'outlaw'","message":"no outlaws here"}]}})");
  v.Create(
      bindings,
      R"({"metadata":{"name":"no-outlaws"},"spec":{"policyName":"no-outlaws","validationActions":["Deny"]}})");
  v.Create(MakePod("outlaw").Fraction("0.9").Merge(R"({"spec":{"schedulingGates":[{"name":"test"}]}})"));
  ASSERT_TRUE(v.Await([&] {
    const ApiRequest probe{"POST", kPods.Path("default", "outlaw") + "/binding?dryRun=All",
                           R"({"metadata":{"name":"outlaw"},"target":{"name":"node-0"}})"};
    return v.cluster().api().Call(probe).Message().find("no outlaws here") != std::string::npos;
  }));
  v.Patch(kPods.Path("default", "outlaw"), R"({"spec":{"schedulingGates":null}})");
  EXPECT_TRUE(v.GetsEvent("outlaw", "no outlaws here"));
  EXPECT_TRUE(Started(v, MakePod("citizen").Fraction("0.9")));
}

TEST_F(RealCluster, AReservationRunsOnATaintedNodeAndLeavesADrainLast) {
  RealTestbed& v = Share(Nodes(1, 1));
  v.Patch(kNodes.Path("", "node-0"), R"({"spec":{"taints":[{"key":"gpu","effect":"NoExecute"}]}})");
  // A drain without --force wants every pod to have a controller.
  const std::string owner = fmt::format(
      R"({{"metadata":{{"ownerReferences":[{{"apiVersion":"v1","kind":"Node","name":"node-0","uid":"{}","controller":true}}]}}}})",
      v.Await([&] { return v.Find("nodes", "node-0") != nullptr; }) ? v.Find("nodes", "node-0")->meta.uid
                                                                    : "");
  ASSERT_TRUE(Started(
      v, Half("a").Merge(owner).Merge(R"({"spec":{"tolerations":[{"key":"gpu","operator":"Exists"}]}})")));
  EXPECT_EQ((*v.Reservations().at(0))["spec"]["tolerations"].Dump(), R"([{"operator":"Exists"}])");

  v.oracle.Excuse(v.Pod("a")->meta.uid);
  auto drain = std::async(std::launch::async,
                          [&v] { return v.cluster().Kubectl({"drain", "node-0", "--timeout=60s"}); });
  ASSERT_TRUE(v.Await([&] { return drain.wait_for(0s) == std::future_status::ready; }));
  const Output drained = drain.get();
  EXPECT_TRUE(drained.ok()) << drained.err;
  EXPECT_TRUE(v.Await([&] { return v.All("pods").empty(); }));  // The oracle has checked in which order.
}

TEST_F(RealCluster, UninstallingWarnsOfTheReservationsThatStay) {
  RealTestbed& v = Share(Nodes(1, 1));
  EXPECT_THAT(v.cluster().Kubectl({"delete", "--dry-run=server", "-f", "config/manifests/"}).err,
              HasSubstr("if GPUs are still shared"));
}

TEST_F(RealCluster, SoftPreferencesAndAntiAffinityAreKubeSchedulersToJudge) {
  RealTestbed& v = Share(Nodes(3, 2));
  ASSERT_TRUE(Started(v, PinTo(Half("bait"), "node-0")));
  ASSERT_TRUE(Started(
      v,
      Half("choosy").Merge(
          R"({"spec":{"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":100,"preference":)"
          R"({"matchExpressions":[{"key":"kubernetes.io/hostname","operator":"In","values":["node-2"]}]}}]}}}})")));
  EXPECT_EQ(v.Pod("choosy")->node(), "node-2");

  std::set<std::string> nodes;
  for (const std::string& name : Names("member", 3)) {
    v.Create(
        MakePod(name)
            .Fraction("0.2")
            .Gang("apart", 3)
            .Merge(
                R"({"spec":{"affinity":{"podAntiAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[)"
                R"({"topologyKey":"kubernetes.io/hostname","labelSelector":{"matchLabels":{"allot.gpu/pod-group":"apart"}}}]}}}})"));
  }
  ASSERT_TRUE(v.AllRun(Names("member", 3)));
  for (const std::string& name : Names("member", 3)) nodes.emplace(v.Pod(name)->node());
  EXPECT_THAT(nodes, SizeIs(3));
}

TEST_F(RealCluster, AGangsMinimumComesFromAPodGroupWhereThatCrdExists) {
  RealTestbed& v = Share(Nodes(1, 2));
  v.Create(
      {"apiextensions.k8s.io/v1", "customresourcedefinitions"},
      R"({"metadata":{"name":"podgroups.scheduling.volcano.sh"},"spec":{"group":"scheduling.volcano.sh","scope":"Namespaced",)"
      R"("names":{"plural":"podgroups","kind":"PodGroup"},"versions":[{"name":"v1beta1","served":true,"storage":true,)"
      R"("schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}})");
  const Resource groups{"scheduling.volcano.sh/v1beta1", "podgroups"};
  ASSERT_TRUE(v.Await([&] { return v.cluster().api().Call({.path = groups.Path()}).ok(); }));
  v.CrashOperator();  // It would otherwise notice the CRD within half a minute.
  const auto member = [](std::string_view name) {
    return Half(name).Scheduler("volcano").Annotate("scheduling.k8s.io/group-name", "job");
  };
  v.Create(member("a"));
  ASSERT_TRUE(v.WaitsFor("a", "PodGroup or workload object"));
  v.Create(
      groups,
      R"({"apiVersion":"scheduling.volcano.sh/v1beta1","kind":"PodGroup","metadata":{"name":"job","namespace":"default"},"spec":{"minMember":2}})");
  v.Annotate("a", "note", "ask again");
  ASSERT_TRUE(v.WaitsFor("a", "the other members"));
  v.Create(member("b"));
  EXPECT_TRUE(v.AllRun({"a", "b"}));
}

TEST_F(RealCluster, OnlyTheSchedulerReachesTheExtenderAndOnlyReadersTheMetrics) {
  RealTestbed& v = Share(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  const Ports& ports = v.cluster().ports();
  EXPECT_EQ(v.Server(ports.extender(0)).Call({"POST", "/filter", "{}"}).status, 0);
  const auto scrape = [&](std::string token) {
    return v.Server(ports.webhook(0), std::move(token)).Call({.path = "/metrics"}).status;
  };
  const std::string unauthorised = *v.cluster().Token("kai-resource-reservation", "allot-reservation");
  EXPECT_EQ(scrape(""), 401);
  EXPECT_EQ(scrape(unauthorised.substr(0, unauthorised.size() - 8) + "AAAAAAAA"), 401);
  EXPECT_EQ(scrape(std::string(9000, 'a')), 401);
  EXPECT_EQ(scrape(unauthorised), 403);
  EXPECT_THAT(
      v.Metrics(0),
      ::testing::AllOf(
          HasSubstr(R"(allot_gpu_booked_ratio{gpu="GPU-node-0-0",model="l4",node="node-0"} 0.5)"),
          HasSubstr("allot_bind_duration_seconds_count"), HasSubstr(R"(allot_evictions_total{cause="gang"})"),
          HasSubstr(R"(allot_findings{reason="GPUOverfull"} 0)"),
          HasSubstr("allot_admission_duration_seconds_count"), HasSubstr("allot_watch_lag_seconds")));
}

TEST_F(RealCluster, EveryReleasedMetricIsServed) {
  RealTestbed& v = Share(Nodes(1, 1));
  v.Create(kQueueKind, QueueJson("team", R"({"quota":{"gpu":"1"}})"));
  ASSERT_TRUE(Started(v, Half("a").Queue("team")));
  const JsonDocument released(
      ReadFile(SourceDirectory() / "test/e2e/inspect/released/9886710/interface.json"));
  ASSERT_GT(released["metrics"].Size(), 0);
  for (const std::string& name : released["metrics"].Strings()) {
    EXPECT_TRUE(v.Await([&] { return v.Metrics(0).find("# TYPE " + name + " ") != std::string::npos; }))
        << name;
  }
}

TEST_F(RealCluster, OversizedAndDeepReviewsAreRefusedWithinACapOnMemory) {
  RealTestbed& v = Share(Nodes(1, 1));
  const rlimit cap{768 << 20, RLIM_INFINITY};
  ASSERT_EQ(prlimit(*v.cluster().Operator().pid(), RLIMIT_DATA, &cap, nullptr), 0);
  const LoopbackServer webhook = v.Server(v.cluster().ports().webhook(0));
  const auto review = [&webhook](const std::string& object) {
    return webhook.Call(
        {"POST", "/mutate-pod", R"({"request":{"uid":"1","namespace":"default","object":)" + object + "}}"});
  };
  EXPECT_THAT(review(Half("large").Annotate("note", std::string(19 << 20, 'x')).Json()).body,
              HasSubstr(R"("allowed":true)"));
  EXPECT_THAT(review(std::string(1'000'000, '[') + std::string(1'000'000, ']')).body, HasSubstr("too deep"));
  EXPECT_THAT(review(std::string(25 << 20, ' ')).status,
              ::testing::AnyOf(413, 0));  // It may close before we are done sending.
  EXPECT_EQ(webhook.Call({.path = "/" + std::string(64 << 10, 'x')}).status, 431);
  EXPECT_TRUE(Started(v, Half("afterwards")));
}

TEST_F(RealCluster, TwoHundredVgpuPodsAtOnceEachGetTheirOwnLimit) {
  RealTestbed& v = Share(
      {{"node-0", 8, "hami"}, {"node-1", 8, "hami"}, {"node-2", 8, "volcano"}, {"node-3", 8, "volcano"}});
  const std::vector<std::string> names = Names("pod", 200);
  int mib = 1000;
  ASSERT_THAT(v.CreateAll(Each(names,
                               [&mib](std::string_view name) {
                                 ++mib;
                                 return MakePod(name)
                                     .Annotate("allot.gpu/backend", mib % 2 == 0 ? "hami" : "volcano")
                                     .Limit("nvidia.com/gpumem", std::to_string(mib));
                               })),
              IsEmpty());
  v.patience = 5min;
  ASSERT_TRUE(v.AllRun(names));
  for (int i = 0; i < 200; ++i)
    EXPECT_EQ(v.Env(names[i], "CUDA_DEVICE_MEMORY_LIMIT_0"), fmt::format("{}m", 1001 + i));
}

TEST_F(RealCluster, SixtyFourHalvesFillThirtyTwoGpusRoundAfterRound) {
  RealTestbed& v = Launch({.nodes = 4, .gpus = 8, .settings = {"cdi=true"}});
  for (int round = 0; round < 3; ++round) {
    const std::vector<std::string> names = Names(fmt::format("round-{}", round), 64);
    ASSERT_THAT(v.CreateAll(Each(names, Half)), IsEmpty());
    ASSERT_TRUE(v.AllRun(names));
    std::map<std::string, int> pods_on;
    for (const std::string& name : names) ++pods_on[v.GpusOf(name).at(0)];
    EXPECT_THAT(pods_on,
                ::testing::AllOf(SizeIs(32), ::testing::Each(::testing::Pair(StartsWith("GPU-node-"), 2))));
    EXPECT_THAT(v.Env(names[0], "NVIDIA_VISIBLE_DEVICES"),
                StartsWith("k8s.device-plugin.nvidia.com/gpu=GPU-node-"));
    EXPECT_EQ(JsonDocument(v.Allot({"gpus", "-o", "json"}).out)["gpus"].First()["bookedMiB"].Int(), 24576);
    EXPECT_EQ(v.Allot({"check"}).exit_code, 0);
    v.Call({"DELETE", kPods.Path("default")});
  }
}

// Each pod is offered to both schedulers, on twin nodes that carry the same load.
TEST_F(RealCluster, ResourceFitAgreesWithAnUnmodifiedKubeScheduler) {
  RealTestbed& v = Launch({.nodes = 0, .default_scheduler = true});
  std::mt19937 random(7);
  const auto pick = [&random](std::initializer_list<const char*> choices) {
    return std::string(choices.begin()[random() % choices.size()]);
  };
  const auto fill = [&](MakePod& pod, bool sized) {
    if (sized && random() % 4 != 0) pod.Cpu(pick({"250m", "1", "1500m", "3"}));
    if (sized && random() % 2 == 0) pod.Limit("memory", pick({"100M", "1Gi", "3Gi"}));
    if (random() % 5 == 0)
      pod.Limit(pick({"example.com/nic", "nvidia.com/gpu", "ephemeral-storage", "example.com/unknown"}),
                pick({"1", "2"}));
  };
  v.Create(
      {"node.k8s.io/v1", "runtimeclasses"},
      R"({"metadata":{"name":"heavy"},"handler":"heavy","overhead":{"podFixed":{"cpu":"500m","memory":"512Mi"}}})");
  int fitted = 0;
  int refused = 0;
  for (int round = 0; round < 10; ++round) {
    const auto node = [round](std::string_view scheduler) { return fmt::format("{}-{}", scheduler, round); };
    for (const char* scheduler : {"allot", "default-scheduler"}) {
      v.Create(
          kNodes,
          MergeJson(
              NodeSpec{.name = node(scheduler), .gpus = 2, .cpu_milli = 8000, .memory_mib = 8192}.Json(),
              R"({"status":{"allocatable":{"pods":"5","example.com/nic":"2","ephemeral-storage":"3"}}})"));
    }
    for (int i = 0; i < 9; ++i) {
      MakePod pod("pod");
      const bool pod_level = random() % 6 == 0;
      fill(pod, !pod_level);
      if (random() % 3 == 0) fill(pod.InitContainer("before"), !pod_level);
      if (random() % 3 == 0) fill(pod.Sidecar("sidecar"), !pod_level);
      if (random() % 3 == 0) fill(pod.InitContainer("after"), !pod_level);
      if (pod_level) pod.Merge(R"({"spec":{"resources":{"requests":{"cpu":"2","memory":"2Gi"}}}})");
      if (random() % 5 == 0) pod.Merge(R"({"spec":{"runtimeClassName":"heavy"}})");
      const auto name = [&](std::string_view scheduler) { return fmt::format("{}-{}", node(scheduler), i); };
      std::map<std::string, bool> fits;
      for (const char* scheduler : {"allot", "default-scheduler"}) {
        MakePod twin = PinTo(pod, node(scheduler))
                           .Scheduler(scheduler)
                           .Merge(fmt::format(R"({{"metadata":{{"name":"{}"}}}})", name(scheduler)));
        const ApiResponse created = v.Create(twin);
        ASSERT_TRUE(created.ok()) << created.Message();
        ASSERT_TRUE(v.Await([&] {
          const std::string why = v.WhyPending(name(scheduler));
          return !v.Pod(name(scheduler))->node().empty() || why.find("Insufficient") != std::string::npos ||
                 why.find("Too many pods") != std::string::npos;
        })) << v.WhyPending(name(scheduler));
        fits[scheduler] = !v.Pod(name(scheduler))->node().empty();
        if (!fits[scheduler]) v.Delete(name(scheduler));
      }
      ASSERT_EQ(fits["allot"], fits["default-scheduler"]) << pod.Json();
      ++(fits["allot"] ? fitted : refused);
    }
  }
  EXPECT_GT(fitted, 20);
  EXPECT_GT(refused, 20);
}

TEST_F(RealCluster, WaitingSharesAskAnAutoscalerForWholeGpus) {
  RealTestbed& v = Share(Nodes(1, 1), {"autoscaling.enabled=true"});
  const auto placeholders = [&v] {
    return std::ranges::count(v.All("pods"), "allot-placeholders",
                              [](const ObjectPtr& pod) { return pod->meta.ns; });
  };
  ASSERT_TRUE(Started(v, MakePod("resident").Fraction("1")));
  for (const std::string& name : Names("waiting", 4)) v.Create(Half(name));
  ASSERT_TRUE(v.Await([&] { return placeholders() == 2; }));
  for (const ObjectPtr& pod : v.All("pods")) {
    if (pod->meta.ns == "allot-placeholders")
      EXPECT_TRUE(v.Await([&] {
        return !v.Pod(pod->meta.Key()) ||
               v.WhyPending(pod->meta.Key()).find("Insufficient nvidia.com/gpu") != std::string::npos;
      }));
  }
  v.Delete("resident");
  EXPECT_TRUE(v.Await([&] { return placeholders() == 1; }));
}

}  // namespace
}  // namespace allot::test
