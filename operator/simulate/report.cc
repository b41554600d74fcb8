#include "operator/simulate/report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace allot {
namespace {

using Report = nlohmann::ordered_json;

double Rounded(double figure) { return std::round(figure * 1000) / 1000; }

Report MeansAsJson(const PolicyRuns& result) {
  const auto mean = [&result](auto figure) { return Rounded(result.Mean(figure)); };
  return {{"allocatedPercent", mean(&ReplayOutcome::allocated_percent)},
          {"demandPercent", mean(&ReplayOutcome::demand_percent)},
          {"placedPods", mean(&ReplayOutcome::placed)},
          {"droppedPods", mean(&ReplayOutcome::dropped)},
          {"movedPods", mean(&ReplayOutcome::moved)},
          {"emptyGpus", mean(&ReplayOutcome::empty_gpus)}};
}

double MeanWait(const TimedRuns& result, std::size_t size, double Waits::* figure) {
  return result.Mean([=](const TimedOutcome& run) { return run.waits[size].*figure; });
}

Report MeansAsJson(const TimedRuns& result) {
  const auto mean = [&result](auto figure) { return Rounded(result.Mean(figure)); };
  Report json{{"gpus", mean(&TimedOutcome::gpus)},
              {"allocatedPercent", mean(&TimedOutcome::allocated_percent)},
              {"idleGpuHours", mean(&TimedOutcome::idle_gpu_hours)},
              {"waitingHours", mean(&TimedOutcome::waiting_hours)},
              {"finishedPods", mean(&TimedOutcome::pods)},
              {"unstartedPods", mean(&TimedOutcome::unstarted)},
              {"movedPods", mean(&TimedOutcome::moved)},
              {"evictedPods", mean(&TimedOutcome::evicted)}};
  for (std::size_t size = 0; size < kPodSizeNames.size(); ++size) {
    const auto wait = [&](double Waits::* figure) { return Rounded(MeanWait(result, size, figure)); };
    json["waitSeconds"][std::string(kPodSizeNames[size])] = {{"pods", wait(&Waits::pods)},
                                                             {"mean", wait(&Waits::mean)},
                                                             {"median", wait(&Waits::median)},
                                                             {"p95", wait(&Waits::p95)},
                                                             {"longest", wait(&Waits::longest)}};
  }
  return json;
}

template <typename Runs>
std::string PoliciesAsJson(Report json, std::span<const Runs> results) {
  json["policy"] = results.front().policy;
  json.update(MeansAsJson(results.front()));
  for (const Runs& result : results) {
    Report& policy = json["policies"].emplace_back(Report{{"policy", result.policy}});
    policy.update(MeansAsJson(result));
    for (std::uint64_t seed = result.first_seed; const auto& run : result.runs)
      policy["runs"].emplace_back(Report{{"seed", seed++}}).update(MeansAsJson(Runs{.runs = {run}}));
    if constexpr (std::is_same_v<Runs, TimedRuns>) {
      for (std::size_t i = 0; i < result.runs.front().curve.size(); ++i)
        policy["allocatedOverTime"].push_back(
            Rounded(result.Mean([i](const TimedOutcome& run) { return run.curve[i]; })));
    }
  }
  return json.dump(2) + "\n";
}

std::string TimeText(double seconds) {
  return seconds < 120    ? fmt::format("{:.0f}s", seconds)
         : seconds < 7200 ? fmt::format("{:.0f}m", seconds / 60)
                          : fmt::format("{:.1f}h", seconds / 3600);
}

}  // namespace

std::string SimulationAsJson(const Scenario& scenario, std::span<const PolicyRuns> results) {
  return PoliciesAsJson({{"nodes", scenario.nodes.size()}, {"gpus", scenario.Capacity() / kMillion}},
                        results);
}

std::string SimulationAsJson(const Scenario& scenario, std::span<const TimedRuns> results) {
  return PoliciesAsJson(
      {{"pods", scenario.pods.size()}, {"days", Rounded(results.front().Mean(&TimedOutcome::days))}},
      results);
}

std::string SimulationAsText(const Scenario& scenario, std::span<const TimedRuns> results) {
  const TimedRuns& first = results.front();
  std::string text = fmt::format("GPUs: {:.0f}. Pods: {}, over {:.1f} days, {}.\n\nWhile pods wait:\n",
                                 first.Mean(&TimedOutcome::gpus), scenario.pods.size(),
                                 first.Mean(&TimedOutcome::days), first.Seeds());
  text += "POLICY           HOURS  ALLOCATED  IDLE GPU-HOURS    MOVED  EVICTED  NEVER RAN\n";
  for (const TimedRuns& result : results) {
    text +=
        fmt::format("{:<13} {:>8.1f} {:>9.2f}% {:>15.1f} {:>8.0f} {:>8.0f} {:>10.0f}\n", result.policy,
                    result.Mean(&TimedOutcome::waiting_hours), result.Mean(&TimedOutcome::allocated_percent),
                    result.Mean(&TimedOutcome::idle_gpu_hours), result.Mean(&TimedOutcome::moved),
                    result.Mean(&TimedOutcome::evicted), result.Mean(&TimedOutcome::unstarted));
  }
  text += "\nWaits:\nGPUS     POLICY            PODS     MEAN   MEDIAN      P95  LONGEST\n";
  for (std::size_t size = 0; size < kPodSizeNames.size(); ++size) {
    for (const TimedRuns& result : results) {
      const auto wait = [&](double Waits::* figure) { return TimeText(MeanWait(result, size, figure)); };
      if (const double pods = MeanWait(result, size, &Waits::pods); pods > 0) {
        text += fmt::format("{:<8} {:<13} {:>8.0f} {:>8} {:>8} {:>8} {:>8}\n", kPodSizeNames[size],
                            result.policy, pods, wait(&Waits::mean), wait(&Waits::median), wait(&Waits::p95),
                            wait(&Waits::longest));
      }
    }
  }
  return text;
}

std::string SimulationAsText(const Scenario& scenario, std::span<const PolicyRuns> results) {
  const PolicyRuns& first = results.front();
  std::string text =
      fmt::format("Nodes: {}. GPUs: {}. Demand: {:.1f}% of capacity, {}.\n\n", scenario.nodes.size(),
                  scenario.Capacity() / kMillion, first.Mean(&ReplayOutcome::demand_percent), first.Seeds());
  text += "POLICY         ALLOCATED   LOWEST  HIGHEST  EMPTY GPUS   PLACED  DROPPED    MOVED\n";
  for (const PolicyRuns& result : results) {
    const auto [lowest, highest] =
        std::ranges::minmax_element(result.runs, {}, &ReplayOutcome::allocated_percent);
    text += fmt::format("{:<13} {:>9.2f}% {:>7.2f}% {:>7.2f}% {:>11.0f} {:>8.0f} {:>8.0f} {:>8.0f}\n",
                        result.policy, result.Mean(&ReplayOutcome::allocated_percent),
                        lowest->allocated_percent, highest->allocated_percent,
                        result.Mean(&ReplayOutcome::empty_gpus), result.Mean(&ReplayOutcome::placed),
                        result.Mean(&ReplayOutcome::dropped), result.Mean(&ReplayOutcome::moved));
  }
  return text;
}

}  // namespace allot
