#include "operator/simulate/simulation.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "operator/base/documents.h"
#include "test/unit/simulate/scratch_file.h"

namespace allot {
namespace {

using testing::HasSubstr;

std::string NodesCsv() {
  std::string csv = "sn,cpu_milli,memory_mib,gpu,model\n";
  for (int i = 0; i < 60; ++i)
    csv += fmt::format("n{},{},262144,{}\n", i, i % 2 == 0 ? 80000 : 64000, i % 2 == 0 ? "8,A100" : "2,A10");
  return csv;
}

class SimulationTest : public testing::Test {
 protected:
  nlohmann::json Run() { return nlohmann::json::parse(RunSimulation(options_).value()); }
  std::string ErrorWith(void (*change)(SimulateOptions&)) {
    SimulateOptions options = options_;
    change(options);
    const Result<std::string> report = RunSimulation(options);
    return report ? "" : report.error();
  }

  const ScratchFile nodes_{NodesCsv()};
  const ScratchFile pods_{
      "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
      "a,2000,1024,1,700\nb,4000,1024,1,300\nc,8000,1024,1,450\nd,18000,1024,1,1000\ne,4000,1024,1,1000\n"
      "f,16000,1024,0,0\ng,12000,1024,2,1000\n"};
  SimulateOptions options_{
      .nodes_csv = nodes_.path(), .pods_csv = pods_.path(), .load = 1.3, .output = "json"};
};

TEST_F(SimulationTest, WithNoLoadEachPodComesOnce) {
  options_.load.reset();
  const nlohmann::json report = Run();
  EXPECT_EQ(report["gpus"], 300);
  EXPECT_EQ(report["placedPods"], 7);
  EXPECT_NEAR(report["allocatedPercent"], 100 * 5.45 / 300, 0.001);
}

TEST_F(SimulationTest, CopiesOrRemovesPodsUpToTheLoad) {
  for (const double load : {0.01, 1.3}) {
    options_.load = load;
    const double demand = Run()["demandPercent"];
    EXPECT_LE(demand, 100 * load);
    EXPECT_GT(demand, 100 * (load - 2.0 / 300));
  }
}

TEST_F(SimulationTest, TheSeedDecidesTheRun) {
  options_.seeds = 2;
  const nlohmann::json runs = Run()["policies"][0]["runs"];
  EXPECT_NE(runs[0]["allocatedPercent"], runs[1]["allocatedPercent"]);
  options_.seed = 2;
  EXPECT_EQ(Run()["policies"][0]["runs"][0], runs[1]);
}

TEST_F(SimulationTest, TheDefaultPolicyAllocatesTheMost) {
  options_.policies = {"fragmentation", "binpack", "bestfit", "spread"};
  options_.seeds = 3;
  const nlohmann::json report = Run();
  for (int other = 1; other < 4; ++other)
    EXPECT_GT(report["allocatedPercent"], report["policies"][other]["allocatedPercent"]);
}

TEST_F(SimulationTest, AModelLimitNamesTheWholeModel) {
  const ScratchFile pods("name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,0,0,1,1000,A10\n");
  options_.pods_csv = pods.path();
  EXPECT_EQ(Run()["placedPods"], 60);
}

TEST_F(SimulationTest, DrawsOneLineForEachPolicy) {
  const ScratchFile svg;
  options_.svg = svg.path();
  options_.policies = {"fragmentation", "spread"};
  options_.output = "text";
  EXPECT_THAT(RunSimulation(options_).value(), HasSubstr("GPUs: 300"));
  EXPECT_THAT(ReadTextFile(svg.path()).value(),
              testing::ContainsRegex("<polyline.*fragmentation.*<polyline.*spread"));
}

TEST_F(SimulationTest, ReplaysASavedClusterAroundItsOtherPods) {
  std::string yaml = R"(
{apiVersion: v1, kind: Node, metadata: {name: gpu}, status: {allocatable: {cpu: "4", pods: "110", nvidia.com/gpu: "2"}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: gpu, containers: [{name: c, resources: {requests: {cpu: "1"}}}]}}
)";
  for (int i = 0; i < 4; ++i) {
    yaml +=
        "---\n{apiVersion: v1, kind: Pod, metadata: {name: half" + std::to_string(i) +
        R"(, annotations: {gpu-fraction: "0.5"}}, spec: {containers: [{name: c, resources: {requests: {cpu: "1"}}}]}})"
        "\n";
  }
  const ScratchFile saved("---" + yaml);
  options_ = {.files = {saved.path()}, .output = "json"};
  const nlohmann::json report = Run();
  EXPECT_EQ(report["allocatedPercent"], 75);
  EXPECT_EQ(report["droppedPods"], 1);
}

TEST_F(SimulationTest, SaysWhatIsWrongWithTheOptions) {
  EXPECT_THAT(ErrorWith([](SimulateOptions& o) { o.pods_csv.clear(); }), HasSubstr("--nodes and --pods"));
  EXPECT_THAT(ErrorWith([](SimulateOptions& o) { o.files = {"x"}; }), HasSubstr("or -f"));
  EXPECT_THAT(ErrorWith([](SimulateOptions& o) { o.load = 130; }), HasSubstr("1.3 is 130%"));
  EXPECT_THAT(ErrorWith([](SimulateOptions& o) { o.seeds = 0; }), HasSubstr("--seeds is 0"));
  EXPECT_THAT(ErrorWith([](SimulateOptions& o) { o.policies = {"tight"}; }), HasSubstr("give fragmentation"));
  EXPECT_THAT(ErrorWith([](SimulateOptions& o) { o.svg = o.pods_csv + "/plot.svg"; }),
              HasSubstr("cannot write"));
}

}  // namespace
}  // namespace allot
