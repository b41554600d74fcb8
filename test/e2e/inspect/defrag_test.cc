// Moves, with Kubernetes' own controllers making the replacements.
#include "test/e2e/inspect/fixtures.h"
#include "test/harness/cluster/local_cluster.h"

namespace allot::test {
namespace {

std::string DeploymentDoc(std::string_view name, int replicas, std::string_view fraction) {
  return fmt::format(R"(---
{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {0}}}, spec: {{replicas: {1}, selector: {{matchLabels: {{app: {0}}}}},
  template: {{metadata: {{labels: {{app: {0}}}, annotations: {{gpu-fraction: "{2}", allot.gpu/policy: spread}}}},
    spec: {{containers: [{{name: main, image: main}}]}}}}}}}}
)",
                     name, replicas, fraction);
}

TEST(DefragTest, AWholeGpuPodStartsAfterOneMoveAndApplyFreesAnotherGpu) {
  const auto up =
      LocalCluster::Up({.nodes = 3, .gpus = 1, .settings = {"defrag.enabled=true", "defrag.after=1s"}});
  ASSERT_TRUE(up) << up.error();
  const LocalCluster& cluster = **up;
  const auto allot = [&cluster](Command arguments) {
    arguments.insert(arguments.begin(), AllotProgram());
    arguments.insert(arguments.end(), {"--kubeconfig", cluster.kubeconfig()});
    return RunCommand(arguments);
  };
  const auto await = [&cluster](const char* condition, const char* what) {
    return cluster.Kubectl({"wait", "--timeout=90s", fmt::format("--for={}", condition), what}).ok();
  };
  const auto serves = [&] { return await("jsonpath={.status.readyReplicas}=3", "deployment/chat"); };
  const auto evictions = [&cluster] {
    return JsonDocument(
               cluster.Kubectl({"get", "events", "--field-selector=reason=Evicted", "-ojson"}).out)["items"]
        .Size();
  };
  ASSERT_TRUE(cluster.Kubectl({"create", "-f", "-"}, DeploymentDoc("chat", 3, "0.3")).ok());
  ASSERT_TRUE(serves());
  EXPECT_THAT(allot({"defrag"}).out, HasSubstr("2 moves would free 2 GPUs"));

  const MakePod whole = MakePod("whole").WholeGpus(1);
  ASSERT_TRUE(cluster.Kubectl({"create", "-f", "-"}, whole.Json()).ok());
  ASSERT_TRUE(await("jsonpath={.status.phase}=Running", "pod/whole"));
  ASSERT_TRUE(serves());
  EXPECT_EQ(evictions(), 1);

  const Output applied = allot({"defrag", "--apply", "-ojson"});
  ASSERT_TRUE(applied.ok()) << applied.out << applied.err;
  const JsonDocument report(applied.out);
  EXPECT_EQ(report["gpusFreed"].Int(), 1);
  ASSERT_THAT(Column(report["moves"], "moved"), ElementsAre("true"));
  ASSERT_TRUE(cluster.Kubectl({"create", "-f", "-"}, MakePod("second").WholeGpus(1).Json()).ok());
  ASSERT_TRUE(await("jsonpath={.status.phase}=Running", "pod/second"));
  ASSERT_TRUE(serves());
  EXPECT_EQ(evictions(), 2);
  EXPECT_THAT(allot({"defrag"}).out, HasSubstr("No move would free a GPU."));
}

TEST(DefragTest, SaysWhichPodsStayAndWhyOffersMoves) {
  const std::string cluster = NodeDoc("n1", 2) + ReservationDoc("a", "n1") + ReservationDoc("b", "n1") +
                              PodDoc("left", "0.3").On("n1", "a").Yaml() + PodDoc("big", "0.9").Yaml();
  const std::string bare = PodDoc("right", "0.4").On("n1", "b").Yaml();
  EXPECT_THAT(Inspect({"defrag"}, cluster + bare).out,
              HasSubstr("Each of default/left, default/right has no controller"));
  EXPECT_THAT(Inspect({"defrag", "--apply"}, cluster + bare).err, HasSubstr("leave out -f"));

  std::string replica = bare;
  replica.insert(
      replica.find("name: right"),
      "ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: r, uid: r, controller: true}], ");
  const JsonDocument plan = InspectJson({"defrag"}, cluster + replica);
  EXPECT_THAT(Column(plan["moves"], "pod"), ElementsAre("default/right"));
  EXPECT_THAT(Column(plan["moves"], "toGpu"), ElementsAre("GPU-a"));
  EXPECT_THAT(Inspect({"why", "big"}, cluster + replica).out,
              HasSubstr("set defrag.enabled, and Allot moves default/right to n1"));
}

TEST(DefragTest, WhyNamesTheTopologyThatHasNoRoom) {
  const auto gang = [](std::string_view level) {
    std::string objects = NodeDoc("n1", 1) + NodeDoc("n2", 1);
    for (const char* node : {"n1", "n2"})
      objects.insert(objects.find("nvidia.com/gpu.product", objects.find(node)),
                     fmt::format("rack: {}, ", node));
    for (const char* name : {"a", "b"})
      objects += PodDoc(name, "0.9").InGang("2").Annotate("allot.gpu/topology-required", level).Yaml();
    return objects;
  };
  EXPECT_THAT(Inspect({"why", "a"}, gang("rack")).out,
              HasSubstr("2 members within one domain of rack, and the roomiest has room for 1."));
  EXPECT_THAT(Inspect({"why", "a"}, gang("rak")).out,
              HasSubstr(R"(one domain of "rak", and no node is in any.)"));
}

}  // namespace
}  // namespace allot::test
