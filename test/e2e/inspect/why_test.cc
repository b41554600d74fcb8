#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

// Node n1 has two GPUs, with 4000 and 3000 MiB free.
std::string Busy() {
  return NodeDoc("n1", 2) + ReservationDoc("a", "n1") + ReservationDoc("b", "n1") +
         PodDoc("old-a", "0.6").On("n1", "a").InQueue("team").Label("allot.gpu/pod-group", "web") +
         PodDoc("old-b", "0.7").On("n1", "b").InQueue("team");
}

PodDoc Asking(std::string_view share) { return {"p", share}; }

struct Case {
  std::string snapshot;
  std::string cause;
  std::string answer;
  std::string remedy;  // Empty if none is expected in particular.
};

void ExpectAnswers(std::initializer_list<Case> cases) {
  for (const Case& expected : cases) {
    const JsonDocument why = InspectJson({"why", "p"}, expected.snapshot);
    SCOPED_TRACE(why.root().Dump());
    EXPECT_EQ(why["cause"].View(), expected.cause);
    EXPECT_THAT(why["answer"].Str(), HasSubstr(expected.answer));
    if (!expected.remedy.empty()) {
      EXPECT_THAT(why["remedies"].Strings(), Contains(HasSubstr(expected.remedy)));
    }
  }
}

TEST(WhyTest, GivesTheNumbersOfAShortage) {
  ExpectAnswers({
      {Busy() + Asking("0.4"), "Fits", "fits on node n1", ""},
      {Busy() + Asking("0.401"), "Fragmentation", "7000 MiB over 2 GPUs, at most 4000 MiB on one",
       "ask for 0.4 of a GPU (4000 MiB), to run on n1"},
      {Busy() + Asking("0.701"), "NoRoom", "n1 has 4000 MiB free on its emptiest GPU; the pod needs 7010 MiB",
       "wait for default/old-a to end"},
      {Busy() + Asking("10001Mi"), "TooLarge", "the largest has 10000 MiB", "ask for 4000 MiB"},
      {Busy() + Asking("0.1").Request("cpu", "9"), "TooLarge",
       "it needs cpu 9, and no node that it may use has more than cpu 8", "ask for cpu 8,"},
      {Busy() + Asking("0.35").Annotate("gpu-fraction-num-devices", "2"), "Fragmentation", "7000 MiB",
       "ask for shares of 1 GPU"},
      {Busy() + Asking("0.35").Label("allot.gpu/pod-group", "web").Annotate("allot.gpu/spread", "true"),
       "Spread", "default/web", "ask for 0.3 of a GPU"},
  });
}

TEST(WhyTest, SaysThatAPodCanNeverFitHoweverBusyTheClusterIs) {
  const std::string full =
      NodeDoc("n1", 1) + ReservationDoc("a", "n1") + PodDoc("old", "1").On("n1", "a").Request("cpu", "8");
  std::string larger = NodeDoc("n2", 1, "unschedulable: true");
  larger.replace(larger.find("10000"), 5, "90000");
  ExpectAnswers({
      {full + Asking("80000Mi").Request("cpu", "1"), "TooLarge",
       "never fit: it needs 80000 MiB on one GPU, and of those that it may use the largest has 10000 MiB "
       "(t4)",
       "ask for at most 10000 MiB"},
      {full + Asking("80000Mi").InGang("2") + PodDoc("q", "80000Mi").InGang("2"), "TooLarge", "never fit",
       ""},
      {full + Asking("0.1").Annotate("nvidia.com/use-gputype", "H100"), "NoSuchModel",
       "They have t4; the largest has 10000 MiB (t4)", "allow one of those models (t4)"},
      {full + Asking("0.1").Request("memory", "33Gi"), "TooLarge", "more than memory 32Gi",
       "at most memory 32Gi"},
      {full + Asking("10000Mi"), "NoRoom", "No node has room", ""},
      {full + larger + Asking("80000Mi"), "TooLarge", "It is larger than any GPU", "kubectl uncordon n2"},
  });
}

TEST(WhyTest, TellsARollingUpdateNotToSurge) {
  const auto replica = [](const std::string& name, std::string_view share) {
    return PodDoc(name, share).Label("pod-template-hash", name.substr(name.size() - 4, 2)).InQueue("team");
  };
  const std::string old = NodeDoc("n1", 1) + ReservationDoc("a", "n1") +
                          replica("chat-v1-a", "0.4").On("n1", "a") +
                          replica("chat-v1-b", "0.4").On("n1", "a");
  const auto advice = [](const std::string& pod, const std::string& snapshot) {
    return InspectJson({"why", pod}, snapshot)["remedies"].Strings();
  };
  const auto first = [](std::string_view text) {
    return testing::ResultOf([](const auto& all) { return all.at(0); }, HasSubstr(text));
  };
  EXPECT_THAT(advice("chat-v2-a", old + replica("chat-v2-a", "0.4")),
              AllOf(first("set maxSurge: 0 and maxUnavailable: 1"), Not(Contains(HasSubstr("wait for")))));
  EXPECT_THAT(advice("chat-v2-a", old + replica("chat-v2-a", "0.7")), first("maxUnavailable: 2"));
  EXPECT_THAT(advice("chat-v2-a", old + NodeDoc("n2", 1) + QueueDoc("team", "limit: {gpu: 0.8}") +
                                      replica("chat-v2-a", "0.4")),
              AllOf(first("set maxSurge: 0"), Contains(HasSubstr("raise the gpu limit"))));
  for (const char* no_update : {"chat-v1-c", "chat-bot-v2-a"})
    EXPECT_THAT(advice(no_update, old + replica(no_update, "0.4")), Not(Contains(HasSubstr("maxSurge"))));
}

TEST(WhyTest, NamesTheReservationsNamespaceIfThatIsGone) {
  const auto with = [](std::string_view ns) {
    return fmt::format("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {}}}}}\n", ns);
  };
  const std::string refused =
      NodeDoc("n1", 1) + Asking("0.1") + RequestDoc("p", "n1", "a", "phase: Failed, reason: forbidden");
  ExpectAnswers({
      {refused + with("kube-system"), "ReservationNamespaceMissing", "Namespace kai-resource-reservation",
       "allot install"},
      {refused + with("kube-system") + with("kai-resource-reservation"), "BindError", "forbidden", ""},
      {refused + with("default"), "BindError", "forbidden", ""},
  });
}

TEST(WhyTest, NamesTheQueueThatIsInTheWay) {
  ExpectAnswers({
      {Busy() + QueueDoc("org", "limit: {gpu: 1.5}") + QueueDoc("team", "parent: org") +
           Asking("0.3").InQueue("team"),
       "QueueLimit", "Queue org uses 1.3 of its gpu limit of 1.5, and the pod needs 0.3 more",
       "raise the gpu limit of queue org to 1.6"},
      {Busy() + QueueDoc("team", "") + Asking("0.1").InQueue("taem"), "QueueMissing",
       "Queue taem does not exist", "such as team"},
      {Busy() + QueueDoc("team", "namespaces: [ml]") + Asking("0.1").InQueue("team"), "QueueForbidden",
       "Namespace default", "spec.namespaces"},
  });
}

TEST(WhyTest, NamesTheQuotaThatIsInTheWay) {
  const std::string quota = R"(---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: gpus}, spec: {hard: {limits.nvidia.com/gpumem: "14000"}}}
)";
  const std::string queues = QueueDoc("team", "quota: {gpu: 0}") + QueueDoc("owner", "quota: {gpu: 2}");
  ExpectAnswers({
      {Busy() + quota + Asking("0.1"), "Fits", "n1", ""},
      {Busy() + quota + Asking("0.2"), "NamespaceQuota", "default uses 13000 of the 14000", "to 15000"},
      {Busy() + queues + Asking("0.1").InQueue("team"), "Fits", "n1", ""},
      {Busy() + queues + Asking("0.1").InQueue("team").Annotate("allot.gpu/preemptible", "false"),
       "QuotaOfOthers", "can never be evicted", "raise the gpu quota of queue team to 0.1"},
  });
}

TEST(WhyTest, NamesTheParentThatIsFull) {
  const std::string queues = QueueDoc("org", "quota: {gpu: 1.5}") +
                             QueueDoc("team", "parent: org, quota: {gpu: 1.5}") +
                             QueueDoc("new", "parent: org, quota: {gpu: 1}");
  EXPECT_THAT(Inspect({"why", "p"}, Busy() + queues + Asking("0.9").InQueue("new")).out,
              HasSubstr("Above it, queue org uses 1.3 GPUs of a quota of 1.5"));
}

TEST(WhyTest, GivesThePlaceInLine) {
  const std::string snapshot = Busy() + Asking("0.9").Spec("priority", "-2") +
                               PodDoc("first", "0.9").Spec("priority", "-1") +
                               PodDoc("last", "0.9").Spec("priority", "-3");
  EXPECT_THAT(Inspect({"why", "p"}, snapshot).out, HasSubstr("number 2 of 3 in line, behind default/first."));
}

TEST(WhyTest, SaysWhoCannotBeEvictedAndUntilWhen) {
  const std::string snapshot =
      NodeDoc("n1", 2) + ReservationDoc("a", "n1") + ReservationDoc("b", "n1") +
      QueueDoc("team", "minRuntime: 1h") + QueueDoc("owner", "quota: {gpu: 2}") +
      PodDoc("marked", "0.6").On("n1", "a").InQueue("team").Annotate("allot.gpu/preemptible", "false") +
      PodDoc("young", "0.6")
          .On("n1", "b")
          .InQueue("team")
          .Status("conditions",
                  R"([{type: PodScheduled, status: "True", lastTransitionTime: "2200-01-01T00:00:00Z"}])");
  EXPECT_THAT(Inspect({"why", "p"}, snapshot + Asking("0.9").InQueue("owner")).out,
              AllOf(HasSubstr("for as long as they run: default/marked."),
                    HasSubstr("default/young (until 2200-01-01T01:00:00Z)")));
}

TEST(WhyTest, PutsWhatNoWaitingWillMendFirst) {
  const std::string plain = R"(---
{apiVersion: v1, kind: Node, metadata: {name: plain}, status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}}
)";
  std::string cordoned = Busy();
  cordoned.replace(cordoned.find("name: n1,"), 9, "name: n1, annotations: {allot.gpu/cordon: GPU-a},");
  ExpectAnswers({
      {NodeDoc("n1", 4) + Asking("0.1").Annotate("gpu-fraction-num-devices", "5"), "TooLarge",
       "5 GPUs on one node", "shares of 4 GPUs"},
      {Busy() + Asking("0.9").Annotate("nvidia.com/use-gputype", "H100"), "NoSuchModel", "They have t4", ""},
      {Busy() + Asking("0.1").ScheduledBy("volcano"), "Fits", "waits for its scheduler, volcano",
       "schedulerName: allot"},
      {NodeDoc("n1", 1, "unschedulable: true") + plain + Asking("0.5"), "NoNodeMatches", "cordoned",
       "kubectl uncordon n1"},
      {cordoned + Asking("0.4"), "GpuCordoned", "cordon on GPU-a",
       "kubectl annotate node n1 allot.gpu/cordon-"},
  });
}

TEST(WhyTest, JudgesClaims) {
  const std::string node = NodeDoc("n1", 0) + R"(---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: n1}, spec: {driver: gpu.nvidia.com, nodeName: n1,
  pool: {name: n1, generation: 1}, devices: [{name: gpu-0}, {name: gpu-1}]}}
)";
  const auto claim = [](int devices) {
    return fmt::format(R"(---
{{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {{name: c}},
  spec: {{devices: {{requests: [{{name: gpu, exactly: {{deviceClassName: gpu.nvidia.com, count: {}}}}}]}}}}}}
)",
                       devices);
  };
  const auto pod = [](std::string_view source) {
    return fmt::format(R"(---
{{apiVersion: v1, kind: Pod, metadata: {{name: p, labels: {{allot.gpu/queue: team}}}},
  spec: {{schedulerName: allot, containers: [{{name: main}}], resourceClaims: [{{name: gpu, {}}}]}}}}
)",
                       source);
  };
  const std::string user = pod("resourceClaimName: c");
  ExpectAnswers({
      {node + claim(2) + user, "Fits", "n1", ""},
      {NodeDoc("n1", 1) + claim(1) + user, "NoNodeMatches", "through DRA", "DRA driver"},
      {node + claim(3) + user, "TooLarge", "3 DRA devices", "fewer devices"},
      {node + claim(1) + user + QueueDoc("team", "limit: {gpu: 0.5}"), "QueueLimit", "team", "raise"},
      {node + user + QueueDoc("team", "limit: {gpu: 0.5}"), "ClaimMissing", "ResourceClaim c", "create"},
      {node + pod("resourceClaimTemplateName: t"), "ClaimMissing", "claim gpu", "ResourceClaimTemplate"},
  });
}

TEST(WhyTest, JudgesAGangAsAWhole) {
  ExpectAnswers({
      {Busy() + Asking("0.3").InGang("3") + PodDoc("q", "0.3").InGang("3"), "GangIncomplete",
       "has 2 of 3 members", "1 more member"},
      {Busy() + Asking("0.3").InGang("3") + PodDoc("q", "0.3").InGang("3") + PodDoc("r", "0.3").InGang("3"),
       "GangDoesNotFit", "3 members at once, and there is room for 2",
       "ask for 0.2 of a GPU (2000 MiB) in each member"},
      {Busy() + Asking("0.3").InGang("5001"), "GangTooLarge", "5000", "smaller gangs"},
      {Busy() + Asking("0.3").InGang("2") + PodDoc("q", "0.3").InGang("2"), "Fits", "n1", ""},
  });
}

TEST(WhyTest, SaysWhoWouldBeEvicted) {
  const std::string queues = QueueDoc("team", "quota: {gpu: 0}") + QueueDoc("owner", "quota: {gpu: 2}");
  ExpectAnswers({
      {Busy() + Asking("0.9").Spec("priority", "10"), "Reclaiming", "(lower priority)", ""},
      {Busy() + queues + Asking("0.9").InQueue("owner"), "Reclaiming", "(queue team has borrowed)", ""},
      {Busy() + Asking("0.9").Spec("priority", "10").Spec("preemptionPolicy", "Never"), "NoRoom", "9000 MiB",
       ""},
  });
}

TEST(WhyTest, SpeaksOfQueuesOnlyIfThereAreAny) {
  const std::string snapshot = Busy() + Asking("0.9");
  EXPECT_THAT(Inspect({"why", "p"}, snapshot).out,
              testing::AllOf(HasSubstr("No eviction would make room"),
                             testing::Not(testing::ContainsRegex("[Qq]ueue|quota|minRuntime"))));
  EXPECT_EQ(InspectJson({"why", "p"}, snapshot)["queue"].View(), "default");
  EXPECT_THAT(
      Inspect({"why", "p"}, snapshot + QueueDoc("default", "") + QueueDoc("team", "quota: {gpu: 2}")).out,
      testing::AllOf(HasSubstr(", in queue default."), HasSubstr("below its quota")));
}

TEST(WhyTest, AppliesTheSchedulersOwnFilters) {
  const std::string tainted = NodeDoc("n1", 1, "taints: [{key: team, value: a, effect: NoSchedule}]");
  const auto affinity = [](std::string_view term) {
    return Asking("0.5").Spec("affinity",
                              fmt::format("{{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: "
                                          "{{nodeSelectorTerms: [{}]}}}}}}",
                                          term));
  };
  ExpectAnswers({
      {tainted + Asking("0.5"), "NoNodeMatches", "team=a:NoSchedule",
       "tolerate the taint team=a:NoSchedule, to run on n1"},
      {tainted + Asking("0.5").Spec("tolerations", "[{key: team, value: b}]"), "NoNodeMatches",
       "not tolerated", ""},
      {tainted + Asking("0.5").Spec("tolerations", "[{operator: Exists}]"), "Fits", "n1", ""},
      {NodeDoc("n1", 1, "unschedulable: true") + Asking("0.5"), "NoNodeMatches", "cordoned",
       "kubectl uncordon n1"},
      {NodeDoc("n1", 1) + Asking("0.5").Spec("nodeSelector", "{zone: b}"), "NoNodeMatches", "zone=b",
       "drop zone=b"},
      {NodeDoc("n1", 1) + affinity("{matchExpressions: [{key: zone, operator: Exists}]}"), "NoNodeMatches",
       "affinity", "take in n1"},
      {NodeDoc("n1", 1) + NodeDoc("n2", 1) +
           affinity("{matchFields: [{key: metadata.name, operator: In, values: [n2]}]}"),
       "Fits", "n2", ""},
  });
}

TEST(WhyTest, FollowsAPodThroughItsLife) {
  ExpectAnswers({
      {Busy() + Asking("1.5"), "BadRequest", "1.5", "create the pod again"},
      {Busy() + Asking("0.1").Spec("schedulingGates", "[{name: kueue}]"), "Gated", "kueue",
       "schedulingGates"},
      {Busy() + Asking("0.1") + RequestDoc("p", "n1", "a"), "Binding", "node n1", ""},
      {Busy() + Asking("0.4") + RequestDoc("p", "n1", "b"), "BindError",
       "b has 3000 MiB free and the pod needs 4000", ""},
      {Busy() + Asking("0.1") + RequestDoc("p", "n1", "a", "phase: Failed, reason: volume is gone"),
       "BindError", "volume is gone", ""},
      {Busy() + Asking("0.1").On("n1", "a"), "Running", "node n1", ""},
  });
}

TEST(WhyTest, QuotesTheSchedulerWhereTheBooksSeeNoCause) {
  const std::string snapshot =
      Busy() + Asking("0.1").Status("conditions",
                                    R"([{type: PodScheduled, status: "False", message: no free ports}])");
  EXPECT_THAT(Inspect({"why", "pod/p"}, snapshot).out,
              AllOf(HasSubstr("yet the scheduler turned it away"), HasSubstr("last said: no free ports")));
}

TEST(WhyTest, PointsToAPodOfThatNameElsewhere) {
  const Output output = Inspect({"why", "trainer", "-n", "serving"}, SavedSnapshot("mixed.yaml"));
  EXPECT_EQ(output.exit_code, 2);
  EXPECT_THAT(output.err, HasSubstr("did you mean ml/trainer?"));
}

TEST(WhyTest, AWithdrawnGpuIsThePluginsFaultAndNoOverbooking) {
  const std::string shared =
      NodeDoc("n1", 0) + ReservationDoc("a", "n1") + PodDoc("old", "0.3").On("n1", "a");
  for (const std::string& node : {shared, NodeDoc("n1", 0)}) {
    const JsonDocument why = InspectJson({"why", "p"}, node + Asking("0.3"));
    EXPECT_THAT(why["remedies"].Strings(),
                Contains(HasSubstr("bring the device plugin or its GPUs back on n1")));
  }
  EXPECT_THAT(Inspect({"check"}, shared).out,
              AllOf(HasSubstr("offers no healthy GPU"), Not(HasSubstr("overfull"))));
  EXPECT_THAT(Column(InspectJson({"gpus"}, shared)["gpus"], "health"), ElementsAre("unhealthy"));
}

}  // namespace
}  // namespace allot::test
