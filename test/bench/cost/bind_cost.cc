#include "test/bench/cost/bind_cost.h"

#include <future>
#include <set>

#include "test/bench/cost/client.h"
#include "test/bench/cost/usage.h"
#include "test/bench/cost/workload.h"
#include "test/e2e/kai/kai.h"
#include "test/harness/cluster/checked.h"

namespace allot::test {
namespace {

struct BindSample {
  BenchClock::time_point time;
  double binder;
  double api_server;
};

std::vector<std::string> CreateWiredPods(const LocalCluster& cluster) {
  const ApiRequest probe{"POST", std::string(kBenchPodsPath) + "?dryRun=All", KaiPod("probe", "0.5").Json()};
  if (!Eventually([&] { return cluster.api().Call(probe).body.find("GPU_PORTION") != std::string::npos; }))
    throw std::runtime_error("admission does not wire pods");
  std::vector<ApiRequest> pods(kBenchPods, {"POST", std::string(kBenchPodsPath)});
  for (int i = 0; i < kBenchPods; ++i) pods[i].body = KaiPod(fmt::format("pod-{}", i), "0.5").Json();
  return CallMany(cluster.api(), pods);
}

void CreateRequests(const LocalCluster& cluster, const std::vector<std::string>& pods) {
  std::vector<ApiRequest> requests(kBenchPods, {"POST", std::string(kBenchRequestsPath)});
  for (int i = 0; i < kBenchPods; ++i) {
    const Meta pod = ReadMeta(JsonDocument(pods[i]).root());
    const std::string group = fmt::format("group-{}", i / 2);
    // With the label that Allot's admission would add.
    requests[i].body =
        MergeJson(BindRequestFor(pod.name, pod.uid, fmt::format("node-{}", i / 2 / kBenchGpus), {group}),
                  fmt::format(R"({{"metadata":{{"labels":{{"runai-gpu-group/{0}":"{0}"}}}}}})", group));
  }
  CallMany(cluster.api(), requests);
}

void RequireAllBound(const LocalCluster& cluster) {
  const JsonDocument pods(Checked(cluster.api().Call({.path = std::string(kBenchPodsPath)})));
  int bound = 0;
  for (const JsonView pod : pods["items"].Items()) bound += pod["spec"]["nodeName"] ? 1 : 0;
  if (bound != kBenchPods)
    throw std::runtime_error(fmt::format("{} pods of {} are bound", bound, kBenchPods));
}

}  // namespace

BindCost MeasureBinding(const LocalCluster& cluster, const Contender& contender) {
  contender.start_admission();
  const std::vector<std::string> pods = CreateWiredPods(cluster);
  contender.before_requests();
  CreateRequests(cluster, pods);

  const auto sample = [&] {
    return BindSample{BenchClock::now(), CpuSeconds(contender.binder), CpuSeconds(ApiServerOf(cluster))};
  };
  std::packaged_task<BindSample()> sample_first(sample), sample_last(sample);
  std::future<BindSample> began = sample_first.get_future(), ended = sample_last.get_future();
  bool reserved = false;
  const Watcher reservations(cluster.api(), std::string(kBenchReservationsPath), [&](JsonView) {
    if (!std::exchange(reserved, true)) sample_first();
  });
  std::set<std::string> succeeded;
  const Watcher requests(cluster.api(), std::string(kBenchRequestsPath), [&](JsonView request) {
    if (request["status"]["phase"].View() != "Succeeded") return;
    if (succeeded.insert(request["metadata"]["name"].Str()).second && succeeded.size() == kBenchPods)
      sample_last();
  });
  AwaitQuiet(ApiServerOf(cluster));

  contender.start_binder();
  if (ended.wait_for(10min) != std::future_status::ready)
    throw std::runtime_error("some BindRequests did not succeed. " + contender.binder.LogTail());
  const BindSample first = began.get(), last = ended.get();
  const BindCost cost{.per_second = kBenchPods / SecondsBetween(first.time, last.time),
                      .binder_ms = (last.binder - first.binder) * 1e3 / kBenchPods,
                      .api_server_ms = (last.api_server - first.api_server) * 1e3 / kBenchPods,
                      .start_up_ms = first.binder * 1e3,
                      .peak_mib = PeakMib(contender.binder),
                      .load = LoadAverage()};
  RequireAllBound(cluster);
  contender.stop();
  return cost;
}

}  // namespace allot::test
