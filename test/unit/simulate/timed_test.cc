#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "operator/base/documents.h"
#include "operator/simulate/simulation.h"
#include "test/unit/simulate/scratch_file.h"

namespace allot {
namespace {

// Each row has num_gpu, gpu_milli, creation_time and deletion_time, and then the further `columns`.
Result<std::string> Play(int gpus, std::string_view columns, const std::vector<std::string>& rows,
                         SimulateOptions options) {
  std::string nodes = "sn,cpu_milli,memory_mib,gpu\n";
  for (int i = 0; i < gpus; ++i) nodes += fmt::format("n{},64000,262144,1\n", i);
  std::string pods =
      fmt::format("name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time{}\n", columns);
  for (int i = 0; const std::string& row : rows) pods += fmt::format("p{},1000,1024,{}\n", i++, row);
  const ScratchFile nodes_file(nodes);
  const ScratchFile pods_file(pods);
  options.nodes_csv = nodes_file.path();
  options.pods_csv = pods_file.path();
  options.timed = true;
  options.output = "json";
  return RunSimulation(options);
}

nlohmann::json Report(int gpus, std::string_view columns, const std::vector<std::string>& rows,
                      SimulateOptions options = {}) {
  return nlohmann::json::parse(Play(gpus, columns, rows, std::move(options)).value());
}

TEST(TimedTest, CountsWaitsAndIdleTime) {
  const nlohmann::json report =
      Report(1, ",scheduled_time", {"1,250,0,3600,", "1,1000,1800,9000,5400", "8,1000,0,1,"});
  EXPECT_EQ(report["waitSeconds"]["whole"]["longest"], 1800);
  EXPECT_EQ(report["waitingHours"], 0.5);
  EXPECT_EQ(report["idleGpuHours"], 0.375);
  EXPECT_EQ(report["allocatedPercent"], 25);
  EXPECT_EQ(report["unstartedPods"], 1);
}

TEST(TimedTest, AMoveStartsAWholeGpuPodThatBestFitLeavesWaiting) {
  const nlohmann::json report =
      Report(2, "", {"1,400,0,9000", "1,600,1,100", "1,400,2,9000", "1,1000,200,300"},
             {.overrides = {"defrag.enabled=true"}, .policies = {"binpack", "bestfit"}});
  EXPECT_EQ(report["movedPods"], 1);
  EXPECT_EQ(report["waitSeconds"]["one"]["longest"], 30);
  EXPECT_EQ(report["policies"][1]["movedPods"], 0);
  EXPECT_EQ(report["policies"][1]["waitSeconds"]["one"]["longest"], 8800);
}

TEST(TimedTest, AGangStartsWholeAndAQueueTakesBackItsQuota) {
  const ScratchFile queues(
      "{apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {name: a}, spec: {quota: {gpu: 2}}}\n---\n"
      "{apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {name: b}}\n");
  const nlohmann::json report =
      Report(2, ",queue,gang,qos", {"1,500,0,1000,b,,BE", "1,1000,100,200,a,job,", "1,1000,150,250,a,job,"},
             {.queues = queues.path()});
  EXPECT_EQ(report["evictedPods"], 1);
  EXPECT_EQ(report["waitSeconds"]["one"]["longest"], 50);
  EXPECT_EQ(report["waitSeconds"]["share"]["longest"], 100);
}

TEST(TimedTest, CutsTheClusterAndDrawsAPlot) {
  const ScratchFile svg("");
  EXPECT_EQ(Report(9, "", {"1,500,0,1000", "1,500,86400,90000"}, {.gpus = 4, .svg = svg.path()})["gpus"], 4);
  EXPECT_THAT(ReadTextFile(svg.path()).value(), testing::HasSubstr("<polyline points='64.0,326.2 "));
}

TEST(TimedTest, NamesWhatIsWrong) {
  EXPECT_THAT(Play(1, "", {"1,500,100,50"}, {}).error(),
              testing::HasSubstr(R"(line 2: deletion_time "50" is out of range; give 100 to)"));
  EXPECT_THAT(Play(1, "", {"1,500,0,50"}, {.load = 1.3}).error(),
              testing::HasSubstr("cut the cluster with --gpus"));
}

}  // namespace
}  // namespace allot
