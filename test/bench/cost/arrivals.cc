#include "test/bench/cost/arrivals.h"

#include <algorithm>

#include "test/bench/cost/workload.h"
#include "test/harness/cluster/checked.h"

namespace allot::test {

Arrivals::Arrivals(const LocalCluster& cluster)
    : cluster_(cluster),
      watcher_(cluster.api(), std::string(kBenchPodsPath), std::bind_front(&Arrivals::Note, this)) {}

void Arrivals::Send(int count, const Make& make) {
  std::vector<ApiRequest> pods(count);
  std::ranges::generate(pods, [&] { return Next(make); });
  CallMany(cluster_.api(), pods);
}

double Arrivals::Burst(int count, const Make& make) {
  const auto began = BenchClock::now();
  Send(count, make);
  return SecondsBetween(began, AwaitBound(count));
}

double Arrivals::OneByOne(int count, const Make& make) {
  KeepAlive connection(cluster_.api());
  Checked(connection.Call({.path = "/version"}));  // The handshake is no part of a pod's wait.
  std::vector<double> waits(count);
  for (double& wait : waits) {
    const ApiRequest pod = Next(make);
    const auto sent = BenchClock::now();
    Checked(connection.Call(pod));
    wait = SecondsBetween(sent, AwaitBound(1)) * 1e3;
  }
  return Median(std::move(waits));
}

void Arrivals::AwaitRefused(int count) { Await(refused_, count, "refused"); }

ApiRequest Arrivals::Next(const Make& make) {
  return {"POST", std::string(kBenchPodsPath), make(fmt::format("pod-{}", made_++)).Json()};
}

BenchClock::time_point Arrivals::AwaitBound(int more) {
  Await(bound_, awaited_ += more, "bound");
  const std::scoped_lock lock(mutex_);
  return latest_;
}

void Arrivals::Await(const std::set<std::string>& names, int count, std::string_view state) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, 10min, [&] { return std::ssize(names) >= count; }))
    throw std::runtime_error(fmt::format("{} pods of {} were {}", names.size(), count, state));
}

void Arrivals::Note(JsonView pod) {
  const std::scoped_lock lock(mutex_);
  const std::string name = pod["metadata"]["name"].Str();
  if (pod["status"]["conditions"].First()["reason"].View() == "Unschedulable") refused_.insert(name);
  if (pod["spec"]["nodeName"] && bound_.insert(name).second) latest_ = BenchClock::now();
  changed_.notify_one();
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

}  // namespace allot::test
