#include "test/e2e/inspect/running_dashboard.h"
#include "test/harness/cluster/local_cluster.h"

namespace allot::test {
namespace {

constexpr std::string_view kKaiCluster = R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.scheduling.run.ai}
spec:
  group: scheduling.run.ai
  scope: Cluster
  names: {kind: Queue, plural: queues}
  versions:
  - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: mutating-kai-admission}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: kai-resource-reservation}}
)";

constexpr std::string_view kKaiQueue = R"(
{apiVersion: scheduling.run.ai/v2, kind: Queue, metadata: {name: team},
  spec: {resources: {gpu: {quota: 1, limit: -1}, cpu: {limit: -1}, memory: {limit: -1}}}}
)";

constexpr std::string_view kKaiBinder = R"(---
{apiVersion: v1, kind: Namespace, metadata: {name: kai-scheduler}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: binder, namespace: kai-scheduler}}
---
{apiVersion: v1, kind: Pod, metadata: {name: binder, namespace: kai-scheduler, labels: {app: binder}},
  spec: {serviceAccountName: binder, containers: [{name: binder, image: binder}]}}
)";

Output RunOn(const LocalCluster& cluster, Command arguments) {
  arguments.insert(arguments.begin(), BuildDirectory() / "kubectl-allot");
  arguments.insert(arguments.end(), {"--kubeconfig", cluster.kubeconfig()});
  return RunCommand(arguments);
}

// The checks that did not pass, as "<outcome> <name>".
std::vector<std::string> Complaints(const Output& doctor) {
  std::vector<std::string> complaints;
  const JsonDocument report(doctor.out);
  EXPECT_GT(report["checks"].Size(), 0) << doctor.err;
  for (const JsonView check : report["checks"].Items()) {
    if (check["outcome"].View() == "ok") continue;
    EXPECT_NE(check["fix"].View(), "");
    complaints.push_back(check["outcome"].Str() + " " + check["name"].Str());
  }
  return complaints;
}

bool Create(const LocalCluster& cluster, std::string_view objects) {
  const Output output = cluster.Kubectl({"create", "-f", "-"}, objects);
  EXPECT_TRUE(output.ok()) << output.err;
  return output.ok();
}

TEST(LiveTest, ReadsAKaiClusterWhereAllotIsNotInstalled) {
  const auto up = LocalCluster::Up({.nodes = 0, .install = false});
  ASSERT_TRUE(up) << up.error();
  const LocalCluster& cluster = **up;
  const auto kai_pod = [](const char* name) {
    return PodDoc(name, "0.25")
        .On("n1", "a")
        .ScheduledBy("kai-scheduler")
        .Label("kai.scheduler/queue", "team");
  };
  ASSERT_TRUE(Create(cluster, kKaiCluster));
  ASSERT_TRUE(cluster.Kubectl({"wait", "--for=condition=Established", "crd/queues.scheduling.run.ai"}).ok());
  ASSERT_TRUE(Create(cluster, std::string(kKaiQueue) + NodeDoc("n1", 2) + ReservationDoc("a", "n1")));
  EXPECT_EQ(RunOn(cluster, {"check"}).exit_code, 1);  // The reservation is still unused at the second look.

  ASSERT_TRUE(Create(cluster, kai_pod("first").Yaml()));
  EXPECT_TRUE(RunOn(cluster, {"check"}).ok());
  const Output gpus = RunOn(cluster, {"gpus", "-o", "json"});
  EXPECT_THAT(Column(JsonDocument(gpus.out)["gpus"], "bookedMiB"), ElementsAre("2500", "0")) << gpus.err;
  for (const char* format : {"yaml", "json"}) {
    EXPECT_EQ(
        Inspect({"gpus", "-o", "json"}, cluster.Kubectl({"get", "nodes,pods", "-A", "-o", format}).out).out,
        gpus.out);
  }
  EXPECT_THAT(RunOn(cluster, {"queues"}).out, HasSubstr("team   gpu       0.25  1 "));
  EXPECT_THAT(RunOn(cluster, {"import"}).out, HasSubstr("name: team"));
  EXPECT_THAT(RunOn(cluster, {"why", "first"}).out, HasSubstr("2500 MiB of GPU-a"));

  const auto complete = [&cluster](Command words) {
    words.insert(words.begin(), {AllotProgram(), "__complete", "why", "--kubeconfig", cluster.kubeconfig()});
    return RunCommand(words).out;
  };
  EXPECT_EQ(complete({"f"}), "first\n:4\n");
  EXPECT_EQ(complete({"-n", "kube-public", ""}), ":4\n");
  EXPECT_EQ(complete({"-n", "kube-public", "default/"}), "default/first\n:4\n");
  EXPECT_EQ(complete({"--namespace=kai"}), "kai-resource-reservation\n:4\n");
  EXPECT_EQ(complete({"--context", ""}), cluster.Kubectl({"config", "current-context"}).out + ":4\n");

  const Output doctor = RunOn(cluster, {"doctor", "-o", "json"});
  EXPECT_EQ(doctor.exit_code, 1);
  EXPECT_THAT(Complaints(doctor), ElementsAre("failure installation", "failure runtime class",
                                              "failure drains", "failure rival webhooks", "failure webhook",
                                              "failure leader", "failure scheduler"));

  const RunningDashboard dashboard("--kubeconfig", ReadFile(cluster.kubeconfig()));
  const auto overview = [&dashboard] { return dashboard.server().Call({.path = "/api/overview"}).body; };
  ASSERT_TRUE(Create(cluster, kai_pod("second").Yaml()));
  EXPECT_TRUE(Eventually([&] { return overview().find("default/second") != std::string::npos; }));
  cluster.Down();
  EXPECT_TRUE(Eventually([&] { return !JsonDocument(overview())["trouble"].View().empty(); }));
}

TEST(LiveTest, DoctorPassesAnInstallationUntilItsOperatorStops) {
  const auto up = LocalCluster::Up({.nodes = 1});
  ASSERT_TRUE(up) << up.error();
  const LocalCluster& cluster = **up;
  const Output well = RunOn(cluster, {"doctor", "-o", "json"});
  EXPECT_TRUE(well.ok());
  EXPECT_THAT(Complaints(well), ElementsAre()) << well.out;
  EXPECT_EQ(cluster.Kubectl({"get", "pods", "-o", "name"}).out, "");

  const std::string queues = Inspect({"import"}, SavedSnapshot("foreign_queues.yaml")).out;
  EXPECT_TRUE(Create(cluster, queues));

  ASSERT_TRUE(Create(cluster, kKaiBinder));
  ASSERT_TRUE(cluster.Kubectl({"label", "node/node-0", "nvidia.com/gpu.memory-"}).ok());
  ASSERT_TRUE(cluster.Kubectl({"annotate", "node/node-0", "allot.gpu/cordon=GPU-mistyped"}).ok());
  ASSERT_TRUE(Create(
      cluster,
      "---\n{apiVersion: v1, kind: Node, metadata: {name: mute, labels: {nvidia.com/gpu.present: 'true'}}}"));
  EXPECT_THAT(Complaints(RunOn(cluster, {"doctor", "-o", "json"})),
              ElementsAre("warning device plugin", "warning GPU labels", "warning GPU cordons",
                          "warning queues", "warning queue amounts", "failure rival binders"));

  cluster.Operator().Stop(30s);
  ASSERT_TRUE(cluster.Kubectl({"scale", "-nallot-system", "deployment/allot", "--replicas=1"}).ok());
  EXPECT_TRUE(Eventually(
      [&] { return RunOn(cluster, {"doctor"}).out.find("its pod is Pending") != std::string::npos; }));
  EXPECT_THAT(Complaints(RunOn(cluster, {"doctor", "-o", "json"})),
              testing::IsSupersetOf({"failure webhook", "failure leader"}));
}

constexpr std::string_view kPolicyCrd = R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpolicies.nvidia.com}
spec:
  group: nvidia.com
  scope: Cluster
  names: {kind: ClusterPolicy, plural: clusterpolicies}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
)";

constexpr std::string_view kMismatches = R"(
{apiVersion: nvidia.com/v1, kind: ClusterPolicy, metadata: {name: cluster-policy}, spec: {cdi: {enabled: true}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: allot-reservation, namespace: kai-resource-reservation}}
)";

TEST(LiveTest, DoctorCatchesWhatDoesNotSuitThePlatform) {
  const auto up = LocalCluster::Up({.nodes = 1, .settings = {"deviceInjection=uuid"}});
  ASSERT_TRUE(up) << up.error();
  const LocalCluster& cluster = **up;
  const Output well = RunOn(cluster, {"doctor", "--canary"});
  EXPECT_TRUE(well.ok());
  EXPECT_THAT(well.out, HasSubstr("saw its own GPU and no other: GPU-node-0-"));
  EXPECT_EQ(cluster.Kubectl({"get", "pods", "-o", "name"}).out, "");

  ASSERT_TRUE(Create(cluster, kPolicyCrd));
  ASSERT_TRUE(
      cluster.Kubectl({"wait", "--for=condition=Established", "crd/clusterpolicies.nvidia.com"}).ok());
  ASSERT_TRUE(Create(cluster, kMismatches));
  ASSERT_TRUE(cluster.Kubectl({"label", "node/node-0", "cloud.google.com/gke-accelerator=nvidia-l4"}).ok());
  ASSERT_TRUE(cluster.Kubectl({"taint", "node", "node-0", "sku=gpu:NoSchedule"}).ok());
  const Output ill = RunOn(
      cluster, {"doctor", "--canary", "--canary-seconds=1", "--set=deviceInjection=uuid", "-o", "json"});
  EXPECT_THAT(Complaints(ill), ElementsAre("failure device injection", "failure node platform",
                                           "warning GPU taints", "warning drains", "failure canary"));
  EXPECT_EQ(cluster.Kubectl({"get", "pods", "-o", "name"}).out, "");
}

}  // namespace
}  // namespace allot::test
