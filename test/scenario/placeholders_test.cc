// What an autoscaler can tell from a placeholder.
#include "operator/model/node_wishes.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

class SimulatedPlaceholders : public ScenarioBase {};

// Those of some node pools that one of the placeholders would have grown.
std::set<std::string> PoolsAskedFor(const Simulation& v) {
  const std::map<std::string, std::string> pools{
      {"l4", "nvidia.com/gpu.product: NVIDIA-L4, nvidia.com/gpu.memory: '24576', zone: a"},
      {"a100", "nvidia.com/gpu.product: NVIDIA-A100, nvidia.com/gpu.memory: '40960', zone: a"},
      {"h100", "nvidia.com/gpu.product: NVIDIA-H100, nvidia.com/gpu.memory: '81920', zone: b"},
      {"unlabelled", "zone: a"}};
  std::set<std::string> asked;
  for (const ObjectPtr& pod : v.All("pods")) {
    for (const auto& [name, labels] : pools) {
      const JsonDocument node(JsonOf(fmt::format("metadata: {{labels: {{{}}}}}", labels)));
      if (pod->meta.ns == "allot-placeholders" &&
          ReadNodeWishes((*pod)["spec"]).Selects(ReadNodeTraits(node.root())))
        asked.insert(name);
    }
  }
  return asked;
}

TEST_F(SimulatedPlaceholders, AskOnlyForNodesWhoseGpusWouldServe) {
  Simulation& v = Simulate({{.name = "l4"}, {.name = "a100", .gpu_mib = 40960, .model = "NVIDIA-A100"}},
                           {"autoscaling.enabled=true"});
  for (const char* name : {"first", "second"}) ASSERT_TRUE(Started(v, Whole(name)));
  const auto of_model = [](const char* name, const char* model) {
    return MakePod(name).Fraction("0.1").Annotate("nvidia.com/use-gputype", model);
  };
  const MakePod large = MakePod("p").Annotate("gpu-memory", "40960");
  const std::string in_zone = JsonOf(
      "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
      "[{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}}");
  const std::pair<std::vector<MakePod>, std::set<std::string>> cases[] = {
      {{Half("p")}, {"l4", "a100", "h100", "unlabelled"}},
      {{of_model("p", "A100")}, {"a100", "unlabelled"}},
      {{of_model("p", "H100")}, {"h100", "unlabelled"}},
      {{Half("p").Annotate("nvidia.com/nouse-gputype", "L4")}, {"a100", "h100", "unlabelled"}},
      {{large}, {"a100", "h100", "unlabelled"}},
      {{MakePod(large).Merge(in_zone)}, {"a100", "unlabelled"}},
      {{of_model("p", "A100"), of_model("q", "L4")}, {"l4", "a100", "unlabelled"}}};
  for (const auto& [pods, pools] : cases) {
    for (const MakePod& pod : pods) v.Create(pod);
    v.RunFor(10s);
    EXPECT_EQ(PoolsAskedFor(v), pools) << pods.front().Json();
    for (const MakePod& pod : pods) v.Delete(pod.name());
    ASSERT_TRUE(v.RunUntil([&v] { return PoolsAskedFor(v).empty(); }, 1min, 1s));
  }
}

}  // namespace
}  // namespace allot::test
