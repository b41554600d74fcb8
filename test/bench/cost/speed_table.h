#pragma once

#include <optional>
#include <vector>

namespace allot::test {

// What only a run beside KAI's programs can tell.
struct KaiSpeed {
  double halves_per_second = 0;           // Through its whole stack.
  std::vector<double> binder_cpu_ratios;  // Its binder's CPU a bind, over Allot's.
};

// Measures Allot beside a plain kube-scheduler `rounds` times, and prints the ratios with their targets.
void PrintSpeedTable(int rounds, const std::optional<KaiSpeed>& kai);
// Binds ten half-GPU pods for each node, on clusters of 100 and 1,000 nodes.
void PrintGrowth();

}  // namespace allot::test
