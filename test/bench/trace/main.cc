// allot-trace NODES.csv PODS.csv [COUNT] applies a trace's first pods to a local cluster with that trace's
// nodes, requires that all run with no promise broken, deletes them, and requires that no reservation is
// left.
#include <algorithm>

#include "operator/base/quantity.h"
#include "operator/base/text.h"
#include "operator/simulate/trace.h"
#include "test/harness/real/real_testbed.h"

namespace allot::test {
namespace {

MakePod PodOf(const TracePod& row) {
  MakePod pod = MakePod(row.name)
                    .Scheduler()
                    .Cpu(fmt::format("{}m", row.cpu_milli))
                    .Limit("memory", fmt::format("{}Mi", row.memory_mib));
  if (!row.models.empty()) pod.Annotate("nvidia.com/use-gputype", "=" + Join(row.models, ",="));
  if (row.gpus == 0) return pod;
  if (row.gpu_milli == kMillisPerGpu) return pod.WholeGpus(row.gpus);
  return pod.Fraction(FormatDecimal(row.gpu_milli, Scale::kThousandths))
      .Annotate("gpu-fraction-num-devices", std::to_string(row.gpus));
}

Result<> RunTrace(const std::string& nodes, const std::string& pod_list, std::size_t count) {
  Result<std::vector<TracePod>> rows = ReadTracePods(pod_list);
  if (!rows) return Fail(rows);
  rows->resize(std::min(count, rows->size()));
  std::vector<MakePod> pods;
  std::ranges::transform(*rows, std::back_inserter(pods), PodOf);

  RealTestbed testbed({.node_list = nodes});
  testbed.patience = 10min;
  const auto began = std::chrono::steady_clock::now();
  if (const auto errors = testbed.CreateAll(pods); !errors.empty()) return Fail("{}", errors.front());
  const auto running = [&] {
    return std::ranges::count_if(pods,
                                 [&testbed](const MakePod& pod) { return testbed.Running(pod.name()); });
  };
  if (!testbed.Await([&] { return running() == std::ssize(pods); }))
    return Fail("only {} of {} pods run", running(), pods.size());
  const auto took = std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now() - began);
  if (const auto problems = testbed.Settle(); !problems.empty()) return Fail("{}", Join(problems, "\n"));

  const std::map<std::string, double> shares = testbed.oracle.Shares();
  double fullest = 0;
  for (const auto& [uuid, share] : shares) fullest = std::max(fullest, share);
  fmt::print("{} pods ran after {} s on {} simulated nodes; {} GPUs are shared, the fullest to {:.3f}\n",
             pods.size(), took / 1s, testbed.All("nodes").size(), shares.size(), fullest);
  testbed.Call({.method = "DELETE", .path = kPods.Path("default"), .timeout = 5min});
  if (!testbed.Await([&] { return testbed.All("pods").empty(); }))
    return Fail("{} reservations are left", testbed.Reservations().size());
  if (const auto problems = testbed.Settle(); !problems.empty()) return Fail("{}", Join(problems, "\n"));
  fmt::print("All were deleted; {} reservations are left, and no promise was broken\n",
             testbed.Reservations().size());
  return {};
}

}  // namespace
}  // namespace allot::test

int main(int argc, char** argv) {
  const auto count = argc == 4 ? allot::ParseInt(argv[3]) : 500;
  allot::Result<> ran = allot::Fail("usage: allot-trace NODES.csv PODS.csv [COUNT]");
  try {
    if ((argc == 3 || argc == 4) && count > 0) ran = allot::test::RunTrace(argv[1], argv[2], *count);
  } catch (const std::exception& error) {
    ran = allot::Fail("{}", error.what());
  }
  if (!ran) fmt::print(stderr, "allot-trace: {}\n", ran.error());
  return ran ? 0 : 1;
}
