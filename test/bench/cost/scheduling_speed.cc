#include "test/bench/cost/scheduling_speed.h"

#include <algorithm>
#include <condition_variable>
#include <set>

#include "test/bench/cost/client.h"
#include "test/bench/cost/usage.h"
#include "test/bench/cost/workload.h"
#include "test/harness/cluster/checked.h"

namespace allot::test {
namespace {

class BoundPods {
 public:
  explicit BoundPods(const LoopbackServer& api)
      : watcher_(api, std::string(kBenchPodsPath), [this](JsonView pod) {
          const std::scoped_lock lock(mutex_);
          if (!pod["spec"]["nodeName"] || !names_.insert(pod["metadata"]["name"].Str()).second) return;
          latest_ = BenchClock::now();
          changed_.notify_one();
        }) {}

  // When the last of them was seen bound.
  BenchClock::time_point Await(int count) {
    std::unique_lock lock(mutex_);
    if (!changed_.wait_for(lock, 5min, [&] { return std::ssize(names_) >= count; }))
      throw std::runtime_error(fmt::format("{} pods of {} were bound", names_.size(), count));
    return latest_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::string> names_;
  BenchClock::time_point latest_;
  Watcher watcher_;  // Last, because its thread uses the rest.
};

}  // namespace

SchedulingSpeed MeasureScheduling(const LocalCluster& cluster,
                                  const std::function<MakePod(const std::string&)>& make) {
  constexpr int kSingles = 64;
  std::vector<ApiRequest> pods(kBenchPods, {"POST", std::string(kBenchPodsPath)});
  for (int i = 0; i < kBenchPods; ++i) pods[i].body = make(fmt::format("pod-{}", i)).Json();
  BoundPods bound(cluster.api());

  KeepAlive connection(cluster.api());
  std::vector<double> waits(kSingles);
  for (int i = 0; i < kSingles; ++i) {
    const auto sent = BenchClock::now();
    Checked(connection.Call(pods[i]));
    waits[i] = SecondsBetween(sent, bound.Await(i + 1)) * 1e3;
  }
  std::ranges::sort(waits);

  pods.erase(pods.begin(), pods.begin() + kSingles);
  const auto began = BenchClock::now();
  CallMany(cluster.api(), pods);
  const double seconds = SecondsBetween(began, bound.Await(kBenchPods));
  return {waits[kSingles / 2], waits[kSingles * 95 / 100], (kBenchPods - kSingles) / seconds, LoadAverage()};
}

}  // namespace allot::test
