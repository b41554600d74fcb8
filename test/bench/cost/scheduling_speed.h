#pragma once

#include <string>
#include <vector>

#include "test/bench/cost/arrivals.h"

// From sending a pod to seeing it bound. Each measurement needs an empty cluster, and leaves its pods.
namespace allot::test {

struct BurstSpeed {
  double per_second = 0;
  // Counted until every BindRequest says Succeeded too. The same, if there are none.
  double recorded_per_second = 0;
  // For one pod, of the programs that are named.
  std::vector<double> cpu_ms;
};

// Throws unless `recorded` pods have a BindRequest that has succeeded.
[[nodiscard]] BurstSpeed MeasureBurst(const LocalCluster& cluster, int pods, const Arrivals::Make& make,
                                      bool recorded, const std::vector<Daemon>& programs = {});

// The median wait in milliseconds, after a first pod that is not counted.
[[nodiscard]] double MeasureWait(const LocalCluster& cluster, const Arrivals::Make& make);

// The waits of a small share, in milliseconds, where one GPU is shared and all others are taken.
struct CrowdWaits {
  double alone = 0;
  double behind = 0;   // Of one pod, sent just after kCrowd pods that want a whole GPU.
  double settled = 0;  // Once all those have been marked unschedulable.
};

inline constexpr int kCrowd = 2000;

[[nodiscard]] CrowdWaits MeasureCrowd(const LocalCluster& cluster);
[[nodiscard]] MakePod SmallShare(const std::string& name);

}  // namespace allot::test
