#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "operator/ledger/cluster.h"

namespace allot {

// How long the unbound pods have waited, told apart by whose concern that is.
struct WaitTimes {
  struct OfQueue {
    Duration longest{};
    // Of the pods and whole gangs that some node could hold, and that no cap or quota stands in the way of.
    Duration within_quota{};
    int without_queue = 0;  // Pods that wait because this queue, or a parent of it, does not exist.
  };

  std::map<std::string, OfQueue> by_queue;  // Every queue, and every name that a waiting pod gives.
  // Of the pods that kube-scheduler should have asked about, and has not.
  Duration unasked{};
};

// Measures those for the pods that wait now, a slice at a time. The cluster may change in between.
class WaitSurvey {
 public:
  using WasAskedAbout = std::function<bool(const Pod&)>;

  WaitSurvey(const Cluster& cluster, WallTime now, WasAskedAbout asked_about);

  // False once all are measured.
  bool Advance();
  [[nodiscard]] const WaitTimes& waits() const { return waits_; }

 private:
  void Measure(const PodPtr& pod);

  const Cluster& cluster_;
  const WallTime now_;
  const WasAskedAbout asked_about_;
  std::vector<std::pair<WallTime, PodPtr>> left_;  // By age, the oldest last.
  std::set<std::string> judged_gangs_;
  WaitTimes waits_;
};

}  // namespace allot
