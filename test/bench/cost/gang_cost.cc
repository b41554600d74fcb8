#include "test/bench/cost/gang_cost.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>
#include <map>
#include <mutex>

#include "test/bench/cost/client.h"
#include "test/bench/cost/usage.h"
#include "test/bench/cost/workload.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

constexpr int kMembersPerNode = 8 * kBenchGpus;
constexpr Duration kGangPatience = 8min;
constexpr Duration kSmallPodInterval = 10s;

ApiRequest CreateEighth(MakePod pod) {
  return {"POST", std::string(kBenchPodsPath), pod.Fraction("0.125").Json()};
}

// Counts the gang's bound members, and times the small pods beside it.
class GangProgress {
 public:
  explicit GangProgress(const LoopbackServer& api)
      : api_(api), watcher_(api, std::string(kBenchPodsPath), [this](JsonView pod) {
          if (!pod["spec"]["nodeName"]) return;
          const std::string name = pod["metadata"]["name"].Str();
          const std::scoped_lock lock(mutex_);
          (name.starts_with("small-") ? small_bound_ : members_bound_).try_emplace(name, BenchClock::now());
        }) {}

  void SendSmallPod() {
    const std::string name = fmt::format("small-{}", small_sent_.size());
    small_sent_[name] = BenchClock::now();
    CallMany(api_, {CreateEighth(MakePod(name))});
  }

  int MembersBound() {
    const std::scoped_lock lock(mutex_);
    return static_cast<int>(members_bound_.size());
  }

  std::vector<double> SmallWaits() {
    const std::scoped_lock lock(mutex_);
    std::vector<double> waits;
    waits.reserve(small_sent_.size());
    for (const auto& [name, sent] : small_sent_) {
      waits.push_back(small_bound_.contains(name) ? SecondsBetween(sent, small_bound_[name])
                                                  : std::numeric_limits<double>::infinity());
    }
    std::ranges::sort(waits);
    return waits;
  }

 private:
  const LoopbackServer api_;
  std::map<std::string, BenchClock::time_point> small_sent_;
  std::mutex mutex_;  // For the two below.
  std::map<std::string, BenchClock::time_point> small_bound_;
  std::map<std::string, BenchClock::time_point> members_bound_;
  Watcher watcher_;  // Last, because its thread uses the rest.
};

std::int64_t LeaseTransitions(const LoopbackServer& api) {
  const JsonDocument lease(
      Checked(api.Call({.path = "/apis/coordination.k8s.io/v1/namespaces/allot-system/leases/allot"})));
  return lease["spec"]["leaseTransitions"].Int().value_or(0);
}

int OverfullEvents(const LoopbackServer& api) {
  const JsonDocument list(Checked(api.Call({.path = "/api/v1/events?fieldSelector=reason%3DGPUOverfull"})));
  int count = 0;
  for ([[maybe_unused]] const JsonView event : list["items"].Items()) ++count;
  return count;
}

}  // namespace

GangCost MeasureGang(int size) {
  ClusterOptions options = BenchCluster();
  options.nodes = (size + kMembersPerNode - 1) / kMembersPerNode + 1;
  const auto cluster = Checked(LocalCluster::Up(std::move(options)));
  const LoopbackServer& api = cluster->api();
  const Daemon allot = cluster->Operator();
  std::vector<ApiRequest> members(size);
  for (int i = 0; i < size; ++i)
    members[i] = CreateEighth(MakePod(fmt::format("member-{}", i)).Gang("big", size));
  GangProgress progress(api);
  AwaitQuiet(allot);

  GangCost cost{.before_mib = ResidentMib(allot)};
  const std::int64_t transitions = LeaseTransitions(api);
  const double cpu_seconds = CpuSeconds(allot);
  const auto began = BenchClock::now();
  auto created = std::async(std::launch::async, [&] { CallMany(api, members); });
  for (auto next_small = began + 1s; cost.bound < size && BenchClock::now() - began < kGangPatience;) {
    std::this_thread::sleep_for(200ms);
    cost.peak_sockets = std::max(cost.peak_sockets, OpenSockets(allot));
    cost.bound = progress.MembersBound();
    if (BenchClock::now() < next_small) continue;
    progress.SendSmallPod();
    next_small += kSmallPodInterval;
  }
  cost.seconds = SecondsBetween(began, BenchClock::now());
  cost.cpu_seconds = CpuSeconds(allot) - cpu_seconds;
  cost.peak_mib = PeakMib(allot);
  cost.load = LoadAverage();
  created.get();

  Eventually(
      [&] { return std::ranges::none_of(progress.SmallWaits(), [](double s) { return std::isinf(s); }); },
      30s);
  cost.small_waits = progress.SmallWaits();
  cost.lease_transitions = LeaseTransitions(api) - transitions;
  cost.overfull_events = OverfullEvents(api);
  ClearWork(*cluster);
  std::this_thread::sleep_for(30s);
  cost.after_mib = ResidentMib(allot);
  return cost;
}

}  // namespace allot::test
