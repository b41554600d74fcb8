#include "test/bench/cost/scheduling_speed.h"

#include <future>

#include "test/bench/cost/workload.h"

namespace allot::test {

BurstSpeed MeasureBurst(const LocalCluster& cluster, int pods, const Arrivals::Make& make, bool recorded,
                        const std::vector<Daemon>& programs) {
  std::set<std::string> succeeded;
  std::promise<void> all_succeeded;
  const Watcher requests(cluster.api(), std::string(kBenchRequestsPath), [&](JsonView request) {
    if (request["status"]["phase"].View() == "Succeeded" &&
        succeeded.insert(request["metadata"]["name"].Str()).second && std::ssize(succeeded) == pods)
      all_succeeded.set_value();
  });
  Arrivals arrivals(cluster);
  BurstSpeed speed;
  for (const Daemon& program : programs) speed.cpu_ms.push_back(CpuSeconds(program));

  const auto began = BenchClock::now();
  speed.per_second = pods / arrivals.Burst(pods, make);
  if (recorded && all_succeeded.get_future().wait_for(5min) != std::future_status::ready)
    throw std::runtime_error("some pods were bound with no BindRequest that says so");
  speed.recorded_per_second = pods / SecondsBetween(began, BenchClock::now());
  AwaitQuiet(ApiServerOf(cluster));
  for (std::size_t i = 0; i < programs.size(); ++i)
    speed.cpu_ms[i] = (CpuSeconds(programs[i]) - speed.cpu_ms[i]) * 1e3 / pods;
  return speed;
}

double MeasureWait(const LocalCluster& cluster, const Arrivals::Make& make) {
  Arrivals arrivals(cluster);
  arrivals.Burst(1, make);
  return arrivals.OneByOne(64, make);
}

CrowdWaits MeasureCrowd(const LocalCluster& cluster) {
  constexpr int kProbes = 31;
  const auto whole = [](int gpus) {
    return [gpus](const std::string& name) { return MakePod(name).WholeGpus(gpus); };
  };
  Arrivals arrivals(cluster);
  arrivals.Burst(1, SmallShare);
  arrivals.Burst(kBenchNodes - 1, whole(kBenchGpus));
  arrivals.Burst(1, whole(kBenchGpus - 1));
  AwaitQuiet(ApiServerOf(cluster));

  CrowdWaits waits{.alone = arrivals.OneByOne(kProbes, SmallShare)};
  arrivals.Send(kCrowd, whole(1));
  waits.behind = arrivals.OneByOne(1, SmallShare);
  arrivals.AwaitRefused(kCrowd);
  AwaitQuiet(ApiServerOf(cluster));
  waits.settled = arrivals.OneByOne(kProbes, SmallShare);
  return waits;
}

MakePod SmallShare(const std::string& name) { return MakePod(name).Cpu("100m").Fraction("0.01"); }

}  // namespace allot::test
