// What a namespace gives its pods, which none can get round, and the slips that `kubectl apply` tells of.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using SimulatedTeam = ScenarioBase;
using RealTeam = ScenarioBase;

constexpr std::string_view kAtTheLimit = "queue is at its limit";

void CreateTeamQueues(Testbed& v) {
  v.Create(kQueueKind, QueueJson("team", R"({"limit":{"gpu":"1"}})"));
  v.Create(kQueueKind, QueueJson("night", R"({"parent":"team"})"));
  v.Create(kQueueKind, QueueJson("open", "{}"));
  ASSERT_TRUE(v.Await([&] { return v.Find("queues", "open") && (*v.Find("queues", "open"))["status"]; }));
}

void OnboardTeam(Testbed& v, std::string_view annotations = "") {
  CreateTeamQueues(v);
  v.Call({"POST", "/api/v1/namespaces",
          JsonOf(fmt::format("metadata: {{name: ml, labels: {{allot.gpu/queue: team}}, annotations: {{{}}}}}",
                             annotations))});
}

MakePod PlainGpu(std::string_view name) { return MakePod(name).Limit("nvidia.com/gpu", "1"); }

ApiResponse Relabel(Testbed& v, std::string_view ns, std::string_view pod, std::string_view labels) {
  return v.Patch(kPods.Path(ns, pod), JsonOf(fmt::format("metadata: {{labels: {{{}}}}}", labels)));
}

TEST_F(SimulatedTeam, EveryWayOfLeavingTheQueueOutEndsAtItsLimit) {
  Testbed& v = Replace(Where::kSimulated, Nodes(1, 8));
  OnboardTeam(v);
  v.Create(kLocalQueues.resource, R"({"metadata":{"namespace":"ml","name":"local"}})");
  v.Create(kKaiGroups.resource, R"({"metadata":{"namespace":"ml","name":"g"},"spec":{"queue":"open"}})");
  ASSERT_TRUE(Started(v, PlainGpu("first").In("ml")));
  for (MakePod pod : {
           Half("share"),
           PlainGpu("plain"),
           PlainGpu("stranger").Scheduler("my-scheduler"),
           Half("blank").Queue(""),
           Half("child").Label("kai.scheduler/queue", "night"),
           Half("filled-in").Label("volcano.sh/queue-name", "default"),
           Half("second-label").Queue("team").Label("kai.scheduler/queue", "open"),
           Half("kueue").Label("kueue.x-k8s.io/queue-name", "local"),
           Half("terms").Annotate("allot.gpu/terms", R"({"queue":"open"})"),
           Half("grouped").Scheduler("kai-scheduler").Annotate("pod-group-name", "g"),
           Half("gated")
               .Annotate("pod-group-name", "g")
               .Merge(R"({"spec":{"schedulingGates":[{"name":"allot.gpu/kai"}]}})"),
       }) {
    ASSERT_TRUE(v.Create(pod.In("ml")).ok()) << pod.name();
    EXPECT_TRUE(v.WaitsFor("ml/" + pod.name(), kAtTheLimit)) << pod.name();
  }
  EXPECT_EQ(v.oracle.binds(), 1);
}

TEST_F(SimulatedTeam, EveryWayOfNamingSomethingElseIsRefused) {
  Simulation& v = Simulate(Nodes(1, 1));
  OnboardTeam(v, "allot.gpu/backend: reservation, allot.gpu/enforce: 'true', allot.gpu/idle-timeout: 2h");
  const std::string outside = "this namespace's pods are in queue team";
  const std::pair<MakePod, std::string> cases[] = {
      {Half("p").Queue("open"), outside},
      {Half("p").Queue("default"), outside},
      {Half("p").Queue("missing"), outside},
      {Half("p").Label("kai.scheduler/queue", "open"), outside},
      {Half("p").Label("volcano.sh/queue-name", "open"), outside},
      {Half("p").Annotate("scheduling.volcano.sh/queue-name", "open"), outside},
      {MakePod("launcher").Scheduler().Queue("open"), outside},
      {Half("p").Annotate("allot.gpu/backend", "dra"), "this namespace's backend is"},
      {Half("p").Annotate("allot.gpu/backend", "auto"), "this namespace's backend is"},
      {Half("p").Annotate("allot.gpu/enforce", "false"), "every share in this namespace is enforced"},
      {Half("p").Annotate("allot.gpu/idle-timeout", "3h"), "at most"}};
  for (auto [pod, refusal] : cases)
    EXPECT_THAT(v.Create(pod.In("ml")).Message(), HasSubstr(refusal)) << pod.Json();
}

TEST_F(SimulatedTeam, AParentOfQueuesThatAreKeptForTeamsTakesNoPods) {
  Simulation& v = Simulate(Nodes(1, 2));
  v.Create(kQueueKind, QueueJson("dept", R"({"quota":{"gpu":"2"}})"));
  v.Create(kQueueKind,
           QueueJson("ours", R"({"parent":"dept","quota":{"gpu":"1"},"namespaces":["default"]})"));
  v.Create(kQueueKind, QueueJson("theirs", R"({"parent":"dept","quota":{"gpu":"1"},"namespaces":["ml"]})"));
  v.RunFor(2s);
  v.Create(Whole("squatter").Queue("dept"));
  ASSERT_TRUE(v.WaitsFor("squatter", "may not use its queue"));
  Relabel(v, "default", "squatter", "allot.gpu/queue: ours");
  EXPECT_TRUE(v.Runs("squatter"));
}

TEST_F(SimulatedTeam, APodThatIsRelabelledWhileItIsBoundIsHeldToItsNewQueue) {
  for (Duration delay = 0ms; delay < 400ms; delay += 20ms) {
    Simulation& v = Simulate(Nodes(1, 2));
    CreateTeamQueues(v);
    ASSERT_TRUE(Started(v, Whole("first").Queue("team")));
    v.Create(Half("mover").Queue("open"));
    v.RunFor(delay);
    if (!v.Pod("mover")->node().empty()) break;
    Relabel(v, "default", "mover", "allot.gpu/queue: team");
    EXPECT_TRUE(v.WaitsFor("mover", kAtTheLimit)) << delay / 1ms;
    EXPECT_THAT(v.Settle(), IsEmpty());
  }
}

// What kubectl warns of, having succeeded.
std::string WarningsOf(RealTestbed& v, const Command& command, const std::string& input = "") {
  const Output output = v.cluster().Kubectl(command, input);
  EXPECT_TRUE(output.ok()) << output.err;
  return output.err;
}

std::string TryJob(RealTestbed& v, std::string_view metadata) {
  return WarningsOf(v, {"apply", "--dry-run=server", "-f-"},
                    JsonOf(fmt::format(R"(
apiVersion: batch/v1
kind: Job
metadata: {{name: job}}
spec:
  parallelism: 2
  template: {{metadata: {{{}}}, spec: {{restartPolicy: Never, containers: [{{name: main, image: i}}]}}}})",
                                       metadata)));
}

TEST_F(RealTeam, SlipsInWorkloadsAndPodsAreToldAndAQueueCanBeMendedWhileThePodWaits) {
  RealTestbed& v = Share(Nodes(1, 1));
  CreateTeamQueues(v);
  EXPECT_THAT(TryJob(v, "annotations: {gpu-fraction: 50%}"), HasSubstr("not a percentage"));
  EXPECT_THAT(TryJob(v, "annotations: {allot.gpu/min-member: '4'}"), HasSubstr("only 2 pods at a time"));
  EXPECT_THAT(TryJob(v, "labels: {gpu-fraction: '0.5'}"), HasSubstr("it must be an annotation"));
  EXPECT_EQ(TryJob(v, "annotations: {gpu-fraction: '0.5'}, labels: {allot.gpu/queue: team}"), "");
  EXPECT_THAT(
      WarningsOf(v, {"apply", "--dry-run=server", "-f-"}, MakePod("p").Label("gpu-fraction", "0.5").Json()),
      HasSubstr("it must be an annotation"));

  EXPECT_THAT(WarningsOf(v, {"apply", "-f-"}, Half("a").Queue("taem").Json()),
              HasSubstr("did you mean team?"));
  ASSERT_TRUE(v.Await([&] { return v.Pod("a") != nullptr; }));
  ASSERT_TRUE(v.WaitsFor("a", "does not exist"));
  EXPECT_EQ(WarningsOf(v, {"apply", "-f-"}, Half("a").Queue("team").Json()), "");
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_EQ(Relabel(v, "default", "a", "allot.gpu/queue: open").status, 403);
}

TEST_F(RealTeam, SlipsInQueuesAreToldAtApplyAndByDoctor) {
  RealTestbed& v = Share(Nodes(1, 2));
  const auto apply = [&](std::string_view name, std::string_view spec) {
    return WarningsOf(v, {"apply", "-f-"}, QueueJson(name, JsonOf(spec)));
  };
  EXPECT_EQ(apply("top", "quota: {gpu: 1}"), "");
  EXPECT_EQ(apply("gone", "{}"), "");
  ASSERT_TRUE(Started(v, Whole("a").Queue("top")));
  ASSERT_TRUE(Started(v, Whole("b").Queue("gone")));
  const std::pair<std::string, std::string> slips[] = {
      {apply("child", "{parent: top, quota: {gpu: 20}}"), "quotas of 20 in all, above its own quota of 1"},
      {apply("big", "quota: {gpu: 100}"), "in all, and the nodes have 2"},
      {apply("rare", "limit: {gpu/h100: 1}"), "and no node has that model"},
      {apply("top", "{quota: {gpu: '0.5'}, limit: {gpu: '0.5'}}"), "holds 1 gpu, above its limit of 0.5"}};
  EXPECT_THAT(WarningsOf(v, {"delete", "queues.allot.gpu/gone"}), HasSubstr("is in use, by 1 pod"));
  const std::string doctor = v.Allot({"doctor"}).out;
  for (const auto& [warnings, text] : slips) {
    EXPECT_THAT(warnings, HasSubstr(text));
    EXPECT_THAT(doctor, HasSubstr(text.substr(0, text.rfind(' '))));
  }
  EXPECT_THAT(doctor, HasSubstr("queue \"gone\" does not exist, and is named by default/b"));
}

TEST_F(RealTeam, NoPodGetsPastItsNamespaceHoweverLateAllotHearsOfIt) {
  RealTestbed& v = Share(Nodes(1, 2));
  CreateTeamQueues(v);
  const auto set = [&](std::string_view metadata) {
    ASSERT_TRUE(v.Patch("/api/v1/namespaces/other", JsonOf(fmt::format("metadata: {{{}}}", metadata))).ok());
  };
  const auto trial = [&](MakePod pod, std::string_view ns = "other") {
    return v.Call({"POST", kPods.Path(ns) + "?dryRun=All", pod.In(ns).Json()});
  };
  const auto comes_to = [&](const MakePod& pod, std::string_view text) {
    return v.Await([&] {
      return v.cluster()
                 .api()
                 .Call({"POST", kPods.Path("other") + "?dryRun=All", MakePod(pod).In("other").Json()})
                 .body.find(text) != std::string::npos;
    });
  };
  const std::string in_team = R"("allot.gpu/queue":"team")";

  // The annotation alone cannot bring a plain pod to the webhook, so that is refused.
  set("annotations: {allot.gpu/queue: team, allot.gpu/backend: reservation, allot.gpu/idle-timeout: 2h}");
  ASSERT_TRUE(comes_to(Half("p"), in_team));
  ASSERT_TRUE(comes_to(PlainGpu("p"), "so Allot must schedule them"));
  EXPECT_FALSE(trial(MakePod("p").Claim("c")).ok());
  EXPECT_TRUE(trial(MakePod("p").Limit("nvidia.com/gpu", "0")).ok());
  set("labels: {allot.gpu/queue: team}");
  ASSERT_TRUE(comes_to(PlainGpu("p"), in_team));
  EXPECT_THAT(trial(PlainGpu("p").OnNode("node-0")).Message(), HasSubstr("remove nodeName"));
  EXPECT_THAT(trial(MakePod("p")).body, HasSubstr("default-scheduler"));

  ASSERT_TRUE(Started(v, Whole("first").In("other")));
  const MakePod second = PlainGpu("second").In("other").Scheduler("my-scheduler");
  EXPECT_EQ(WarningsOf(v, {"apply", "-f-"}, second.Json()), "");
  ASSERT_TRUE(v.Await([&] { return v.Pod("other/second") != nullptr; }));
  ASSERT_TRUE(v.WaitsFor("other/second", kAtTheLimit));
  EXPECT_EQ(WarningsOf(v, {"apply", "-f-"}, second.Json()), "");
  EXPECT_EQ(v.Pod("other/second")->Annotation("allot.gpu/idle-timeout").View(), "2h");
  for (const char* labels : {"allot.gpu/queue: open", "allot.gpu/queue: null"})
    EXPECT_EQ(Relabel(v, "other", "second", labels).status, 403) << labels;

  v.DelayWatch("namespaces", 60s);
  set("annotations: {allot.gpu/enforce: 'true'}");
  EXPECT_TRUE(comes_to(Half("p"), "have just changed"));
  EXPECT_FALSE(trial(Half("p").Annotate("allot.gpu/defaults",
                                        "queue=team,backend=reservation,enforce=true,idle-timeout=2h"))
                   .ok());
  v.Call(
      {"POST", "/api/v1/namespaces", JsonOf("metadata: {name: late, annotations: {allot.gpu/queue: team}}")});
  v.Call({"POST", "/api/v1/namespaces/late/serviceaccounts", JsonOf("metadata: {name: default}")});
  EXPECT_THAT(trial(Half("p"), "late").body, HasSubstr(in_team));

  set("labels: {allot.gpu/queue: null}, annotations: null");
  v.Patch("/api/v1/namespaces/late", JsonOf("metadata: {annotations: null}"));
  v.DropWatches();
}

}  // namespace
}  // namespace allot::test
