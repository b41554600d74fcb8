// `allot check -f` on manifests. It has the words of `kubectl apply`, so the kinds of slip are tried here.
#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

// `metadata` and `spec` are the members of YAML maps; the second ends in a comma.
std::string TemplateYaml(std::string_view metadata, std::string_view limits = "",
                         std::string_view spec = "") {
  return fmt::format(
      "metadata: {{{}}}, spec: {{{} containers: [{{name: main, resources: {{limits: {{{}}}}}}}]}}", metadata,
      spec, limits);
}

// Each @ in `spec` stands for the template.
std::string WorkloadDoc(std::string_view type, std::string spec, const std::string& pod,
                        std::string_view metadata = "name: w") {
  for (std::size_t at = 0; (at = spec.find('@')) != std::string::npos;) spec.replace(at, 1, "{" + pod + "}");
  const std::size_t space = type.find(' ');
  return fmt::format("---\n{{apiVersion: {}, kind: {}, metadata: {{{}}}, spec: {{{}}}}}\n",
                     type.substr(0, space), type.substr(space + 1), metadata, spec);
}

std::string DeploymentDoc(const std::string& pod) {
  return WorkloadDoc("apps/v1 Deployment", "template: @", pod);
}

std::string NamespaceDoc(std::string_view metadata) {
  return fmt::format("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: default, {}}}}}\n", metadata);
}

std::string SharingDeployment(std::string_view labels) {
  return DeploymentDoc(
      TemplateYaml(fmt::format("annotations: {{gpu-fraction: '0.5'}}, labels: {{{}}}", labels)));
}

// "<kind>: <message>" for each remark.
std::vector<std::string> RemarksOn(const std::string& manifests, Command flags = {}) {
  flags.insert(flags.begin(), "check");
  const JsonDocument report = InspectJson(flags, manifests);
  std::vector<std::string> remarks;
  for (const JsonView remark : report["remarks"].Items())
    remarks.push_back(remark["kind"].Str() + ": " + remark["message"].Str());
  return remarks;
}

// An empty text stands for no remark.
void ExpectRemarks(std::initializer_list<std::pair<std::string, std::string>> cases) {
  for (const auto& [manifests, text] : cases) {
    if (text.empty()) {
      EXPECT_THAT(RemarksOn(manifests), ElementsAre()) << manifests;
    } else {
      EXPECT_THAT(RemarksOn(manifests), ElementsAre(HasSubstr(text))) << manifests;
    }
  }
}

TEST(ManifestsTest, EveryKindsTemplateGetsTheWordsOfABarePod) {
  const std::pair<std::string, std::string> kinds[] = {
      {"apps/v1 Deployment", "template: @"},
      {"apps/v1 StatefulSet", "template: @"},
      {"apps/v1 DaemonSet", "template: @"},
      {"apps/v1 ReplicaSet", "template: @"},
      {"v1 ReplicationController", "template: @"},
      {"batch/v1 Job", "template: @"},
      {"batch/v1 CronJob", "jobTemplate: {spec: {template: @}}"},
      {"jobset.x-k8s.io/v1alpha2 JobSet", "replicatedJobs: [{name: a, template: {spec: {template: @}}}]"},
      {"leaderworkerset.x-k8s.io/v1 LeaderWorkerSet", "leaderWorkerTemplate: {size: 2, workerTemplate: @}"},
      {"ray.io/v1 RayCluster", "workerGroupSpecs: [{groupName: a, template: @}]"},
      {"ray.io/v1 RayJob", "rayClusterSpec: {headGroupSpec: {template: @}}"},
      {"kubeflow.org/v1 PyTorchJob", "pytorchReplicaSpecs: {Worker: {template: @}}"},
      {"batch.volcano.sh/v1alpha1 Job", "tasks: [{name: a, replicas: 1, template: @}]"}};
  for (const std::string request : {"gpu-fraction: 50%", "gpu-memory: 8GB", "gpu-fraction: '0.5'"}) {
    const std::string pod = TemplateYaml("annotations: {" + request + "}");
    const std::vector<std::string> bare = RemarksOn(fmt::format(
        "{{apiVersion: v1, kind: Pod, {}}}", TemplateYaml("name: p, annotations: {" + request + "}")));
    EXPECT_EQ(bare.size(), request.ends_with("'") ? 0 : 1);
    for (const auto& [type, spec] : kinds) EXPECT_EQ(RemarksOn(WorkloadDoc(type, spec, pod)), bare) << type;
  }
}

TEST(ManifestsTest, AMinimumMustBeWithinWhatTheGroupHasAtATime) {
  const auto job = [](const std::string& spec, const std::string& labels = "", const char* name = "name: w") {
    return WorkloadDoc(
        "batch/v1 Job", spec + ", template: @",
        TemplateYaml("annotations: {gpu-fraction: '0.5', allot.gpu/min-member: '4'}, labels: {" + labels +
                     "}"),
        name);
  };
  const std::string gang = TemplateYaml("annotations: {gpu-fraction: '0.5', allot.gpu/min-member: '4'}");
  const std::string group = "allot.gpu/pod-group: g";
  ExpectRemarks({
      {job("parallelism: 2"), "only 2 pods at a time, so none starts: lower it, or raise parallelism"},
      {job("parallelism: 4, completions: 3"), "only 3 pods"},
      {job("parallelism: 4"), ""},
      {job("parallelism: 2", group), "until others join \"g\""},
      {job("parallelism: 1", group) + job("parallelism: 3", group, "generateName: other-"), ""},
      {WorkloadDoc("apps/v1 Deployment", "replicas: 3, template: @", gang), "or raise replicas"},
      {WorkloadDoc("apps/v1 Deployment", "replicas: 0, template: @", gang), ""},
      {WorkloadDoc("apps/v1 DaemonSet", "template: @", gang), ""},
  });
}

TEST(ManifestsTest, AKeyThatWillNotDoWhatWasMeantSaysWhatWas) {
  const auto with = [](std::string_view metadata, std::string_view limits = "") {
    return DeploymentDoc(TemplateYaml(metadata, limits));
  };
  const auto outside = [](const std::string& metadata) {
    return WorkloadDoc("apps/v1 Deployment", "template: @", TemplateYaml(""), "name: w, " + metadata);
  };
  ExpectRemarks({
      {with("labels: {gpu-fraction: '0.5'}"),
       "label \"gpu-fraction\" has no effect: it must be an annotation"},
      {with("labels: {gpu_memory: 8Gi}"), "did you mean the annotation gpu-memory?"},
      {with("labels: {gpu-fraction: '0.5'}, annotations: {gpu-fraction: '0.5'}"), ""},
      {with("annotations: {nvidia.com/gpumem: '8192'}"), "it must be in a container's resources.limits"},
      {with("annotations: {gpu-memory: '8'}"), "which is 8 MiB: did you mean \"8Gi\"?"},
      {with("annotations: {gpu-memory: 8Mi}"), ""},
      {with("annotations: {gpu-memory: '512'}"), ""},
      {with("annotations: {allot.gpu/backend: hami}", "nvidia.com/gpumem: 8"), "did you mean 8192"},
      {with("annotations: {gpu-fraction: 0.5}"), "write it in quotes, as \"0.5\""},
      {"{apiVersion: v1, kind: Pod, " + TemplateYaml("name: p, annotations: {gpu-fraction: 0.5}") + "}",
       "in quotes"},
      {outside("annotations: {gpu-fraction: '0.5'}"),
       "put gpu-fraction in spec.template.metadata.annotations"},
      {outside("labels: {allot.gpu/queue: a}"), "put allot.gpu/queue in spec.template.metadata.labels"},
      {WorkloadDoc("apps/v1 Deployment", "replicas: 1", ""), "it has no pod template"},
      {with("", "nvidia.com/gpu: 1"), ""},
  });
}

TEST(ManifestsTest, AQueueThatAPodWouldWaitInIsNamedWithOnlyThoseOpenToIt) {
  const std::string queues = QueueDoc("research", "") +
                             QueueDoc("secret", "parent: dept, quota: {gpu: 1}, namespaces: [others]") +
                             QueueDoc("dept", "");
  ExpectRemarks({
      {queues + SharingDeployment("allot.gpu/queue: reserch"), "does not exist: did you mean research?"},
      {queues + SharingDeployment("kai.scheduler/queue: secrit"),
       "does not exist: namespace default may use research ("},
      {queues + SharingDeployment("volcano.sh/queue-name: secret"),
       "namespace default may not use queue \"secret\""},
      {queues + SharingDeployment("allot.gpu/queue: dept"), "takes pods only through its children"},
      {queues + SharingDeployment("allot.gpu/queue: research, kai.scheduler/queue: secret"),
       "only the first counts"},
      {queues + SharingDeployment("allot.gpu/queue: research, kai.scheduler/queue: research"), ""},
      {QueueDoc("default", "namespaces: [others]") + SharingDeployment(""), "may not use queue \"default\""},
      {SharingDeployment("allot.gpu/queue: elsewhere"), ""},
  });
  EXPECT_THAT(RemarksOn(queues + SharingDeployment("allot.gpu/queue: secret"), {"-n", "others"}),
              ElementsAre());
}

TEST(ManifestsTest, AQueueIsHeldToItsSchemaAndItsParent) {
  const std::string child = QueueDoc("child", "parent: top, quota: {gpu: 20}");
  ExpectRemarks({
      {QueueDoc("top", "quota: {gpu: 8}") + child, "quotas of 20 in all, above its own quota of 8"},
      {QueueDoc("top", "limit: {gpu: 8}") + child, "above its own limit of 8"},
      {QueueDoc("top", "quota: {gpu: 20}") + child, ""},
      {QueueDoc("top", "") + child, ""},
      {child, "caveat: this queue's pods wait until its parent"},
      {QueueDoc("a", "parent: a"), "would form a cycle"},
      {QueueDoc("a", "limits: {gpu: 1}"), "did you mean limit?"},
      {QueueDoc("a", "quota: {gpus: 1}"), "the keys are gpu, cpu"},
      {QueueDoc("a", "quota: {gpu: 2.5}"), "must be in quotes"},
      {QueueDoc("a", "quota: 4"), "must be a map"},
      {QueueDoc("a", "quota: {gpu: 2}, limit: {gpu: 1}"), "must not be above the limit"},
  });
}

TEST(ManifestsTest, ANamespaceInTheFilesGivesItsDefaults) {
  const std::string team = NamespaceDoc("labels: {allot.gpu/queue: team}");
  const std::string whole = DeploymentDoc(TemplateYaml("", "nvidia.com/gpu: 1"));
  ExpectRemarks({
      {team + SharingDeployment("allot.gpu/queue: other"), "this namespace's pods are in queue team"},
      {team + whole, ""},
      {team + QueueDoc("teams", ""), "did you mean teams?"},
      {NamespaceDoc("annotations: {allot.gpu/idle-timeout: '2'}"), "on the namespace is \"2\""},
      {NamespaceDoc("annotations: {allot.gpu/queue: 'a,b'}"), "the name of one queue"},
      {NamespaceDoc("annotations: {allot.gpu/enforced: 'true'}"), "no such key"},
      {NamespaceDoc("labels: {allot.gpu/enforce: 'true'}"), "it must be an annotation"},
  });
  EXPECT_THAT(
      RemarksOn(NamespaceDoc("annotations: {allot.gpu/queue: team}") + whole),
      ElementsAre(HasSubstr("caveat: its pods that ask another"), HasSubstr("Allot must schedule them")));
}

TEST(ManifestsTest, OnlyASlipFailsAndASavedClusterIsStillAudited) {
  const std::string bad = DeploymentDoc(TemplateYaml("annotations: {gpu-fraction: 50%}"));
  const Output alone = Inspect({"check"}, bad);
  EXPECT_EQ(alone.exit_code, 1);
  EXPECT_THAT(alone.out,
              AllOf(HasSubstr("standard input: line 2: Deployment default/w"),
                    HasSubstr("spec.template: its pods will be refused: gpu-fraction is \"50%\"")));
  const Output beside = Inspect({"check"}, NodeDoc("n1", 1) + bad);
  EXPECT_EQ(beside.exit_code, 1);
  EXPECT_THAT(beside.out, AllOf(HasSubstr("1 GPU: no promise is broken"), HasSubstr("1 manifest: 1 slip")));
  const Output caveat = Inspect({"check"}, DeploymentDoc(TemplateYaml("", "nvidia.com/gpumem: 8192")));
  EXPECT_EQ(caveat.exit_code, 0);
  EXPECT_THAT(caveat.out, HasSubstr("does not enforce it"));
  for (const auto& sample : std::filesystem::directory_iterator(SourceDirectory() / "config/samples")) {
    const Output output = RunCommand({AllotProgram(), "check", "-f", sample.path()});
    EXPECT_EQ(output.exit_code, 0) << output.out << output.err;
  }
}

}  // namespace
}  // namespace allot::test
