#include "crds/foreign_queue.h"

#include <algorithm>
#include <map>

#include "crds/volcano_codec.h"
#include "operator/base/text.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

constexpr std::string_view kKaiNodePool = "kai.scheduler/node-pool";

// KAI counts GPUs, millicores and megabytes. Negative means unlimited, and unset means zero.
std::optional<std::int64_t> KaiAmount(std::string_view resource, JsonView value, ForeignQueue& read) {
  const std::string text = value ? value.Scalar() : "0";
  if (text.starts_with('-')) return std::nullopt;
  const auto amount = ParseQuantity(text, resource == "cpu" ? Scale::kUnits : Scale::kMillionths);
  if (!amount)
    read.losses.push_back(
        fmt::format("the {} amount {} is not a number, and is left out", resource, Quote(text)));
  return amount;
}

void ReadKaiResource(const std::string& resource, JsonView spec, ForeignQueue& read) {
  const std::optional<std::int64_t> limit = KaiAmount(resource, spec["limit"], read);
  std::optional<std::int64_t> quota = KaiAmount(resource, spec["quota"], read);
  if (limit) read.queue.limit[resource] = *limit;
  if (limit && !spec["limit"]) {
    read.losses.push_back(
        fmt::format("no {0} limit is set, which KAI reads as 0: remove spec.limit.{0} to lift it", resource));
  }
  if (!quota && !limit && resource == "gpu") {
    read.boundless = true;
    read.losses.emplace_back(
        "an unlimited gpu quota has no equivalent: give it a number, or all its GPUs count as borrowed");
  }
  if (quota && limit && *quota > *limit)
    read.losses.push_back(fmt::format("the {} quota is lowered to the limit", resource));
  if (limit) quota = std::min(quota.value_or(*limit), *limit);
  // Naming a quota of CPU or memory makes Allot ration it, which KAI's default of zero does not ask for.
  if (quota && (*quota > 0 || resource == "gpu")) read.queue.quota[resource] = *quota;
}

void ReadKaiWeight(JsonView resources, ForeignQueue& read) {
  const auto weight_of = [resources](std::string_view resource) {
    return std::max<std::int64_t>(
        ParseQuantity(resources[resource]["overQuotaWeight"].Scalar(), Scale::kThousandths).value_or(0), 0);
  };
  const std::int64_t weight = weight_of("gpu");
  read.queue.weight = (weight + 999) / 1000;
  if (weight % 1000 != 0)
    read.losses.push_back(fmt::format("overQuotaWeight is rounded up to {}", read.queue.weight));
  for (const std::string_view other : {"cpu", "memory"}) {
    if (!resources[other]["overQuotaWeight"] || weight_of(other) == weight) continue;
    read.losses.push_back(
        fmt::format("the overQuotaWeight of {} is dropped: a queue has one weight, taken from gpu", other));
  }
}

Amounts ReadVolcanoAmounts(JsonView list, std::string_view field, ForeignQueue& read) {
  Amounts amounts;
  for (const auto& [name, value] : list.Fields()) {
    const bool gpu = name == keys::kWholeGpu;
    const Scale scale = gpu ? Scale::kMillionths : name == "cpu" ? Scale::kThousandths : Scale::kUnits;
    const std::optional<std::int64_t> amount = ParseQuantity(value.Scalar(), scale);
    if (!gpu && name != "cpu" && name != "memory") {
      const bool vgpu_cap = field == "capability" && name.starts_with("volcano.sh/vgpu-");
      read.losses.push_back(fmt::format(
          "{} of {} is dropped: {}", field, name,
          vgpu_cap ? fmt::format("to keep its vGPUs within {}, set spec.limit.gpu (a share counts as "
                                 "its part of one), or cap that resource in a ResourceQuota",
                                 Quote(value.Scalar()))
                   : "queues count gpu (a share as its part of one), cpu and memory"));
    } else if (amount.value_or(-1) < 0) {
      read.losses.push_back(fmt::format("{} of {} is {}, which is no amount, and is left out", field, name,
                                        Quote(value.Scalar())));
    } else {
      amounts[gpu ? "gpu" : std::string(name)] = *amount;
    }
  }
  return amounts;
}

void ReadVolcanoQuota(JsonView spec, ForeignQueue& read) {
  Amounts& quota = read.queue.quota = ReadVolcanoAmounts(spec["deserved"], "deserved", read);
  const Amounts guarantee = ReadVolcanoAmounts(spec["guarantee"]["resource"], "guarantee", read);
  for (const auto& [resource, amount] : guarantee) quota[resource] = std::max(quota[resource], amount);
  if (!guarantee.empty())
    read.losses.emplace_back(
        "guarantee becomes quota, which is lent out while idle and taken back by eviction");
  for (const auto& [resource, limit] : read.queue.limit) {
    if (AmountOf(quota, resource) <= limit) continue;
    quota[resource] = limit;
    read.losses.push_back(fmt::format("the {} quota is lowered to the limit", resource));
  }
}

// Notes each field of the spec that is set to something and has not been read.
void NoteOtherFields(JsonView spec, std::initializer_list<std::string_view> carried,
                     std::initializer_list<std::string_view> defaults, ForeignQueue& read) {
  for (const auto& [name, value] : spec.Fields()) {
    const std::string field = fmt::format("{}: {}", name, value.Dump());
    if (!value || std::ranges::count(carried, name) > 0 || std::ranges::count(defaults, field) > 0) continue;
    read.losses.push_back(fmt::format("{} has no equivalent, and is dropped", field));
  }
}

// With one of these, Helm, Argo CD or Flux would take the new Queue for theirs, and might prune it.
bool MarksOwnership(std::string_view key) {
  return key == "app.kubernetes.io/managed-by" || key == "app.kubernetes.io/instance" ||
         key.find("helm.sh/") != std::string_view::npos || key.starts_with("argocd.argoproj.io/") ||
         key.find("toolkit.fluxcd.io/") != std::string_view::npos;
}

void CarryMetadata(JsonView metadata, ForeignQueue& read) {
  for (const auto& [key, value] : metadata["labels"].Fields()) {
    if (MarksOwnership(key)) {
      read.losses.push_back(
          fmt::format("label {} is dropped: it says who manages the old queue", Quote(key)));
    } else if (key != kKaiNodePool || read.queue.origin != Origin::kKai) {
      read.labels.emplace(key, value.View());
    }
  }
  std::vector<std::string> annotations;
  for (const auto& [key, value] : metadata["annotations"].Fields()) {
    if (!key.starts_with("kubectl.kubernetes.io/")) annotations.push_back(Quote(key));
  }
  if (!annotations.empty()) read.losses.push_back("its annotations are dropped: " + Join(annotations, ", "));
}

std::size_t DepthOf(const ForeignQueue& queue, const std::map<std::string, ForeignQueue>& all) {
  std::size_t depth = 0;
  for (auto at = all.find(queue.queue.parent); at != all.end() && depth < all.size();
       at = all.find(at->second.queue.parent))
    ++depth;
  return depth;
}

bool IsBareRoot(const ForeignQueue& found) {
  return found.queue.origin == Origin::kVolcano && found.meta.name == kVolcanoRoot &&
         found.queue.quota.empty() && found.queue.limit.empty() && found.vgpu_limit.empty();
}

ForeignQueue ReadKaiQueue(JsonView object) {
  const JsonView spec = object["spec"];
  ForeignQueue read{
      .meta = ReadMeta(object),
      .queue = {.meta = ReadMeta(object), .parent = spec["parentQueue"].Str(), .origin = Origin::kKai}};
  for (const char* resource : {"gpu", "cpu", "memory"})
    ReadKaiResource(resource, spec["resources"][resource], read);
  ReadKaiWeight(spec["resources"], read);
  const std::string_view reclaim_after = spec["reclaimMinRuntime"].View();
  read.queue.min_runtime = ParseDuration(reclaim_after).value_or(0s);
  if (!reclaim_after.empty() && !ParseDuration(reclaim_after)) {
    read.losses.push_back(fmt::format(
        "reclaimMinRuntime {} is not a duration in whole numbers, and is dropped", Quote(reclaim_after)));
  }
  NoteOtherFields(spec, {"parentQueue", "resources", "reclaimMinRuntime"}, {"priority: 100"}, read);
  if (const JsonView pool = object["metadata"]["labels"][kKaiNodePool]) {
    read.losses.push_back(
        fmt::format("node pool {} is dropped: queues span the cluster", Quote(pool.View())));
  }
  return read;
}

ForeignQueue ReadVolcanoQueue(JsonView object) {
  const JsonView spec = object["spec"];
  ForeignQueue read{
      .meta = ReadMeta(object),
      .queue = {.meta = ReadMeta(object), .parent = spec["parent"].Str(), .origin = Origin::kVolcano},
      .vgpu_limit = ReadVgpuAmounts(spec["capability"])};
  read.queue.weight = std::max<std::int64_t>(spec["weight"].Int().value_or(1), 0);
  read.queue.reclaimable = !spec["reclaimable"] || spec["reclaimable"].IsTrue();
  read.queue.limit = ReadVolcanoAmounts(spec["capability"], "capability", read);
  ReadVolcanoQuota(spec, read);
  NoteOtherFields(spec, {"parent", "weight", "reclaimable", "capability", "deserved", "guarantee"},
                  {"priority: 0", R"(dequeueStrategy: "traverse")"}, read);
  read.queue.closed = object["status"]["state"].View().starts_with("Clos");
  if (read.queue.closed) read.losses.emplace_back("it is closed, and will be open");
  return read;
}

}  // namespace

ForeignQueue ReadForeignQueue(JsonView object, Origin origin) {
  ForeignQueue read = origin == Origin::kKai ? ReadKaiQueue(object) : ReadVolcanoQueue(object);
  CarryMetadata(object["metadata"], read);
  if (object["status"]) read.queue.foreign_status = object["status"].Dump();
  return read;
}

Queue LiveQueue(const ForeignQueue& read, const Settings& settings) {
  constexpr std::int64_t kAllGpus = kMillion * kMillion;
  Queue queue = read.queue;
  queue.limit.merge(InMib(read.vgpu_limit, settings));
  if (read.boundless) queue.quota["gpu"] = kAllGpus;
  if (queue.origin != Origin::kVolcano) return queue;
  if (queue.meta.name != kVolcanoRoot) {
    if (queue.parent.empty()) queue.parent = kVolcanoRoot;
    return queue;
  }
  // Volcano's scheduler wrote these for itself, and nothing will bring them up to date.
  queue.quota.clear();
  queue.reclaimable = true;
  return queue;
}

std::vector<ForeignQueue> ImportQueues(const std::vector<ForeignQueuePtr>& found) {
  std::map<std::string, ForeignQueue> by_name;
  for (const ForeignQueuePtr& queue : found) {
    if (IsBareRoot(*queue)) continue;
    const auto [kept, added] = by_name.try_emplace(queue->meta.name, *queue);
    if (added) continue;
    if (queue->queue.origin == Origin::kKai) kept->second = *queue;
    kept->second.losses.emplace_back("Volcano has a queue of the same name, which is left out");
  }
  std::vector<ForeignQueue> queues;
  for (auto& [name, imported] : by_name) {
    std::string& parent = imported.queue.parent;
    if (imported.queue.origin == Origin::kVolcano && parent == kVolcanoRoot && !by_name.contains(parent))
      parent.clear();
    if (!parent.empty() && !by_name.contains(parent)) {
      imported.losses.push_back(
          fmt::format("its parent {} was not found: its pods wait until that queue exists", Quote(parent)));
    }
    queues.push_back(imported);
  }
  std::ranges::sort(queues, {}, [&by_name](const ForeignQueue& queue) {
    return std::pair(DepthOf(queue, by_name), std::string_view(queue.meta.name));
  });
  return queues;
}

}  // namespace allot
