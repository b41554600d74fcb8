// Which requests reach the webhooks. The operator is down, so each call fails, and that shows.

#include "operator/base/text.h"
#include "operator/model/keys.h"
#include "test/e2e/install/installed.h"

namespace allot::test {
namespace {

std::string Annotated(std::string_view key) { return fmt::format(R"("annotations": {{"{}": "1"}},)", key); }

bool NeedsAllot(const LocalCluster& cluster, const std::string& pod) {
  const ApiResponse reply = cluster.api().Call(
      {.method = "POST", .path = "/api/v1/namespaces/default/pods?dryRun=All", .body = pod});
  if (!reply.ok()) EXPECT_THAT(reply.Message(), ::testing::HasSubstr("failed calling webhook"));
  return !reply.ok();
}

// The API server counts the failed calls that it ignores.
bool ReachesWarn(const std::string& object) {
  const auto ignored = [] {
    std::string lines;
    const std::string metrics = Installed().api().Call({.path = "/metrics", .accept = "text/plain"}).body;
    for (const std::string_view line : Split(metrics, '\n')) {
      if (line.starts_with("apiserver_admission_webhook_fail_open_count")) lines += line;
    }
    return lines;
  };
  const std::string before = ignored();
  EXPECT_THAT(Installed().Kubectl({"create", "--dry-run=server", "--validate=false", "-f-"}, object),
              Succeeds());
  return ignored() != before;
}

TEST(WebhookMatchTest, OnlyPodsThatUseAllotDependOnIt) {
  for (const auto key : {keys::kFraction, keys::kMemory, keys::kDeviceCount, keys::kContainerName,
                         keys::kSpread, keys::Key("nvidia.com/container.c.gpu-memory.limit")}) {
    EXPECT_TRUE(NeedsAllot(Installed(), PodJson("p", Annotated(key)))) << key;
  }
  for (const auto key : {keys::kHami.memory, keys::kHami.percentage, keys::kHami.cores, keys::kVolcano.count,
                         keys::kVolcano.memory, keys::kVolcano.percentage, keys::kVolcano.cores}) {
    EXPECT_TRUE(NeedsAllot(Installed(), PodJson("p", "", "", fmt::format(R"("{}": 1,)", key)))) << key;
  }
  EXPECT_TRUE(NeedsAllot(Installed(), PodJson("p", R"("labels": {"allot.gpu/queue": "q"},)")));
  EXPECT_TRUE(NeedsAllot(Installed(), PodJson("p", "", R"("schedulerName": "allot",)")));
  EXPECT_TRUE(NeedsAllot(Installed(), PodJson("p", "", R"("initContainers": [{"name": "init", "image": "i",
      "resources": {"limits": {"nvidia.com/gpumem": 1}}}],)")));

  EXPECT_FALSE(NeedsAllot(Installed(), PodJson("p")));
  EXPECT_FALSE(NeedsAllot(
      Installed(), R"({"metadata": {"name": "p"}, "spec": {"containers": [{"name": "c", "image": "i"}]}})"));
  EXPECT_FALSE(NeedsAllot(Installed(), PodJson("p", "", "", R"("nvidia.com/gpu": 1,)")));
  EXPECT_FALSE(NeedsAllot(Installed(), PodJson("p", "", R"("schedulerName": "kai-scheduler",)")));
  EXPECT_FALSE(NeedsAllot(Installed(), PodJson("p", Annotated("scheduling.k8s.io/group-name"),
                                               R"("schedulerName": "volcano",)")));
}

TEST(WebhookMatchTest, NearMissesAreSentForAWarningAndNeverRefused) {
  const std::string pod = R"({"containers": [{"name": "c", "image": "i"}], "restartPolicy": "Never"})";
  const auto job_spec = [&](const std::string& metadata) {
    return fmt::format(R"({{"template": {{"metadata": {{ {} "labels": {{}}}}, "spec": {}}}}})", metadata,
                       pod);
  };
  const auto batch = [](std::string_view kind, const std::string& metadata, const std::string& spec) {
    return fmt::format(
        R"({{"apiVersion": "batch/v1", "kind": "{}", "metadata": {{ {} "name": "j"}}, "spec": {}}})", kind,
        metadata, spec);
  };
  const auto cron = [&](const std::string& metadata) {
    return batch(
        "CronJob", "",
        fmt::format(R"({{"schedule": "@daily", "jobTemplate": {{"spec": {}}}}})", job_spec(metadata)));
  };
  EXPECT_TRUE(ReachesWarn(PodJson("p", Annotated("GPU_fraction"))));
  EXPECT_FALSE(ReachesWarn(PodJson("p", Annotated("note"))));
  EXPECT_TRUE(ReachesWarn(batch("Job", Annotated("gpu-fraction"), job_spec(""))));
  EXPECT_TRUE(ReachesWarn(batch("Job", "", job_spec(Annotated("gpumemory")))));
  EXPECT_FALSE(ReachesWarn(batch("Job", "", job_spec(""))));
  EXPECT_TRUE(ReachesWarn(cron(Annotated("gpu_memory"))));
  EXPECT_FALSE(ReachesWarn(cron("")));
  EXPECT_TRUE(ReachesWarn(cron(Annotated("allot.gpu/min-member"))));
  EXPECT_TRUE(ReachesWarn(PodJson("p", R"("labels": {"gpu-fraction": "0.5"},)")));
  EXPECT_FALSE(ReachesWarn(PodJson("p", "", "", R"("nvidia.com/gpu": 1,)")));
  const auto ns = [](const std::string& metadata) {
    return fmt::format(R"({{"apiVersion": "v1", "kind": "Namespace", "metadata": {{ {} "name": "n"}}}})",
                       metadata);
  };
  EXPECT_TRUE(ReachesWarn(ns(Annotated("allot.gpu/queue"))));
  EXPECT_FALSE(ReachesWarn(ns("")));
}

TEST(WebhookMatchTest, SettingsWidenTheMatchAndLetKaisBinderWrite) {
  const auto cluster = MustStart({.nodes = 0,
                                  .backends = {"hami"},
                                  .replicas = 0,
                                  .settings = {"scheduler=kai", "blockVisibleDevices=true"}});
  EXPECT_TRUE(NeedsAllot(*cluster, PodJson("p", "", "", R"("nvidia.com/gpu": 1,)")));
  EXPECT_TRUE(NeedsAllot(*cluster, PodJson("p", "", R"("schedulerName": "kai-scheduler",)")));
  EXPECT_FALSE(NeedsAllot(*cluster, PodJson("p")));

  EXPECT_THAT(cluster->Kubectl({"get", "deployment/allot-scheduler", "-nallot-system"}),
              FailsWith("not found"));
  ASSERT_THAT(cluster->Kubectl({"create", "-nallot-system", "-f-"}, PodJson("p", Annotated("gpu-memory"))),
              Succeeds());
  Command label{"label", "-nallot-system", "pod/p", "runai-gpu-group=g"};
  EXPECT_THAT(cluster->Kubectl(label), FailsWith("only Allot"));
  label.insert(label.end(), {"--as=system:serviceaccount:kai-scheduler:binder", "--as-group=system:masters"});
  EXPECT_THAT(cluster->Kubectl(label), Succeeds());
}

}  // namespace
}  // namespace allot::test
