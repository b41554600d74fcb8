#include "operator/simulate/scenario.h"

#include <algorithm>

#include "operator/ledger/node_book.h"

namespace allot {
namespace {

constexpr std::int64_t kTracePodSlots = 110;  // The kubelet's default.

NodePtr NodeOfTrace(const TraceNode& row) {
  return std::make_shared<const Node>(Node{
      .meta = {.name = row.name},
      .allocatable = {.cpu_milli = row.cpu_milli, .memory = row.memory_mib * kMebibyte, .gpus = row.gpus},
      .pod_slots = kTracePodSlots,
      .typical = {.model = CanonicalModel(row.model)}});
}

// Each has a controller.
PodPtr PodOfTrace(const TracePod& row, int gang_size) {
  Pod pod{.meta = {.name = row.name},
          .requests = {.cpu_milli = row.cpu_milli, .memory = row.memory_mib * kMebibyte}};
  Scheduling scheduling{.queue = row.stay.queue.empty() ? std::string(kDefaultQueue) : row.stay.queue,
                        .replaceable = true,
                        .yields = !row.stay.batch};
  pod.priority = row.stay.priority;
  if (!row.stay.gang.empty()) {
    pod.group_key = KeyOf("", row.stay.gang);
    pod.minimum = std::make_shared<const GangMinimum>(GangMinimum{.count = gang_size});
  }
  for (const std::string& model : row.models)
    scheduling.models.allowed.push_back("=" + CanonicalModel(model));
  pod.scheduling = std::make_shared<const Scheduling>(std::move(scheduling));
  if (row.gpu_milli == kMillisPerGpu) {
    pod.requests.gpus = row.gpus;
  } else if (row.gpus > 0) {
    const Ask ask{.count = row.gpus, .memory = Share::Fraction(row.gpu_milli * (kMillion / kMillisPerGpu))};
    pod.sharing = std::make_shared<const Sharing>(Sharing{.request = {.asks = {ask}}, .wired = true});
  }
  return std::make_shared<const Pod>(std::move(pod));
}

// A pod from before Allot was installed is placed as if admission had wired it. One whose request could not
// be read has a whole GPU in its stead, and keeps its error.
PodPtr AsIfAdmitted(const PodPtr& pod) {
  if (!pod->sharing || pod->sharing->error.empty()) return pod;
  if (pod->sharing->request.asks.front().memory == Share::Fraction(kMillion)) return pod;
  Sharing sharing = *pod->sharing;
  sharing.error.clear();
  auto admitted = std::make_shared<Pod>(*pod);
  admitted->sharing = std::make_shared<const Sharing>(std::move(sharing));
  return admitted;
}

}  // namespace

Scenario Scenario::OfTrace(std::span<const TraceNode> nodes, std::span<const TracePod> pods) {
  Scenario scenario;
  std::ranges::transform(nodes, std::back_inserter(scenario.nodes), NodeOfTrace);
  std::map<std::string_view, int> gang_sizes;
  for (const TracePod& row : pods) ++gang_sizes[row.stay.gang];
  for (const TracePod& row : pods) {
    scenario.pods.push_back(PodOfTrace(row, gang_sizes.at(row.stay.gang)));
    scenario.stays.push_back(row.stay);
  }
  return scenario;
}

Scenario Scenario::OfCluster(std::vector<NodePtr> nodes, std::span<const PodPtr> pods) {
  Scenario scenario{.nodes = std::move(nodes)};
  for (const PodPtr& pod : pods) {
    if (pod->reservation || pod->finished() || pod->meta.deleting) continue;
    if (pod->sharing || pod->requests.gpus > 0) {
      scenario.pods.push_back(AsIfAdmitted(pod));
    } else if (pod->bound()) {
      scenario.residents.push_back(pod);
    }
  }
  std::ranges::sort(scenario.nodes, {}, [](const NodePtr& node) { return std::tie(node->meta.name); });
  std::ranges::sort(scenario.pods, {},
                    [](const PodPtr& pod) { return std::tie(pod->meta.ns, pod->meta.name); });
  return scenario;
}

std::int64_t Scenario::Capacity() const {
  std::int64_t gpus = 0;
  for (const NodePtr& node : nodes)
    gpus += std::min(node->allocatable.gpus, kMillion) + std::ssize(node->devices);
  return gpus * kMillion;
}

Device Scenario::LargestGpu() const {
  Device largest;
  for (const NodePtr& node : nodes) {
    if (node->typical.mib > largest.mib) largest = node->typical;
    for (const Device& device : node->devices) {
      if (device.mib > largest.mib) largest = device;
    }
  }
  return largest;
}

std::int64_t GpuDemand(const Pod& pod, const Device& device) {
  const std::int64_t whole = std::min(pod.requests.gpus, kMillion) * kMillion;
  if (!pod.sharing) return whole;
  std::int64_t running = 0;
  std::int64_t starting = 0;
  for (const Ask& ask : pod.sharing->request.asks) {
    const std::int64_t charge = ask.count * GpuCharge({device.Size(ask.memory), ask.cores, 1}, device);
    if (ask.kind == ContainerKind::kInit) {
      starting = std::max(starting, charge);
    } else {
      running += charge;
    }
  }
  return whole + std::max(running, starting);
}

}  // namespace allot
