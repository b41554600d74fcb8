#pragma once

#include <functional>
#include <string>

#include "test/harness/cluster/local_cluster.h"
#include "test/harness/support/builders.h"

namespace allot::test {

struct SchedulingSpeed {
  // From sending a pod to seeing it bound, one pod at a time.
  double median_ms = 0;
  double p95_ms = 0;
  // For a burst, from sending the first to seeing the last bound.
  double per_second = 0;
  double load = 0;
};

// Creates 64 pods in turn and then 448 at once, each made by `make` from its name. Leaves the pods.
[[nodiscard]] SchedulingSpeed MeasureScheduling(const LocalCluster& cluster,
                                                const std::function<MakePod(const std::string&)>& make);

}  // namespace allot::test
