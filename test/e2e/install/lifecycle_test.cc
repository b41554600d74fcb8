// Installing and removing Allot as an administrator does. No kubelet runs, so its pods stay Pending.

#include "test/e2e/install/installed.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class LifecycleTest : public ::testing::Test {
 protected:
  [[nodiscard]] std::string Get(Command args) const {
    args.insert(args.begin(), "get");
    const Output output = cluster->Kubectl(args);
    EXPECT_THAT(output, Succeeds());
    return output.out;
  }
  [[nodiscard]] std::string SettingsFile() const {
    return Get({"configmap/allot", "-nallot-system", "-o=jsonpath={.data}"});
  }

  // The API server itself judges the pods that the Deployments make.
  void ExpectRestrictedPods() const {
    EXPECT_TRUE(Eventually([this] {
      return Get({"deployments", "-nallot-system", "-o=jsonpath={.items[*].status.replicas}"}) == "2 2";
    }));
    // Where the level was not yet enforced, this warns of every pod that breaks it.
    const Output label = cluster->Kubectl(
        {"label", "--overwrite", "namespace/allot-system", "pod-security.kubernetes.io/enforce=restricted"});
    EXPECT_EQ(label.err, "");
  }

  void Reserve() const {
    ASSERT_THAT(cluster->Kubectl({"create", "-nkai-resource-reservation", "-f-"}, PodJson("live")),
                Succeeds());
  }

  void ExpectOnlyTheKeptObjects() const {
    EXPECT_EQ(
        Get({"mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,"
             "validatingadmissionpolicybindings,clusterroles,clusterrolebindings,priorityclasses",
             "--selector=app.kubernetes.io/part-of=allot", "-o=name"}),
        "");
    EXPECT_EQ(Get({"crds", "-o=jsonpath={..names.plural}"}), "bindrequests queues");
    EXPECT_EQ(Get({"namespace/kai-resource-reservation", "-o=jsonpath={.status.phase}"}), "Active");
    EXPECT_EQ(Get({"pods", "-nkai-resource-reservation", "-o=name"}), "pod/live\n");
    EXPECT_TRUE(Eventually([this] {
      return cluster->Kubectl({"create", "-f-"}, PodJson("p", R"("annotations": {"gpu-fraction": "0.5"},)"))
          .ok();
    }));
  }

  const std::string config = SourceDirectory() / "config";
  const std::string chart = config + "/chart";
  const std::unique_ptr<LocalCluster> cluster = MustStart({.install = false});
};

TEST_F(LifecycleTest, HelmInstallsUpgradesRollsBackAndUninstalls) {
  EXPECT_THAT(cluster->Helm({"install", "allot", chart, "--set=settings.backnd=hami"}), FailsWith("backnd"));
  ASSERT_THAT(cluster->Helm({"install", "allot", chart, "-nallot-system", "--create-namespace"}), Succeeds());
  ExpectRestrictedPods();
  Reserve();
  const std::string version = cluster->Kubectl({"get", "--raw=/version"}).out;
  const std::string image = Get({"deployment/allot-scheduler", "-nallot-system", "-o=jsonpath={..image}"});
  EXPECT_THAT(version, HasSubstr("\"" + image.substr(image.rfind(':') + 1)));

  // The operator's caBundle must outlast both.
  ASSERT_THAT(cluster->Kubectl(
                  {"patch", "mutatingwebhookconfiguration/allot", kAsOperator, "-p",
                   R"({"webhooks": [{"name": "pods.allot.gpu", "clientConfig": {"caBundle": "Y2E="}}]})"}),
              Succeeds());
  ASSERT_THAT(
      cluster->Helm({"upgrade", "allot", chart, "-nallot-system", "--set=settings.backend=hami",
                     "--set=settings.autoscaling.enabled=true", "--set=image=registry.example.com/allot:2"}),
      Succeeds());
  EXPECT_THAT(SettingsFile(), HasSubstr("backend: hami"));
  EXPECT_THAT(SettingsFile(), HasSubstr(R"(-image":"registry.example.com/allot:2")"));
  ASSERT_THAT(cluster->Helm({"rollback", "allot", "-nallot-system"}), Succeeds());
  EXPECT_THAT(SettingsFile(), HasSubstr("backend: reservation"));
  EXPECT_EQ(Get({"mutatingwebhookconfiguration/allot", "-o=jsonpath={..caBundle}"}), "Y2E=");

  ASSERT_THAT(cluster->Helm({"uninstall", "allot", "-nallot-system"}), Succeeds());
  ExpectOnlyTheKeptObjects();
  EXPECT_THAT(cluster->Helm({"install", "allot", chart, "-nallot-system"}), Succeeds());
}

TEST_F(LifecycleTest, HelmLeavesKaisObjectsAlone) {
  ASSERT_THAT(cluster->Kubectl({"create", "namespace", "kai-resource-reservation"}), Succeeds());
  ASSERT_THAT(cluster->Kubectl({"create", "-f", SourceDirectory() / "crds/bindrequest.yaml"}), Succeeds());
  ASSERT_THAT(cluster->Helm({"install", "allot", chart, "--set=settings.scheduler=kai"}), Succeeds());
  EXPECT_EQ(Get({"deployments", "-nallot-system", "-o=name"}), "deployment.apps/allot\n");
  ASSERT_THAT(cluster->Helm({"upgrade", "allot", chart, "--set=settings.scheduler=allot"}), Succeeds());
  EXPECT_THAT(Get({"crd/bindrequests.scheduling.run.ai", "namespace/kai-resource-reservation", "-o=json"}),
              Not(HasSubstr("release-name")));
}

TEST_F(LifecycleTest, AnOverlayChangesTheImageEverywhere) {
  const std::filesystem::path overlay = cluster->dir() / "overlay";
  std::filesystem::create_directory(overlay);
  std::filesystem::copy(config, overlay / "allot", std::filesystem::copy_options::recursive);
  WriteFile(overlay / "kustomization.yaml",
            "resources: [allot]\nimages: [{name: allot, newName: example.com/ours, newTag: '7'}]");
  ASSERT_THAT(cluster->Kubectl({"apply", "-k", overlay}), Succeeds());
  EXPECT_EQ(Get({"deployment/allot", "-nallot-system", "-o=jsonpath={..image}"}), "example.com/ours:7");
  EXPECT_THAT(SettingsFile(), HasSubstr(R"(-image":"example.com/ours:7")"));
}

TEST_F(LifecycleTest, KubectlAppliesTwiceAndDeletes) {
  for (int round = 0; round < 2; ++round) {
    const Output applied = cluster->Kubectl({"apply", "-k", config});
    ASSERT_THAT(applied, Succeeds());
    EXPECT_EQ(applied.err, "");
  }
  ExpectRestrictedPods();
  Reserve();
  ASSERT_THAT(cluster->Kubectl({"delete", "-f", config + "/manifests/"}), Succeeds());
  ExpectOnlyTheKeptObjects();
}

}  // namespace
}  // namespace allot::test
