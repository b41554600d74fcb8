// The chart's values for particular platforms.

#include "test/e2e/install/installed.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Rendered(Command flags) {
  flags.insert(flags.begin(), {"template", "allot", SourceDirectory() / "config/chart"});
  const Output output = Installed().Helm(flags);
  EXPECT_THAT(output, Succeeds());
  return output.out;
}

TEST(PlatformTest, AnyFormOfVersionNamesASchedulerImage) {
  for (const auto& [version, tag] :
       {std::pair("1.34", "v1.34.0"), {"v1.33.5-eks-113cf36", "v1.33.5"}, {"v1.34.1-gke.100", "v1.34.1"}}) {
    EXPECT_THAT(Rendered({"--kube-version", version}), HasSubstr(fmt::format("kube-scheduler:{}\n", tag)));
  }
}

TEST(PlatformTest, OpenShiftChoosesTheUser) {
  EXPECT_THAT(Rendered({}), HasSubstr("runAsUser"));
  EXPECT_THAT(Rendered({"--api-versions=security.openshift.io/v1"}), Not(HasSubstr("runAsUser")));
  EXPECT_THAT(Rendered({"--set=openShift=true"}), Not(HasSubstr("runAsUser")));
  EXPECT_THAT(Rendered({}), Not(HasSubstr(" user: 0\n")));
  EXPECT_THAT(Rendered({"--set=openShift=true"}), HasSubstr(" user: 0\n"));
}

TEST(PlatformTest, TheSchedulerTakesGatesAndArguments) {
  EXPECT_THAT(Rendered({"--set=kubeScheduler.featureGates.DynamicResourceAllocation=true",
                        "--set=kubeScheduler.extraArgs={--v=4}"}),
              testing::ContainsRegex("- --feature-gates=DynamicResourceAllocation=true\n *- \"--v=4\""));
}

TEST(PlatformTest, AksLeavesBothWebhookConfigurationsAlone) {
  EXPECT_EQ(Installed()
                .Kubectl({"get", "mutatingwebhookconfiguration/allot", "validatingwebhookconfiguration/allot",
                          R"(-o=jsonpath={..annotations.admissions\.enforcer/disabled})"})
                .out,
            "true true");
  EXPECT_EQ(Installed().Kubectl({"get", "poddisruptionbudgets", "-nkai-resource-reservation", "-o=name"}).out,
            "");
}

TEST(PlatformTest, OnTheHostsNetworkThePodsAreAdmitted) {
  const auto cluster = MustStart({.install = false});
  ASSERT_THAT(
      cluster->Helm({"install", "allot", SourceDirectory() / "config/chart", "--set=hostNetwork=true"}),
      Succeeds());
  EXPECT_TRUE(Eventually([&] {
    return cluster->Kubectl({"get", "pods", "-nallot-system", "-o=jsonpath={..hostNetwork}"}).out ==
           "true true";
  }));
}

TEST(PlatformTest, WithAllotDownOnlyReservationsCannotBeEvicted) {
  const auto evict = [](const std::string& name) {
    EXPECT_THAT(Installed().Kubectl({"create", "-nkai-resource-reservation", "-f-"}, PodJson(name)),
                Succeeds());
    return Installed().Kubectl(
        {"create", "--raw=/api/v1/namespaces/kai-resource-reservation/pods/" + name + "/eviction", "-f-"},
        fmt::format(R"({{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{}"}}}})",
                    name));
  };
  EXPECT_THAT(evict("gpu-reservation-guarded"), FailsWith("reservations.allot.gpu"));
  EXPECT_THAT(evict("bystander"), Succeeds());
}

}  // namespace
}  // namespace allot::test
