#include "operator/simulate/simulation.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <utility>

#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/inspect/source.h"
#include "operator/simulate/report.h"
#include "operator/simulate/workload.h"

namespace allot {
namespace {

constexpr double kHighestLoad = 10;
constexpr int kMostSeeds = 1000;

// A bar on standard error, if that is a terminal. It leaves no trace.
class ProgressBar {
 public:
  ~ProgressBar() {
    if (percent_ >= 0) fmt::print(stderr, "\r{:32}\r", "");
  }

  // From 0 to 1. Cheap when the picture stays the same.
  void Show(double done) {
    const int percent = static_cast<int>(done * 100);
    if (!visible_ || std::exchange(percent_, percent) == percent) return;
    fmt::print(stderr, "\r[{:<25}] {:>3}%", std::string(percent / 4, '#'), percent);
  }

 private:
  const bool visible_ = isatty(STDERR_FILENO) != 0;
  int percent_ = -1;
};

Result<Scenario> LoadTraceScenario(const SimulateOptions& options) {
  const Result<std::vector<TraceNode>> nodes = ReadTraceNodes(options.nodes_csv);
  if (!nodes) return Fail(nodes);
  const Result<std::vector<TracePod>> pods = ReadTracePods(options.pods_csv, options.timed);
  if (!pods) return Fail(pods);
  inspect::SourceOptions source{.overrides = options.overrides};
  if (!options.queues.empty()) source.files = {options.queues};
  Result<inspect::SavedCluster> rules = inspect::ReadFiles(source, inspect::Wanted::kForeignQueues);
  if (!rules) return Fail(rules);
  if (!options.queues.empty() && rules->objects.queues.empty())
    return Fail("{} has none of Allot's Queues; `allot import` translates KAI's and Volcano's", rules->name);
  Scenario scenario = Scenario::OfTrace(*nodes, *pods);
  scenario.queues = std::move(rules->objects.queues);
  scenario.settings = std::move(rules->settings);
  return scenario;
}

Result<Scenario> LoadSavedScenario(const SimulateOptions& options) {
  const auto saved = inspect::ReadFiles({.files = options.files, .overrides = options.overrides},
                                        inspect::Wanted::kEverything);
  if (!saved) return Fail(saved);
  std::vector<NodePtr> nodes;
  std::vector<PodPtr> pods;
  std::ranges::transform(saved->objects.nodes, std::back_inserter(nodes), &inspect::SeenNode::node);
  std::ranges::transform(saved->objects.pods, std::back_inserter(pods), &inspect::SeenPod::pod);
  Scenario scenario = Scenario::OfCluster(std::move(nodes), pods);
  scenario.settings.defrag = saved->settings.defrag;
  return scenario;
}

Result<> CheckSimulateOptions(const SimulateOptions& options) {
  const bool saved = !options.files.empty();
  if (options.nodes_csv.empty() != saved || options.pods_csv.empty() != saved) {
    return Fail("give --nodes and --pods to replay a trace, or -f to replay a saved cluster");
  }
  if (options.load && !(*options.load > 0 && *options.load <= kHighestLoad)) {
    return Fail("--load is {}; give demand over capacity, above 0 and at most {}: 1.3 is 130%", *options.load,
                kHighestLoad);
  }
  if (options.timed && (saved || options.load))
    return Fail(
        "--timed plays a trace as its timestamps have it; to load it more, cut the cluster with --gpus");
  if (!options.timed && (options.gpus || !options.queues.empty()))
    return Fail("--gpus and --queues are for --timed");
  if (options.gpus && *options.gpus < 1) return Fail("--gpus is {}; give 1 or more", *options.gpus);
  if (options.seed < 0) return Fail("--seed is {}; give 0 or more", options.seed);
  if (options.seeds < 1 || options.seeds > kMostSeeds)
    return Fail("--seeds is {}; give 1 to {}", options.seeds, kMostSeeds);
  return {};
}

Result<std::vector<ReplayPolicy>> ChoosePolicies(const std::vector<std::string>& names) {
  std::vector<ReplayPolicy> policies;
  for (const std::string& name : names) {
    const auto* const policy = std::ranges::find(kReplayPolicies, name, &ReplayPolicy::name);
    if (policy == std::end(kReplayPolicies)) {
      return Fail("--policy is {}; give fragmentation, binpack, spread or bestfit", Quote(name));
    }
    policies.push_back(*policy);
  }
  if (policies.empty()) return Fail("--policy names no policy");
  return policies;
}

// `draw` makes one seed's scenario, and `replay` runs it.
template <typename Outcome>
Result<std::string> ReportOnSeeds(const Scenario& scenario, std::span<const ReplayPolicy> policies,
                                  const SimulateOptions& options,
                                  const std::function<Result<Scenario>(std::uint64_t)>& draw,
                                  Outcome (*replay)(const Scenario&, const ReplayPolicy&,
                                                    const std::function<void(double)>&)) {
  const auto first_seed = static_cast<std::uint64_t>(options.seed);
  std::vector<RunsOf<Outcome>> results;
  for (const ReplayPolicy& policy : policies) results.push_back({policy.name, first_seed});
  ProgressBar bar;
  const auto runs = static_cast<double>(options.seeds * std::ssize(policies));
  int finished = 0;
  for (int i = 0; i < options.seeds; ++i) {
    const Result<Scenario> drawn = draw(first_seed + i);
    if (!drawn) return Fail(drawn);
    for (std::size_t k = 0; k < policies.size(); ++k, ++finished)
      results[k].runs.push_back(
          replay(*drawn, policies[k], [&](double done) { bar.Show((finished + done) / runs); }));
  }
  if (!options.svg.empty()) {
    std::ofstream file(options.svg);
    if (!(file << PlotAllocation(results) << std::flush))
      return Fail("cannot write {}: {}", options.svg, std::strerror(errno));
  }
  if (options.output == "text") return SimulationAsText(scenario, results);
  const std::string json = SimulationAsJson(scenario, results);
  return options.output == "yaml" ? JsonToYaml(json) : json;
}

}  // namespace

Result<std::string> RunSimulation(const SimulateOptions& options) {
  if (const Result<> valid = CheckSimulateOptions(options); !valid) return Fail(valid);
  const Result<std::vector<ReplayPolicy>> policies = ChoosePolicies(options.policies);
  if (!policies) return Fail(policies);
  const Result<Scenario> scenario =
      options.files.empty() ? LoadTraceScenario(options) : LoadSavedScenario(options);
  if (!scenario) return Fail(scenario);
  if (options.timed)
    return ReportOnSeeds(*scenario, *policies, options, std::bind_front(DrawCluster, *scenario, options.gpus),
                         ReplayInTime);
  return ReportOnSeeds(*scenario, *policies, options, std::bind_front(DrawWorkload, *scenario, options.load),
                       ReplayWorkload);
}

}  // namespace allot
