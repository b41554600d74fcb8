#include "crds/foreign_status.h"

#include "operator/base/json_value.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

using ResourceList = std::map<std::string_view, std::string>;

ResourceList ListOf(const Usage& usage, const Queue& queue, const Settings& settings) {
  ResourceList list;
  const auto add = [&](std::string_view name, std::string_view resource, std::int64_t unit = 1) {
    if (const std::int64_t amount = usage.Of(resource) / unit; amount > 0)
      list[name] = FormatAmount(resource, amount);
  };
  add("cpu", "cpu");
  add("memory", "memory");
  add(keys::kWholeGpu, "gpu");
  if (queue.limit.contains(kGpuCount)) add(keys::kVolcano.count, kGpuCount);
  if (queue.limit.contains(kGpuMib)) add(keys::kVolcano.memory, kGpuMib, settings.volcano.memory_factor);
  if (queue.limit.contains(kGpuCores)) add(keys::kVolcano.cores, kGpuCores);
  return list;
}

// Others write the status back with each quantity in their own spelling.
bool SameQuantity(std::string_view a, std::string_view b) {
  return ParseQuantity(a, Scale::kMillionths) == ParseQuantity(b, Scale::kMillionths) &&
         ParseQuantity(a) == ParseQuantity(b);
}

}  // namespace

std::optional<std::string> ForeignStatusJson(const Queue& queue, const QueueTotals& totals,
                                             const Settings& settings) {
  const JsonDocument current(queue.foreign_status);
  Json status = Json::object();
  const auto report = [&](const char* field, const Usage& usage) {
    const ResourceList list = ListOf(usage, queue, settings);
    for (const auto& [name, amount] : current[field].Fields()) {
      if (!list.contains(name) && !SameQuantity(amount.Scalar(), "0"))
        status[field][std::string(name)] = nullptr;
    }
    for (const auto& [name, amount] : list) {
      if (!SameQuantity(current[field][name].Scalar(), amount)) status[field][std::string(name)] = amount;
    }
  };
  report("allocated", totals.allocated);
  if (queue.origin == Origin::kKai) {
    Usage requested = totals.allocated;
    requested.Add(totals.waiting);
    report("requested", requested);
    report("allocatedNonPreemptible", totals.firm);
    if (current["childQueues"].Strings() != totals.children) status["childQueues"] = totals.children;
  }
  return status.empty() ? std::nullopt : std::optional(Dump({{"status", status}}));
}

}  // namespace allot
