#include "operator/backends/reservation/instances.h"

#include <algorithm>

#include "operator/backends/share_values.h"
#include "operator/base/text.h"

namespace allot {
namespace {

std::int64_t MibOfInstance(const Node& node, const std::string& resource, std::string_view profile) {
  const auto labelled = ParseInt(node.traits.labels.Find(resource + ".memory").value_or(""));
  const std::int64_t named = NominalMib(Split(Split(profile, '+').front(), '.').back());
  return std::clamp<std::int64_t>(labelled.value_or(named), 0, kMaxGpuMib);
}

}  // namespace

std::vector<StaticInstance> InstancesOf(const Node& node) {
  std::vector<StaticInstance> instances;
  if (!node.backend->uses_groups) return instances;
  const Device& typical = node.typical;
  const std::string product(node.traits.labels.Find(keys::kGpuProduct).value_or(""));
  if (const std::string_view profile = MigProfileIn(typical.model);
      !profile.empty() && node.allocatable.gpus > 0) {
    const std::int64_t card_mib = NominalMib(typical.model.substr(0, typical.model.rfind("-mig-")));
    instances.push_back(
        {std::string(keys::kWholeGpu), product,
         MigInstance(profile, typical.mib > 0 ? typical.mib + node.headroom_mib : 0, card_mib)});
  }
  for (const auto& [resource, count] : node.allocatable.extended) {
    if (!resource.starts_with(keys::kMigPrefix) || resource.ends_with(".shared")) continue;
    const std::string profile = resource.substr(keys::kMigPrefix.size());
    const std::int64_t card_mib = typical.mib > 0 ? typical.mib : NominalMib(typical.model);
    instances.push_back(
        {resource, product, MigInstance(profile, MibOfInstance(node, resource, profile), card_mib)});
  }
  return instances;
}

std::vector<StaticInstance> SmallestInstances(const Cluster& cluster, const PodView& pod,
                                              const ParsedRequest& parsed) {
  const Share share = parsed.request.asks.front().memory;
  const NodeWishes wishes = ReadNodeWishes(pod.spec);
  // Admission tolerates the first itself, and the others pass. Kueue may add tolerations later.
  const auto bars = [&wishes](const Taint& taint) {
    return taint.key != keys::kWholeGpu && !taint.key.starts_with("node.kubernetes.io/") &&
           !wishes.Tolerates(taint);
  };
  std::vector<StaticInstance> barred;
  std::vector<StaticInstance> holding;
  std::set<std::string> too_small;  // One name may be a half of one model and a quarter of another.
  for (const auto& book : cluster.ledger.nodes()) {
    if (!book || !book->node || !wishes.Selects(book->node->traits) ||
        !AllowsModel(parsed.models, book->node->typical.model))
      continue;
    std::vector<StaticInstance>& found =
        std::ranges::any_of(book->node->traits.taints, bars) ? barred : holding;
    for (StaticInstance& instance : InstancesOf(*book->node)) {
      if (!instance.partition.Holds(share)) {
        too_small.insert(instance.resource);
      } else if (std::ranges::count(found, instance) == 0) {
        found.push_back(std::move(instance));
      }
    }
  }
  if (holding.empty()) holding = std::move(barred);
  // Sizes are compared as the share was asked for, and by whole GiB, in which profiles of one name agree.
  const auto size = [share](const StaticInstance& instance) {
    return share.mib > 0 ? (instance.partition.mib + 1023) / 1024 : instance.partition.millionths;
  };
  std::ranges::sort(holding, {}, [&](const StaticInstance& instance) {
    return std::tuple(size(instance), instance.partition.cores, instance.partition.mib, instance.product);
  });
  if (!holding.empty())
    holding.erase(std::ranges::upper_bound(holding, size(holding.front()), {}, size), holding.end());
  for (StaticInstance& instance : holding) {
    if (instance.resource != keys::kWholeGpu && parsed.models.empty() &&
        !too_small.contains(instance.resource))
      instance.product.clear();
  }
  return holding;
}

Wiring WireInstance(const ParsedRequest& parsed, Wiring wiring) {
  const auto& [resource, product, partition] = *parsed.instance;
  const Ask& ask = parsed.request.asks.front();
  wiring.containers[ask.position].resources[resource] = std::to_string(ask.count);
  if (!product.empty()) wiring.node_selector[keys::kGpuProduct] = product;
  wiring.annotations[keys::kInstance] = resource;
  wiring.annotations[keys::kPortion] = FormatDecimal(partition.millionths, Scale::kMillionths);
  StampShareValues(partition.mib, wiring);
  return wiring;
}

}  // namespace allot
