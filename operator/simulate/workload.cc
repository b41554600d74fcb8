#include "operator/simulate/workload.h"

#include <cmath>
#include <random>

namespace allot {
namespace {

constexpr std::size_t kMostArrivals = 1'000'000;

// std::shuffle differs between standard libraries.
template <typename T>
void ShuffleBy(std::mt19937_64& random, std::vector<T>& items) {
  for (std::size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[random() % left]);
}

PodPtr ArrivalOf(Pod pod, std::size_t ordinal) {
  pod.meta.uid = std::to_string(ordinal);
  pod.node.clear();
  return std::make_shared<const Pod>(std::move(pod));
}

// A copy belongs to no group, or it would follow or avoid its original.
PodPtr LoneCopyOf(Pod pod) {
  pod.group_key.clear();
  if (pod.sharing && !pod.sharing->request.pinned_group.empty()) {
    Sharing sharing = *pod.sharing;
    sharing.request.pinned_group.clear();
    pod.sharing = std::make_shared<const Sharing>(std::move(sharing));
  }
  return std::make_shared<const Pod>(std::move(pod));
}

Result<> BringToLoad(Scenario& scenario, double load, std::mt19937_64& random) {
  const Device largest = scenario.LargestGpu();
  const auto target = std::llround(load * static_cast<double>(scenario.Capacity()));
  std::vector<PodPtr>& pods = scenario.pods;
  std::int64_t demand = 0;
  for (const PodPtr& pod : pods) demand += GpuDemand(*pod, largest);
  if (demand == 0) return Fail("no pod asks for a GPU, so no number of them makes a load of {}", load);
  if (demand >= target) {
    for (; demand > target; pods.pop_back()) demand -= GpuDemand(*pods.back(), largest);
    return {};
  }
  for (const std::size_t originals = pods.size(); pods.size() < kMostArrivals;) {
    const Pod& original = *pods[random() % originals];
    demand += GpuDemand(original, largest);
    if (demand > target) return {};
    pods.push_back(LoneCopyOf(original));
  }
  return Fail("a load of {} takes more than {} of these pods; lower it", load, kMostArrivals);
}

}  // namespace

Result<Scenario> DrawWorkload(Scenario scenario, std::optional<double> load, std::uint64_t seed) {
  if (scenario.Capacity() == 0) return Fail("no node has a GPU");
  std::mt19937_64 random(seed);
  ShuffleBy(random, scenario.nodes);
  ShuffleBy(random, scenario.pods);
  if (const Result<> loaded = load ? BringToLoad(scenario, *load, random) : Result<>(); !loaded)
    return Fail(loaded);
  for (std::size_t i = 0; i < scenario.pods.size(); ++i) scenario.pods[i] = ArrivalOf(*scenario.pods[i], i);
  return scenario;
}

Result<Scenario> DrawCluster(Scenario scenario, std::optional<std::int64_t> gpus, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  ShuffleBy(random, scenario.nodes);
  if (gpus) {
    std::vector<NodePtr> drawn;
    for (std::int64_t left = *gpus; const NodePtr& node : scenario.nodes) {
      if (left == 0 || node->allocatable.gpus > left) continue;
      left -= node->allocatable.gpus;
      drawn.push_back(node);
    }
    scenario.nodes = std::move(drawn);
  }
  if (scenario.Capacity() == 0)
    return Fail("no node has a GPU{}", gpus ? ", or none has as few as --gpus" : "");
  return scenario;
}

}  // namespace allot
