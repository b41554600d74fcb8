#pragma once

#include <functional>

#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

// A product's admission and binder. Both are off before a measurement, and after it.
struct Contender {
  Daemon binder;
  std::function<void()> start_admission;
  std::function<void()> before_requests;  // Must leave the binder off, and BindRequests possible to create.
  std::function<void()> start_binder;
  std::function<void()> stop;
};

struct BindCost {
  double per_second = 0;
  double binder_ms = 0;  // CPU for one bind.
  double api_server_ms = 0;
  double start_up_ms = 0;  // The binder's CPU before its first reservation.
  double peak_mib = 0;
  double load = 0;
};

// Creates a pod and a BindRequest for every half GPU, and then starts the binder. Counts from its first
// reservation until the last request has succeeded. Throws unless every pod is then bound. Leaves the pods.
[[nodiscard]] BindCost MeasureBinding(const LocalCluster& cluster, const Contender& contender);

}  // namespace allot::test
