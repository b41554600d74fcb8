#include "operator/simulate/report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace allot {
namespace {

nlohmann::ordered_json MeansAsJson(const PolicyRuns& result) {
  const auto mean = [&result](auto figure) { return std::round(result.Mean(figure) * 1000) / 1000; };
  return {{"allocatedPercent", mean(&ReplayOutcome::allocated_percent)},
          {"demandPercent", mean(&ReplayOutcome::demand_percent)},
          {"placedPods", mean(&ReplayOutcome::placed)},
          {"droppedPods", mean(&ReplayOutcome::dropped)},
          {"emptyGpus", mean(&ReplayOutcome::empty_gpus)}};
}

nlohmann::ordered_json PolicyAsJson(const PolicyRuns& result) {
  nlohmann::ordered_json json = {{"policy", result.policy}};
  json.update(MeansAsJson(result));
  std::uint64_t seed = result.first_seed;
  for (const ReplayOutcome& run : result.runs) {
    nlohmann::ordered_json entry = {{"seed", seed++}};
    entry.update(MeansAsJson({.runs = {run}}));
    json["runs"].push_back(std::move(entry));
  }
  return json;
}

}  // namespace

std::string SimulationAsJson(const Scenario& scenario, std::span<const PolicyRuns> results) {
  nlohmann::ordered_json json = {{"nodes", scenario.nodes.size()},
                                 {"gpus", scenario.Capacity() / kMillion},
                                 {"policy", results.front().policy}};
  json.update(MeansAsJson(results.front()));
  for (const PolicyRuns& result : results) json["policies"].push_back(PolicyAsJson(result));
  return json.dump(2) + "\n";
}

std::string SimulationAsText(const Scenario& scenario, std::span<const PolicyRuns> results) {
  const PolicyRuns& first = results.front();
  const std::string seeds = first.runs.size() == 1 ? fmt::format("seed {}", first.first_seed)
                                                   : fmt::format("mean of seeds {} to {}", first.first_seed,
                                                                 first.first_seed + first.runs.size() - 1);
  std::string text =
      fmt::format("Nodes: {}. GPUs: {}. Demand: {:.1f}% of capacity, {}.\n\n", scenario.nodes.size(),
                  scenario.Capacity() / kMillion, first.Mean(&ReplayOutcome::demand_percent), seeds);
  text += "POLICY         ALLOCATED   LOWEST  HIGHEST  EMPTY GPUS   PLACED  DROPPED\n";
  for (const PolicyRuns& result : results) {
    const auto [lowest, highest] =
        std::ranges::minmax_element(result.runs, {}, &ReplayOutcome::allocated_percent);
    text += fmt::format("{:<13} {:>9.2f}% {:>7.2f}% {:>7.2f}% {:>11.0f} {:>8.0f} {:>8.0f}\n", result.policy,
                        result.Mean(&ReplayOutcome::allocated_percent), lowest->allocated_percent,
                        highest->allocated_percent, result.Mean(&ReplayOutcome::empty_gpus),
                        result.Mean(&ReplayOutcome::placed), result.Mean(&ReplayOutcome::dropped));
  }
  return text;
}

}  // namespace allot
