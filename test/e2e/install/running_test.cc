// The manifests with the operator and its kube-scheduler running from them.

#include "test/e2e/install/installed.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

void ExpectSamplesRun(const LocalCluster& cluster, const std::vector<std::string>& samples) {
  for (const std::string& sample : samples) {
    SCOPED_TRACE(sample);
    const std::string file = SourceDirectory() / "config/samples" / sample;
    ASSERT_THAT(cluster.Kubectl({"apply", "-f", file}), Succeeds());
    if (sample == "job.yaml") {
      ASSERT_THAT(
          cluster.Kubectl({"wait", "job/sweep", "--for=jsonpath={.status.active}=2", "--timeout=90s"}),
          Succeeds());
    }
    ASSERT_THAT(
        cluster.Kubectl({"wait", "pods", "--all", "--for=jsonpath={.status.phase}=Running", "--timeout=90s"}),
        Succeeds())
        << cluster.Kubectl({"get", "events"}).out;
    ASSERT_THAT(cluster.Kubectl({"delete", "-f", file, "--timeout=90s"}), Succeeds());
  }
}

TEST(SamplesTest, RunOnReservations) {
  ExpectSamplesRun(*MustStart({}), {"fractions.yaml", "queues.yaml", "gang.yaml", "hami.yaml", "volcano.yaml",
                                    "job.yaml", "frameworks.yaml"});
}

TEST(SamplesTest, RunOnHamiAndDra) {
  ExpectSamplesRun(*MustStart({.backends = {"hami", "dra"}}), {"hami.yaml", "dra.yaml"});
}

TEST(SamplesTest, RunOnDraWithNoReservation) {
  const auto cluster = MustStart({.backends = {"dra"}, .audit = true});
  ExpectSamplesRun(*cluster, {"fractions.yaml", "gang.yaml", "hami.yaml", "dra.yaml"});
  const std::string audit = ReadFile(cluster->audit_log());
  EXPECT_TRUE(audit.find("/resourceclaims/share-") != std::string::npos);
  EXPECT_TRUE(audit.find("gpu-reservation-") == std::string::npos);
}

TEST(SamplesTest, RunOnVolcano) { ExpectSamplesRun(*MustStart({.backends = {"volcano"}}), {"volcano.yaml"}); }

// If kube-scheduler still fitted resources, it would refuse this pod itself and never try the extender.
TEST(SchedulerProfileTest, FullNodesReachTheExtender) {
  const auto cluster = MustStart({});
  cluster->Operator().Stop();
  ASSERT_THAT(cluster->Kubectl({"create", "-nallot-system", "-f-"},
                               PodJson("huge", "", R"("schedulerName": "allot",)", R"("cpu": 1000,)")),
              Succeeds());
  std::string reason;
  ASSERT_TRUE(Eventually([&] {
    reason =
        cluster->Kubectl({"get", "pod/huge", "-nallot-system", "-o=jsonpath={.status.conditions[*].message}"})
            .out;
    return !reason.empty();
  }));
  EXPECT_THAT(reason, ::testing::HasSubstr("/filter"));
}

}  // namespace
}  // namespace allot::test
