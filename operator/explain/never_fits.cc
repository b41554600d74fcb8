#include "operator/explain/never_fits.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

#include "operator/explain/amount_text.h"

namespace allot::inspect {
namespace {

// The most that the nodes of a pod's kind have.
struct Hardware {
  int nodes = 0;
  Resources most;
  std::vector<const Device*> gpus;
};

bool IsWithinReach(const NodeWishes& wishes, const NodeTraits& node) {
  return wishes.Selects(node) && std::ranges::all_of(node.taints, [&wishes](const Taint& taint) {
           return taint.key.starts_with("node.kubernetes.io/") || wishes.Tolerates(taint);
         });
}

std::span<const Device> GpusOffered(const Node& node) {
  if (!node.backend->uses_groups) return node.devices;
  // A device plugin that is restarting offers none, but the labels stay.
  return {&node.typical, node.allocatable.gpus > 0 || !node.typical.model.empty() ? 1U : 0U};
}

Hardware HardwareFor(const Snapshot& snapshot, const Pod& pod, const NodeWishes& wishes) {
  const bool wants_gpus = pod.sharing || pod.requests.gpus > 0;
  Hardware hardware;
  for (const auto& book : snapshot.cluster.ledger.nodes()) {
    if (!book || !book->node || !IsWithinReach(wishes, book->node->traits)) continue;
    const Node& node = *book->node;
    const std::span<const Device> gpus = wants_gpus ? GpusOffered(node) : std::span<const Device>();
    if ((wants_gpus && gpus.empty()) || (pod.sharing && !pod.Uses(node.backend))) continue;
    ++hardware.nodes;
    hardware.most.RaiseTo(node.allocatable);
    for (const Device& gpu : gpus) hardware.gpus.push_back(&gpu);
  }
  return hardware;
}

const Device& LargestOf(std::span<const Device* const> gpus) {
  return **std::ranges::max_element(gpus, {}, &Device::mib);
}

std::string LargestText(const Device& gpu) {
  return fmt::format("the largest has {} MiB{}", gpu.mib, gpu.model.empty() ? "" : " (" + gpu.model + ")");
}

std::optional<Misfit> LacksTheModel(std::span<const Device* const> gpus) {
  std::set<std::string> models;
  for (const Device* gpu : gpus) models.insert(gpu->model);
  if (models.contains("")) return std::nullopt;
  const std::string offered = SomeOf(std::vector(models.begin(), models.end()));
  const Device& largest = LargestOf(gpus);
  return Misfit{"NoSuchModel",
                fmt::format("It can never fit: no node that it may use has a GPU of a model that it allows. "
                            "They have {}{}.",
                            offered, largest.mib > 0 ? "; " + LargestText(largest) : ""),
                fmt::format("allow one of those models ({}), or add a node with its own", offered)};
}

std::optional<Misfit> OutgrowsEveryGpu(const Pod& pod, std::span<const Device* const> gpus) {
  for (const Ask& ask : pod.sharing->request.asks) {
    const auto too_small = [&ask](const Device* gpu) {
      return gpu->mib > 0 && !gpu->Cuts(ask.memory) && ask.memory.mib > gpu->mib;
    };
    if (!std::ranges::all_of(gpus, too_small)) continue;
    const Device& largest = LargestOf(gpus);
    return Misfit{
        "TooLarge",
        fmt::format("It can never fit: it needs {} MiB on one GPU, and of those that it may use {}.",
                    ask.memory.mib, LargestText(largest)),
        fmt::format("ask for at most {} MiB, or add a node with larger GPUs", largest.mib)};
  }
  return std::nullopt;
}

Misfit OutgrowsEveryNode(const std::string& needed, const std::string& most) {
  return {"TooLarge",
          fmt::format("It can never fit: it needs {}, and no node that it may use has more than {}.", needed,
                      most),
          fmt::format("ask for at most {}, or add a larger node", most)};
}

}  // namespace

std::optional<Misfit> WhyItNeverFits(const Snapshot& snapshot, const Pod& pod, const NodeWishes& wishes) {
  const auto [nodes, most, gpus] = HardwareFor(snapshot, pod, wishes);
  if (nodes == 0) return std::nullopt;
  std::vector<const Device*> allowed = gpus;
  std::erase_if(allowed, [&pod](const Device* gpu) {
    return pod.scheduling && !AllowsModel(pod.scheduling->models, gpu->model);
  });
  if (allowed.empty() && !gpus.empty()) return LacksTheModel(gpus);
  if (auto misfit = pod.sharing ? OutgrowsEveryGpu(pod, allowed) : std::nullopt) return misfit;

  const auto cpu = [](const Resources& of) {
    return "cpu " + FormatDecimal(of.cpu_milli, Scale::kThousandths);
  };
  const auto memory = [](const Resources& of) { return "memory " + FormatBytes(of.memory); };
  if (pod.requests.cpu_milli > most.cpu_milli) return OutgrowsEveryNode(cpu(pod.requests), cpu(most));
  if (pod.requests.memory > most.memory) return OutgrowsEveryNode(memory(pod.requests), memory(most));
  return std::nullopt;
}

}  // namespace allot::inspect
