#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "operator/simulate/replay.h"

namespace allot {

// One policy's runs, one for each seed. There is at least one.
struct PolicyRuns {
  std::string_view policy;
  std::uint64_t first_seed = 0;
  std::vector<ReplayOutcome> runs;

  template <typename Figure>
  [[nodiscard]] double Mean(Figure figure) const {
    double sum = 0;
    for (const ReplayOutcome& run : runs) sum += static_cast<double>(std::invoke(figure, run));
    return sum / static_cast<double>(runs.size());
  }
};

// The top-level figures of the JSON are the means of the first policy.
[[nodiscard]] std::string SimulationAsJson(const Scenario& scenario, std::span<const PolicyRuns> results);
[[nodiscard]] std::string SimulationAsText(const Scenario& scenario, std::span<const PolicyRuns> results);
// An SVG of allocation against demand, with one line for each policy's mean. It starts shortly before the
// first policy falls behind demand, since all are the same until then.
[[nodiscard]] std::string PlotAllocation(std::span<const PolicyRuns> results);

}  // namespace allot
