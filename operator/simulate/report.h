#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "operator/simulate/timed_replay.h"

namespace allot {

// One policy's runs, one for each seed. There is at least one.
template <typename Outcome>
struct RunsOf {
  std::string_view policy;
  std::uint64_t first_seed = 0;
  std::vector<Outcome> runs;

  template <typename Figure>
  [[nodiscard]] double Mean(Figure figure) const {
    double sum = 0;
    for (const Outcome& run : runs) sum += static_cast<double>(std::invoke(figure, run));
    return sum / static_cast<double>(runs.size());
  }
  // "seed 1", or "mean of seeds 1 to 10".
  [[nodiscard]] std::string Seeds() const {
    const std::string first = std::to_string(first_seed);
    return runs.size() == 1
               ? "seed " + first
               : "mean of seeds " + first + " to " + std::to_string(first_seed + runs.size() - 1);
  }
};

using PolicyRuns = RunsOf<ReplayOutcome>;
using TimedRuns = RunsOf<TimedOutcome>;

// The top-level figures of the JSON are the means of the first policy.
[[nodiscard]] std::string SimulationAsJson(const Scenario& scenario, std::span<const PolicyRuns> results);
[[nodiscard]] std::string SimulationAsText(const Scenario& scenario, std::span<const PolicyRuns> results);
[[nodiscard]] std::string SimulationAsJson(const Scenario& scenario, std::span<const TimedRuns> results);
[[nodiscard]] std::string SimulationAsText(const Scenario& scenario, std::span<const TimedRuns> results);

// An SVG of allocation against demand, with one line for each policy's mean. It starts shortly before the
// first policy falls behind demand, since all are the same until then.
[[nodiscard]] std::string PlotAllocation(std::span<const PolicyRuns> results);
// And against time.
[[nodiscard]] std::string PlotAllocation(std::span<const TimedRuns> results);

}  // namespace allot
