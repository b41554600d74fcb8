// `allot preview` on saved clusters. test/scenario/preview_test.cc holds it to what the operator then does.
#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

using ::testing::IsEmpty;

class PreviewTest : public ::testing::Test {
 protected:
  ~PreviewTest() override { std::filesystem::remove_all(dir_); }

  [[nodiscard]] Output Run(const std::string& cluster, const std::string& change, Command flags = {}) const {
    WriteFile(dir_ / "cluster.yaml", cluster);
    flags.insert(flags.begin(), {AllotProgram(), "preview", "--snapshot", dir_ / "cluster.yaml"});
    if (!change.empty()) flags.insert(flags.end(), {"-f", "-"});
    return RunCommand(flags, change);
  }

  // "POD>NODE" if it is placed, "POD:CAUSE" if it waits and "-POD" if it is evicted.
  [[nodiscard]] std::string Fates(const std::string& cluster, const std::string& change,
                                  Command flags = {}) const {
    flags.emplace_back("-ojson");
    const Output output = Run(cluster, change, flags);
    EXPECT_TRUE(output.ok()) << output.err;
    const JsonDocument preview(output.out);
    const auto name = [](JsonView key) { return key.Str().substr(key.View().find('/') + 1); };
    std::string fates;
    for (const JsonView pod : preview["evicted"].Items()) fates += " -" + name(pod);
    for (const JsonView pod : preview["placed"].Items())
      fates += " " + name(pod["pod"]) + ">" + pod["node"].Str();
    for (const JsonView pod : preview["waiting"].Items())
      fates += " " + name(pod["pod"]) + ":" + pod["cause"].Str();
    return fates.erase(0, 1);
  }

  const std::filesystem::path dir_ = MakeTemporaryDirectory();
};

std::string TemplateOf(std::string_view share, std::string_view spec = "", std::string_view metadata = "") {
  return fmt::format(
      "{{metadata: {{annotations: {{gpu-fraction: '{}'}}, {}}}, spec: {{containers: [{{name: main, image: "
      "main}}], {}}}}}",
      share, metadata, spec);
}

std::string WorkloadDoc(std::string_view version, std::string_view kind, std::string_view spec) {
  return fmt::format("---\n{{apiVersion: {}, kind: {}, metadata: {{name: w}}, spec: {{{}}}}}\n", version,
                     kind, spec);
}

std::string DeploymentDoc(std::string_view spec, const std::string& pod = TemplateOf("0.5")) {
  return WorkloadDoc("apps/v1", "Deployment", fmt::format("template: {}, {}", pod, spec));
}

// One of that Deployment's, or of a workload "w" of another kind.
std::string ReplicaDoc(const std::string& name, std::string_view node, std::string_view group,
                       std::string_view kind = "ReplicaSet") {
  return "---\n" +
         MakePod(name)
             .Fraction("0.5")
             .Scheduler()
             .ReplicaOf(kind == "ReplicaSet" ? "w-old" : "w", kind)
             .Label("pod-template-hash", "old")
             .Label("runai-gpu-group", group)
             .Annotate("allot.gpu/wired-for", "reservation")
             .OnNode(node)
             .Phase("Running")
             .Json() +
         "\n";
}

std::string FullNode(std::string_view kind = "ReplicaSet") {
  return NodeDoc("n1", 1) + ReservationDoc("g", "n1") + ReplicaDoc("w-0", "n1", "g", kind) +
         ReplicaDoc("w-1", "n1", "g", kind);
}

TEST_F(PreviewTest, PrintsExactlyItsThreeLists) {
  const Output output =
      Run(NodeDoc("n1", 1), DeploymentDoc("replicas: 2", TemplateOf("0.6")), {"-o=json", "-n", "ml"});
  EXPECT_EQ(
      JsonDocument(output.out).root().Dump(),
      R"({"placed":[{"pod":"ml/w-0","node":"n1"}],"waiting":[{"pod":"ml/w-1","cause":"NoRoom"}],"evicted":[]})");
}

TEST_F(PreviewTest, MakesThePodsOfEachKindAsItsControllerWould) {
  const std::string half = TemplateOf("0.5");
  const auto of = [&half](std::string spec) {
    for (std::size_t at = 0; (at = spec.find('@')) != std::string::npos;) spec.replace(at, 1, half);
    return spec;
  };
  const std::tuple<const char*, const char*, const char*, const char*> cases[] = {
      {"apps/v1", "ReplicaSet", "replicas: 3, template: @", "w-0>n1 w-1>n1 w-2:NoRoom"},
      {"apps/v1", "StatefulSet", "replicas: 4, template: @", "w-0>n1 w-1>n1 w-2:NoRoom w-3:NotCreated"},
      {"apps/v1", "DaemonSet", "template: @", "w-n1>n1"},
      {"batch/v1", "Job", "parallelism: 5, completions: 2, template: @", "w-0>n1 w-1>n1"},
      {"batch/v1", "Job", "suspend: true, template: @", "w-0:NotCreated"},
      {"batch/v1", "CronJob", "jobTemplate: {spec: {template: @}}", "w-next-0>n1"},
      {"jobset.x-k8s.io/v1alpha2", "JobSet",
       "replicatedJobs: [{name: a, replicas: 3, template: {spec: {template: @}}}]",
       "w-a-0-0:GangDoesNotFit w-a-1-0:GangDoesNotFit w-a-2-0:GangDoesNotFit"},
      {"jobset.x-k8s.io/v1alpha2", "JobSet",
       "replicatedJobs: [{name: a, template: {spec: {template: @}}}, {name: b, dependsOn: [{name: a, status: "
       "Complete}], template: {spec: {template: @}}}]",
       "w-a-0-0>n1 w-b-0-0:NotCreated"},
      {"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet",
       "replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: @}",
       "w-0>n1 w-0-1>n1 w-1:GangDoesNotFit w-1-1:GangDoesNotFit"},
      {"ray.io/v1", "RayJob",
       "rayClusterSpec: {headGroupSpec: {template: @}, workerGroupSpecs: [{groupName: g, replicas: 2, "
       "template: @}]}",
       "w-head-0:GangDoesNotFit w-g-worker-0:GangDoesNotFit w-g-worker-1:GangDoesNotFit"},
      {"kubeflow.org/v1", "PyTorchJob",
       "pytorchReplicaSpecs: {Master: {template: @}, Worker: {replicas: 2, template: @}}",
       "w-master-0:GangDoesNotFit w-worker-0:GangDoesNotFit w-worker-1:GangDoesNotFit"},
      {"batch.volcano.sh/v1alpha1", "Job", "minAvailable: 2, tasks: [{name: t, replicas: 3, template: @}]",
       "w-t-0>n1 w-t-1>n1 w-t-2:NoRoom"}};
  for (const auto& [version, kind, spec, fates] : cases) {
    EXPECT_EQ(Fates(NodeDoc("n1", 1), WorkloadDoc(version, kind, of(spec)),
                    {"--set", "queueSources=allot,volcano"}),
              fates)
        << kind << ": " << spec;
  }
}

TEST_F(PreviewTest, ScalesOrRollsOutAWorkloadThatRuns) {
  const std::string changed = TemplateOf("0.4");
  EXPECT_EQ(Fates(FullNode(), DeploymentDoc("replicas: 2", changed)), "w-0-new:NoRoom w-1-new:NotCreated");
  EXPECT_THAT(Run(FullNode(), DeploymentDoc("replicas: 2", changed)).out,
              HasSubstr("would stall, with 2 of its old pods left"));
  for (const char* strategy : {"{type: Recreate}", "{rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}"}) {
    EXPECT_EQ(Fates(FullNode(), DeploymentDoc(fmt::format("replicas: 2, strategy: {}", strategy), changed)),
              "w-0-new>n1 w-1-new>n1");
  }
  EXPECT_EQ(Fates(FullNode("StatefulSet"),
                  WorkloadDoc("apps/v1", "StatefulSet", "replicas: 2, template: " + TemplateOf("0.6"))),
            "w-1:NoRoom w-0:NotCreated");
}

TEST_F(PreviewTest, AppliesPriorityClassesAndEvictsAsFewAsItMust) {
  const std::string urgent =
      "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 9}\n";
  const std::string job =
      WorkloadDoc("batch/v1", "Job", "template: " + TemplateOf("0.5", "priorityClassName: urgent"));
  EXPECT_EQ(Fates(FullNode() + urgent, job), "-w-1 w-0-new>n1 w-1:NoRoom");
  EXPECT_THAT(Run(FullNode(), job + urgent).out,
              HasSubstr("It makes room for default/w-0-new. Its priority is 0, against 9."));
  EXPECT_THAT(Run(FullNode(), job).err, HasSubstr("there is no PriorityClass \"urgent\""));
}

TEST_F(PreviewTest, AppliesTheDefaultsOfTheNamespace) {
  const std::string pod = DeploymentDoc("replicas: 2");
  const std::string enforced =
      "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, annotations: {allot.gpu/enforce: "
      "'true'}}}\n";
  EXPECT_EQ(Fates(NodeDoc("n1", 1) + enforced, pod), "w-0:NoNodeEnforces w-1:NoNodeEnforces");
  const std::string range =
      WorkloadDoc("v1", "LimitRange", "limits: [{type: Container, defaultRequest: {cpu: 5}}]");
  EXPECT_EQ(Fates(NodeDoc("n1", 1) + range, pod), "w-0>n1 w-1:NoRoom");
}

TEST_F(PreviewTest, AChangedQueueStartsAndEvicts) {
  const std::string cluster = NodeDoc("n1", 1) + ReservationDoc("g", "n1") +
                              QueueDoc("a", "quota: {gpu: 1}") + QueueDoc("b", "limit: {gpu: 0}") +
                              PodDoc("old", "1").On("n1", "g").InQueue("a") +
                              PodDoc("next", "1").InQueue("b");
  EXPECT_EQ(Fates(cluster, QueueDoc("b", "limit: {gpu: 1}")), "next:NoRoom");
  EXPECT_EQ(Fates(cluster, QueueDoc("b", "quota: {gpu: 1}") + QueueDoc("a", "quota: {gpu: 0}")),
            "-old next>n1");
  EXPECT_EQ(Fates(cluster, DeploymentDoc("replicas: 0")), "");
}

TEST_F(PreviewTest, WhatWouldHappenAnywayComesFirstAndIsOnlyNoted) {
  const std::string cluster = NodeDoc("n1", 1) + PodDoc("early", "0.5");
  EXPECT_EQ(Fates(cluster, DeploymentDoc("replicas: 2")), "w-0>n1 w-1:NoRoom");
  EXPECT_THAT(Run(cluster, DeploymentDoc("")).out, HasSubstr("default/early would start first"));
}

TEST_F(PreviewTest, MovesPodsWhereTheSettingsAllow) {
  const std::string cluster = NodeDoc("n1", 2) + ReservationDoc("g", "n1") + ReservationDoc("h", "n1") +
                              ReplicaDoc("w-0", "n1", "g") + ReplicaDoc("w-1", "n1", "h") +
                              PodDoc("large", "1");
  EXPECT_EQ(Fates(cluster, "", {"--set", "defrag.enabled=false"}), "large:Fragmentation");
  EXPECT_THAT(Fates(cluster, "", {"--set", "defrag.enabled=true"}),
              ::testing::MatchesRegex("-w-. large>n1 w-.>n1"));
}

TEST_F(PreviewTest, CountsTheDevicesOfClaims) {
  const std::string cluster =
      SavedSnapshot("mixed.yaml") +
      WorkloadDoc("resource.k8s.io/v1", "ResourceClaimTemplate",
                  "spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.nvidia.com}}]}}");
  const std::string claimants =
      DeploymentDoc("replicas: 2",
                    "{spec: {schedulerName: allot, containers: [{name: a}], resourceClaims: [{name: gpu, "
                    "resourceClaimTemplateName: w}]}}");
  const std::string node = NodeDoc("dra-1", 0) + R"(---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: dra-1},
  spec: {driver: gpu.nvidia.com, nodeName: dra-1, pool: {name: dra-1, generation: 1, resourceSliceCount: 1},
    devices: [{name: gpu-0, attributes: {type: {string: gpu}}, capacity: {memory: {value: 80Gi}}}]}}
)";
  EXPECT_EQ(Fates(cluster + node, claimants), "w-0>dra-1 w-1:NoRoom");
}

TEST_F(PreviewTest, TakesSettingsInEachForm) {
  const std::string cluster = NodeDoc("n1", 1) + PodDoc("p", "9500Mi");
  const char* config_map =
      "{apiVersion: v1, kind: ConfigMap, metadata: {name: allot}, data: {settings.yaml: 'reservation: "
      "{headroom: 1Gi}'}}";
  EXPECT_EQ(Fates(cluster, "policy: spread"), "p>n1");
  EXPECT_EQ(Fates(cluster, "reservation: {headroom: 1Gi}"), "p:TooLarge");
  EXPECT_EQ(Fates(cluster, config_map), "p:TooLarge");
  EXPECT_EQ(Fates(cluster, "", {"--set", "reservation.headroom=1Gi"}), "p:TooLarge");
  EXPECT_EQ(Fates(cluster + "---\n" + config_map, "policy: spread"), "p:TooLarge");
}

TEST_F(PreviewTest, ADrainKeepsToBudgetsAndALossDoesNot) {
  const auto budget = [](int allowed) {
    return fmt::format(
        "---\n{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: b}}, spec: {{selector: "
        "{{}}}}, "
        "status: {{disruptionsAllowed: {}}}}}\n",
        allowed);
  };
  const Command drain{"--drain", "n1"};
  EXPECT_EQ(Fates(FullNode() + NodeDoc("n2", 1) + budget(1), "", drain), "-w-0 -w-1 w-0>n2 w-1>n2");
  EXPECT_EQ(Fates(FullNode() + budget(1), "", drain), "-w-0 w-0:NoNodeMatches");
  EXPECT_THAT(Run(FullNode() + budget(1), "", drain).out,
              HasSubstr("would not finish: PodDisruptionBudget default/b keeps default/w-1"));
  EXPECT_EQ(Fates(FullNode() + NodeDoc("n2", 1) + budget(0), "", {"--lose", "n1"}),
            "-w-0 -w-1 w-0>n2 w-1>n2");
  EXPECT_EQ(Fates(FullNode("DaemonSet"), "", drain), "");
  EXPECT_EQ(Fates(FullNode(), NodeDoc("n2", 1), drain), "-w-0 -w-1 w-0>n2 w-1>n2");
}

TEST_F(PreviewTest, AGangThatADrainBreaksGoesWhole) {
  const std::string cluster = NodeDoc("n1", 1) + NodeDoc("n2", 1) + ReservationDoc("g", "n1") +
                              ReservationDoc("h", "n2") + PodDoc("a", "1").InGang("2").On("n1", "g") +
                              PodDoc("b", "1").InGang("2").On("n2", "h");
  EXPECT_EQ(Fates(cluster, "", {"--drain", "n1"}), "-a -b");
  EXPECT_THAT(Run(cluster, "", {"--drain", "n1"}).out,
              AllOf(HasSubstr("needs --force"), HasSubstr("Nothing makes it again")));
}

TEST_F(PreviewTest, APodThatDoesNotReachTheWebhookIsNotAllots) {
  const std::string plain = DeploymentDoc(
      "replicas: 2", "{spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 1}}}]}}");
  const std::string cluster = NodeDoc("n1", 1) + QueueDoc("default", "limit: {gpu: 0}");
  EXPECT_EQ(Fates(cluster, plain), "w-0>n1 w-1:NoRoom");
  const std::string team =
      QueueDoc("team", "limit: {gpu: 0}") +
      "---\n{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {allot.gpu/queue: team}}}\n";
  EXPECT_EQ(Fates(cluster + team, plain), "w-0:QueueLimit w-1:QueueLimit");
  EXPECT_EQ(Fates(cluster, plain, {"--set", "allGpuPods.enabled=true"}), "w-0:QueueLimit w-1:QueueLimit");
}

TEST_F(PreviewTest, NamesWhatIsWrongWithItsInput) {
  const std::tuple<std::string, Command, const char*> cases[] = {
      {"", {}, "say what to preview"},
      {"# nothing", {}, "standard input is empty"},
      {"", {"--drain", "n2"}, "there is no node \"n2\"; did you mean n1?"},
      {"polcy: spread", {}, "did you mean policy?"},
      {WorkloadDoc("apps/v1", "Deploymnet", ""), {}, "apps/v1 has no kind \"Deploymnet\""},
      {WorkloadDoc("v1", "Service", ""), {}, "only Service default/w"},
      {WorkloadDoc("apps/v1", "Deployment", "replicas: 1"), {}, "has no pod template"},
      {DeploymentDoc("replicas: '3'"), {}, "spec.replicas is \"3\""},
      {DeploymentDoc("replicas: 1000000"), {}, "the most that are previewed"},
      {DeploymentDoc("", TemplateOf("50%")), {}, "would be refused (spec.template): gpu-fraction is \"50%\""},
      {DeploymentDoc("", "{metadata: {annotations: {gpu-fraction: 0.5}}, spec: {containers: [{name: a}]}}"),
       {},
       "put it in quotes"},
      {DeploymentDoc("", "{spec: {containers: [{name: a, resources: {limits: {memory: 8GB}}}]}}"),
       {},
       "\"8GB\""},
      {QueueDoc("q", "limits: {gpu: 1}"), {}, "did you mean limit?"},
      {QueueDoc("q", "quota: {gpu: 2}, limit: {gpu: 1}"), {}, "must not be above the limit"}};
  for (const auto& [change, flags, error] : cases) {
    const Output output = Run(NodeDoc("n1", 1), change, flags);
    EXPECT_EQ(output.exit_code, 2) << change;
    EXPECT_THAT(output.err, HasSubstr(error));
    EXPECT_THAT(output.out, IsEmpty());
  }
}

TEST_F(PreviewTest, IsCompletedByTheShell) {
  EXPECT_EQ(RunCommand({AllotProgram(), "__complete", "preview", "--dr"}).out, "--drain\n:4\n");
  EXPECT_EQ(RunCommand({AllotProgram(), "__complete", "preview", "--snapshot", ""}).out, ":0\n");
}

}  // namespace
}  // namespace allot::test
