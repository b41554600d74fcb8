#pragma once

#include <condition_variable>
#include <map>
#include <set>

#include "test/bench/cost/client.h"
#include "test/bench/cost/usage.h"
#include "test/harness/cluster/local_cluster.h"
#include "test/harness/support/builders.h"

namespace allot::test {

// Creates pods in "default", and times them from being sent to being seen bound.
class Arrivals {
 public:
  using Make = std::function<MakePod(const std::string& name)>;

  explicit Arrivals(const LocalCluster& cluster);

  // All at once, on 16 connections.
  void Send(int count, const Make& make);
  // The same, and gives the seconds until the last is bound.
  double Burst(int count, const Make& make);
  // Each when the one before is bound. Gives their median wait in milliseconds.
  double OneByOne(int count, const Make& make);
  // Until kube-scheduler has marked that many as unschedulable.
  void AwaitRefused(int count);

 private:
  [[nodiscard]] ApiRequest Next(const Make& make);
  // When the last of so many more was seen bound.
  BenchClock::time_point AwaitBound(int more);
  void Await(const std::set<std::string>& names, int count, std::string_view state);
  void Note(JsonView pod);

  const LocalCluster& cluster_;
  int made_ = 0;
  int awaited_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<std::string> bound_;
  std::set<std::string> refused_;
  BenchClock::time_point latest_;
  Watcher watcher_;  // Last, because its thread uses the rest.
};

[[nodiscard]] double Median(std::vector<double> values);

}  // namespace allot::test
