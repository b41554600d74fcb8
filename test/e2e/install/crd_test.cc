#include "test/e2e/install/installed.h"

namespace allot::test {
namespace {

using ::testing::ContainsRegex;

Output CreateRequest(std::string_view name, std::string_view spec) {
  return Installed().Kubectl(
      {"create", kAsOperator, "-f-"},
      fmt::format(R"({{"apiVersion": "scheduling.run.ai/v1alpha2", "kind": "BindRequest",
                                             "metadata": {{"name": "{}"}}, "spec": {}}})",
                  name, spec));
}

// The schema is checked before the webhook, which is down.
Output CreateQueue(std::string_view spec) {
  return Installed().Kubectl(
      {"create", "-f-"},
      fmt::format("kind: Queue\napiVersion: allot.gpu/v1alpha1\nmetadata: {{name: q}}\nspec: {}", spec));
}

TEST(BindRequestCrdTest, StoresEveryFieldThatKaiWritesAndKeepsItFixed) {
  ASSERT_THAT(
      CreateRequest("full", R"({"podName": "p", "selectedNode": "n", "receivedResourceType": "Fraction",
      "receivedGPU": {"count": 2, "portion": "0.50"}, "selectedGPUGroups": ["g1", "g2"], "backoffLimit": 3,
      "resourceClaimAllocations": [{"name": "c", "allocation": {"devices": {"results": [{"device": "gpu-0"}]}}}],
      "extendedResourceClaimAllocation": {"allocation": {"nodeSelector": {}},
        "deviceRequests": [{"name": "r", "exactly": {"count": 1}}],
        "containerMappings": [{"containerName": "c", "resourceName": "nvidia.com/gpu", "requestName": "r"}]},
      "predictedNUMAZones": [{"zone": "node-0", "amount": {"cpu": "2", "memory": 5}}]})"),
      Succeeds());
  for (const char* patch :
       {R"({"spec": {"selectedNode": "other"}})", R"({"spec": {"selectedGPUGroups": null}})",
        R"({"spec": {"extendedResourceClaimAllocation": {"allocation": {"devices": {}}}}})"}) {
    EXPECT_THAT(Installed().Kubectl({"patch", "bindrequest/full", "--type=merge", "-p", patch}),
                FailsWith("immutable"))
        << patch;
  }
  ASSERT_THAT(
      Installed().Kubectl({"patch", "bindrequest/full", "--subresource=status", "--type=merge", "-p",
                           R"({"status": {"phase": "Failed", "reason": "no-room", "failedAttempts": 1}})"}),
      Succeeds());
  EXPECT_THAT(
      Installed()
          .Kubectl({"get", "bindrequests", "--field-selector=spec.selectedNode=n,status.phase=Failed"})
          .out,
      ContainsRegex("POD +NODE +SHARE +GROUPS +PHASE +REASON +AGE\nfull +p +n +0.50 .*g2.* Failed +no-room"));
}

TEST(BindRequestCrdTest, LeavesSenseToTheBinder) {
  EXPECT_THAT(CreateRequest("no-groups",
                            R"({"podName": "ghost", "selectedNode": "x", "receivedResourceType": "Fraction",
                                            "receivedGPU": {"portion": "7"}})"),
              Succeeds());
  EXPECT_THAT(CreateRequest("no-pod", R"({"selectedNode": "x"})"), FailsWith("spec.podName: Required"));
}

TEST(QueueCrdTest, RefusesBadAmountsByName) {
  const struct {
    const char* spec;
    const char* error;
  } cases[] = {
      {"{quota: {gpu: '2.5', cpu: 500m, memory: 1Gi, gpu/A100: 2}, minRuntime: 1h30m}",
       "failed calling webhook"},
      {"{quota: {gpu: -1}}", "spec.quota.gpu"},
      {"{limit: {gpu: '-0.5'}}", "spec.limit.gpu"},
      {"{quota: {cpu: lots}}", "spec.quota.cpu"},
      {"{quota: {gpus: 1}}", "the keys are gpu, cpu, memory and gpu/<model>"},
      {"{weight: -1}", "spec.weight"},
      {"{minRuntime: 1.5h}", "spec.minRuntime"},
  };
  for (const auto& c : cases) EXPECT_THAT(CreateQueue(c.spec), FailsWith(c.error)) << c.spec;
}

}  // namespace
}  // namespace allot::test
