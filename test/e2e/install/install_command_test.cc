// `allot install` and `allot uninstall` against a real control plane. No kubelet runs, so pods stay Pending.

#include "operator/base/json.h"
#include "test/e2e/install/installed.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class InstallCommandTest : public ::testing::Test {
 protected:
  // With nothing on PATH, so neither Helm nor kubectl can help.
  [[nodiscard]] Output Allot(Command args) const {
    args.insert(args.begin(),
                {"env", "PATH=", "KUBECONFIG=" + cluster->kubeconfig(), BuildDirectory() / "allot"});
    return RunCommand(args);
  }

  [[nodiscard]] std::string Said(Command args) const {
    const Output output = Allot(std::move(args));
    EXPECT_THAT(output, Succeeds());
    return output.out;
  }

  [[nodiscard]] std::string Get(Command args) const {
    args.insert(args.begin(), {"get", "--ignore-not-found"});
    const Output output = cluster->Kubectl(args);
    EXPECT_THAT(output, Succeeds());
    return output.out;
  }

  void Apply(std::string_view manifest) const {
    Output output;
    ASSERT_TRUE(Eventually([&] { return (output = cluster->Kubectl({"apply", "-f-"}, manifest)).ok(); }))
        << output.err;
  }

  [[nodiscard]] std::string SettingsFile() const {
    return Get({"configmap/allot", "-nallot-system", "-o=jsonpath={.data}"});
  }

  [[nodiscard]] std::string ClusterWideObjects() const {
    return Get(
        {"mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,"
         "validatingadmissionpolicybindings,clusterroles,clusterrolebindings,priorityclasses",
         "--selector=app.kubernetes.io/part-of=allot", "-o=name"});
  }

  const std::string chart = SourceDirectory() / "config/chart";
  const std::unique_ptr<LocalCluster> cluster = MustStart({.install = false});
};

TEST_F(InstallCommandTest, InstallsUpgradesAndUninstalls) {
  EXPECT_THAT(Said({"uninstall"}), HasSubstr("not installed"));
  EXPECT_THAT(Said({"install", "--image=example.com/allot:1"}),
              AllOf(HasSubstr("created  Deployment allot-system/allot\n"), HasSubstr("allot doctor")));
  EXPECT_TRUE(Eventually([this] {
    return Get({"deployments", "-nallot-system", "-o=jsonpath={.items[*].status.replicas}"}) == "2 2";
  }));
  const std::string version =
      JsonDocument(cluster->api().Call({.path = "/version"}).body)["gitVersion"].Str();
  const std::string image = Get({"deployment/allot-scheduler", "-nallot-system", "-o=jsonpath={..image}"});
  EXPECT_THAT(version, testing::StartsWith(image.substr(image.rfind(':') + 1)));

  ASSERT_THAT(cluster->Kubectl(
                  {"patch", "mutatingwebhookconfiguration/allot", kAsOperator, "-p",
                   R"({"webhooks": [{"name": "pods.allot.gpu", "clientConfig": {"caBundle": "Y2E="}}]})"}),
              Succeeds());
  EXPECT_THAT(Said({"install", "--image=example.com/allot:1"}),
              Not(testing::ContainsRegex("created|updated|deleted")));

  // Values last until they are taken back, and what they made goes with them.
  EXPECT_THAT(Said({"install", "--set=backend=hami,autoscaling.enabled=true"}),
              HasSubstr("created  Namespace allot-placeholders"));
  EXPECT_THAT(SettingsFile(), AllOf(HasSubstr("backend: hami"), HasSubstr("example.com/allot:1")));
  EXPECT_THAT(Said({"install", "--set=autoscaling.enabled=null"}),
              HasSubstr("deleted  Namespace allot-placeholders"));
  EXPECT_THAT(SettingsFile(), HasSubstr("backend: hami"));
  EXPECT_THAT(Said({"install", "--reset-values"}), HasSubstr("run this again with --image"));
  EXPECT_THAT(SettingsFile(), HasSubstr("backend: reservation"));
  EXPECT_EQ(Get({"mutatingwebhookconfiguration/allot", "-o=jsonpath={..caBundle}"}), "Y2E=");

  ASSERT_THAT(cluster->Kubectl({"create", "-nkai-resource-reservation", "-f-"},
                               PodJson("live", R"("labels": {"app": "kai-resource-reservation"},)")),
              Succeeds());
  Apply(R"({"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": "mine", "labels": {"app.kubernetes.io/part-of": "allot"}}})");
  EXPECT_THAT(Said({"uninstall"}), HasSubstr("GPUs still shared: 1."));
  EXPECT_EQ(ClusterWideObjects(), "");
  EXPECT_EQ(Get({"crds", "-o=jsonpath={..names.plural}"}), "bindrequests queues");
  EXPECT_EQ(Get({"pods,roles", "-nkai-resource-reservation", "-o=name"}), "pod/live\n");
  EXPECT_EQ(Get({"configmap/mine", "-o=name"}), "configmap/mine\n");

  // At once, while the old namespace is still going.
  EXPECT_THAT(Said({"install"}), HasSubstr("created  Namespace allot-system"));
}

TEST_F(InstallCommandTest, WritesNothingUnlessAllOfItWouldBeAccepted) {
  EXPECT_THAT(Allot({"install", "--set=resources.limits.memory=lots"}), FailsWith("quantities must"));
  EXPECT_THAT(Allot({"install", "--set=tolerations[0].operator=Perhaps"}), FailsWith("Perhaps"));
  EXPECT_THAT(Allot({"install", "--set=certManager.enabled=true"}),
              FailsWith("no Issuer of cert-manager.io/v1"));
  ASSERT_THAT(cluster->Kubectl({"create", "priorityclass", "allot-reservation", "--value=1"}), Succeeds());
  EXPECT_THAT(Allot({"install"}), FailsWith("PriorityClass allot-reservation exists and is not Allot's"));
  EXPECT_EQ(ClusterWideObjects() + Get({"crds", "-o=name"}) + Get({"namespace/allot-system", "-o=name"}), "");
}

TEST_F(InstallCommandTest, TakesOverThePlainManifestsAndDropsWhatIsObsolete) {
  std::string manifests = ReadFile(SourceDirectory() / "config/manifests/kept/kept.yaml") +
                          ReadFile(SourceDirectory() / "config/manifests/allot.yaml") + R"(---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: allot-reservation, namespace: kai-resource-reservation, labels: {app.kubernetes.io/part-of: allot}}
spec: {minAvailable: 1000000, selector: {matchLabels: {app: kai-resource-reservation}}}
)";
  manifests.insert(manifests.find("  settings.yaml: |"), "  obsolete: field\n");
  Apply(manifests);
  ASSERT_THAT(
      cluster->Kubectl({"set", "image", "deployment/allot", "-nallot-system", "allot=example.com/ours:7"}),
      Succeeds());
  ASSERT_THAT(SettingsFile(), HasSubstr("obsolete"));

  EXPECT_THAT(Said({"install"}), Not(HasSubstr("created  ")));
  EXPECT_THAT(SettingsFile(), AllOf(Not(HasSubstr("obsolete")), HasSubstr("example.com/ours:7")));
  EXPECT_EQ(Get({"poddisruptionbudgets", "-nkai-resource-reservation", "-o=name"}), "");
  EXPECT_THAT(Get({"crd/bindrequests.scheduling.run.ai", "-o=jsonpath={..manager}", "--show-managed-fields"}),
              HasSubstr("allot-install"));
}

// The local cluster's webhooks have URLs, which cannot stand beside the chart's Service.
TEST(InstallOverServerSideApplyTest, ReplacesFieldsThatExcludeEachOther) {
  const auto cluster = MustStart({.nodes = 0, .replicas = 0});
  ASSERT_THAT(RunCommand({BuildDirectory() / "allot", "install", "--kubeconfig", cluster->kubeconfig()}),
              Succeeds());
  EXPECT_THAT(
      cluster->Kubectl({"get", "mutatingwebhookconfiguration/allot", "-o=jsonpath={..clientConfig}"}).out,
      AllOf(HasSubstr(R"("service")"), Not(HasSubstr(R"("url")"))));
}

TEST_F(InstallCommandTest, LeavesAHelmReleaseToHelmAndInheritsWhatItKept) {
  ASSERT_THAT(cluster->Helm({"install", "gpus", chart, "-nkube-public"}), Succeeds());
  const std::string before = ClusterWideObjects() + SettingsFile();
  EXPECT_THAT(Allot({"install", "--set=policy=spread"}),
              FailsWith("helm upgrade gpus --namespace kube-public"));
  EXPECT_THAT(Allot({"uninstall"}), FailsWith("helm uninstall gpus --namespace kube-public"));
  EXPECT_EQ(ClusterWideObjects() + SettingsFile(), before);

  ASSERT_THAT(cluster->Helm({"uninstall", "gpus", "-nkube-public"}), Succeeds());
  ASSERT_THAT(Allot({"install"}), Succeeds());
  EXPECT_THAT(Get({"crd/bindrequests.scheduling.run.ai", "-o=jsonpath={..manager}", "--show-managed-fields"}),
              HasSubstr("allot-install"));
}

TEST_F(InstallCommandTest, LeavesKaisObjectsAndAUsersNamespaceAlone) {
  for (const char* name : {"kai-resource-reservation", "allot-system"})
    ASSERT_THAT(cluster->Kubectl({"create", "namespace", name}), Succeeds());
  ASSERT_THAT(cluster->Kubectl({"create", "-f", SourceDirectory() / "crds/bindrequest.yaml"}), Succeeds());
  ASSERT_THAT(Allot({"install"}), Succeeds());
  EXPECT_THAT(Said({"install", "--set=scheduler=kai"}),
              HasSubstr("deleted  Deployment allot-system/allot-scheduler"));
  ASSERT_THAT(Allot({"uninstall"}), Succeeds());
  EXPECT_THAT(Get({"crd/bindrequests.scheduling.run.ai", "namespace/kai-resource-reservation",
                   "namespace/allot-system", "-o=json", "--show-managed-fields"}),
              AllOf(HasSubstr(R"("name": "allot-system")"), Not(HasSubstr("allot-install")),
                    Not(HasSubstr("Terminating"))));
}

}  // namespace
}  // namespace allot::test
