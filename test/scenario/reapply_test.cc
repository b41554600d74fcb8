// kubectl apply and diff, of a pod that admission has rewritten.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class RealWorkloadAppliedAgain : public ScenarioBase {
 protected:
  RealTestbed& Start() {
    std::vector<NodeSpec> nodes;
    for (const char* backend : {"reservation", "hami", "volcano"})
      nodes.push_back({fmt::format("node-{}", backend), 8, backend});
    nodes.push_back({.name = "node-dra", .gpus = 8, .backend = "dra", .mode = "shared"});
    return static_cast<RealTestbed&>(Replace(Where::kReal, nodes));
  }
};

std::string Manifest(std::string_view name, std::string_view annotations, std::string_view scheduler,
                     std::string_view limits) {
  return fmt::format(R"(
apiVersion: v1
kind: Pod
metadata: {{name: {}, annotations: {{{}}}}}
spec:
  schedulerName: {}
  tolerations: [{{key: team, operator: Exists}}]
  containers:
    - name: main
      image: i
      env: [{{name: FIRST, value: "1"}}, {{name: NVIDIA_VISIBLE_DEVICES, value: all}}, {{name: LAST, value: "2"}}]
      resources: {{limits: {{cpu: 500m, {}}}}}
)",
                     name, annotations, scheduler, limits);
}

TEST_F(RealWorkloadAppliedAgain, AnUnchangedPodSucceedsInEverySyntaxOnEveryBackend) {
  RealTestbed& cluster = Start();
  const struct {
    std::string annotations, scheduler, limits;
  } syntaxes[] = {
      {"gpu-fraction: '0.25'", "kai-scheduler", ""},
      {"gpu-memory: 2Gi, gpu-fraction-num-devices: '2'", "default-scheduler", ""},
      {"nvidia.com/container.main.gpu-memory.limit: 2Gi", "kai-scheduler", ""},
      {"", "hami-scheduler", "nvidia.com/gpu: 1, nvidia.com/gpumem: 2048, nvidia.com/gpucores: 10"},
      {"", "default-scheduler", "nvidia.com/gpumem-percentage: 10"},
      {"", "volcano", "volcano.sh/vgpu-number: 1, volcano.sh/vgpu-memory: 2048"},
  };
  for (const Command& apply : {Command{"apply", "-f-"}, Command{"apply", "--server-side", "-f-"}}) {
    const std::string side = apply.size() == 2 ? "client" : "server";
    std::vector names{side + "-no-gpu"};
    std::string all = Manifest(names[0], "", "kai-scheduler", "");
    names.push_back(side + "-null");
    const std::string listed = Manifest(names.back(), "gpu-fraction: '0.25'", "allot", "");
    all += "---" + listed.substr(0, listed.find("env:")) + "env:\n";
    for (const char* backend : {"reservation", "hami", "volcano", "dra"}) {
      for (const auto& [annotations, scheduler, limits] : syntaxes) {
        names.push_back(fmt::format("{}-{}", side, names.size()));
        all += "---" + Manifest(names.back(), fmt::format("allot.gpu/backend: {}, {}", backend, annotations),
                                scheduler, limits);
      }
    }
    const Output first = cluster.cluster().Kubectl(apply, all);
    ASSERT_TRUE(first.ok()) << first.err;
    ASSERT_TRUE(cluster.AllRun(names));
    Command diff = apply;
    diff.front() = "diff";
    for (const Command& command : {diff, apply, diff}) {
      const Output again = cluster.cluster().Kubectl(command, all);
      EXPECT_TRUE(again.ok()) << side << " " << command.front() << ": " << again.out << again.err;
    }
  }
}

TEST_F(RealWorkloadAppliedAgain, AChangedRequestIsRefusedAndAChangedImageIsNot) {
  RealTestbed& cluster = Start();
  const auto apply = [&](const std::string& manifest) {
    return cluster.cluster().Kubectl({"apply", "-f-"}, manifest);
  };
  std::string manifest = Manifest("p", "", "hami-scheduler", "nvidia.com/gpumem: 2048");
  ASSERT_TRUE(apply(manifest).ok());
  ASSERT_TRUE(cluster.Runs("p"));
  EXPECT_THAT(apply(Manifest("p", "", "hami-scheduler", "nvidia.com/gpumem: 4096")).err,
              HasSubstr("pod updates may not change"));
  EXPECT_THAT(apply(Manifest("p", "", "another", "nvidia.com/gpumem: 2048")).err,
              HasSubstr("pod updates may not change"));
  const Output changed = apply(manifest.replace(manifest.find("image: i"), 8, "image: j"));
  EXPECT_TRUE(changed.ok()) << changed.err;
  EXPECT_TRUE(cluster.Await(
      [&] { return (*cluster.Pod("p"))["spec"]["containers"].First()["image"].View() == "j"; }));
}

}  // namespace
}  // namespace allot::test
