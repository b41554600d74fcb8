#pragma once

#include <functional>
#include <map>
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

using WasAskedAbout = std::function<bool(const Pod&)>;

[[nodiscard]] WaitTimes MeasureWaits(const Cluster& cluster, WallTime now, const WasAskedAbout& asked_about);

}  // namespace allot
