#include "operator/explain/queue_slips.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/placement/queue_access.h"
#include "operator/placement/quota.h"

namespace allot::inspect {
namespace {

constexpr std::string_view kModelPrefix = "gpu/";

std::int64_t QuotasOf(std::span<Account* const> siblings, std::string_view resource) {
  std::int64_t sum = 0;
  for (const Account* sibling : siblings)
    sum = std::min(sum + (sibling->own_pods ? 0 : AmountOf(sibling->quota, resource)), kMaxAmount);
  return sum;
}

void CheckChildQuotas(const Account& parent, const std::string& resource, std::vector<QueueSlip>& slips) {
  const std::int64_t promised = QuotasOf(parent.children, resource);
  const auto limit = parent.queue->limit.find(resource);
  const bool by_limit = promised <= AmountOf(parent.quota, resource);
  if (by_limit && (limit == parent.queue->limit.end() || promised <= limit->second)) return;
  const std::string_view field = by_limit ? "limit" : "quota";
  slips.push_back(
      {fmt::format("the children of queue {} have {} quotas of {} in all, above its own {} of {}",
                   Quote(parent.name), resource, FormatAmount(resource, promised), field,
                   FormatAmount(resource, by_limit ? limit->second : AmountOf(parent.quota, resource))),
       fmt::format("lower theirs or raise its {}, or they cannot all be honoured", field)});
}

// While some GPUs' model is not known, they may be of any.
bool IsUnknownModel(std::string_view resource, const Amounts& installed) {
  return resource.starts_with(kModelPrefix) && !installed.contains(resource) &&
         !installed.contains(kModelPrefix);
}

void CheckModels(const Account& account, const Amounts& installed, std::vector<QueueSlip>& slips) {
  Amounts named = account.queue->quota;
  named.insert(account.queue->limit.begin(), account.queue->limit.end());
  std::vector<std::string> models;
  for (const auto& [resource, amount] : installed) {
    if (resource.starts_with(kModelPrefix)) models.push_back(resource);
  }
  for (const auto& [resource, amount] : named) {
    if (!IsUnknownModel(resource, installed)) continue;
    std::ranges::sort(models, {}, [&wanted = resource](const std::string& model) {
      return std::tuple(!model.starts_with(wanted), Distance(model, wanted), model);
    });
    slips.push_back(
        {fmt::format("queue {} names {}, and no node has that model", Quote(account.name), Quote(resource)),
         "the nodes have " + SomeOf(models)});
  }
}

void CheckAllQuotas(const QueueBook& queues, const std::string& resource, const Amounts& installed,
                    std::vector<QueueSlip>& slips) {
  const std::int64_t promised = QuotasOf(queues.roots(), resource);
  const bool uncertain = resource.starts_with(kModelPrefix) && installed.contains(kModelPrefix);
  if (uncertain || !installed.contains(resource) || promised <= AmountOf(installed, resource)) return;
  slips.push_back(
      {fmt::format("the queues have {} quotas of {} in all, and the nodes have {}", resource,
                   FormatAmount(resource, promised), FormatAmount(resource, AmountOf(installed, resource))),
       "lower them or add nodes, or they cannot all be honoured"});
}

void CheckLimits(const Account& account, std::vector<QueueSlip>& slips) {
  for (const auto& [resource, limit] : account.queue->limit) {
    if (account.used.Of(resource) <= limit) continue;
    slips.push_back({fmt::format("queue {} holds {} {}, above its limit of {}", Quote(account.name),
                                 FormatAmount(resource, account.used.Of(resource)), resource,
                                 FormatAmount(resource, limit)),
                     "nothing is evicted for that, so its new pods wait until enough have ended"});
  }
}

// The nearest in spelling first.
std::vector<std::string> QueuesOpenTo(const QueueBook& queues, std::string_view ns, std::string_view like) {
  std::multimap<std::size_t, std::string> open;
  for (const auto& [name, queue] : queues.objects()) {
    if (AccessTo(queues, name, ns) == Reason::kFits) open.emplace(Distance(name, like), name);
  }
  std::vector<std::string> names;
  names.reserve(open.size());
  for (const auto& [distance, name] : open) names.push_back(name);
  return names;
}

}  // namespace

Amounts InstalledOn(const Ledger& ledger) {
  Usage all;
  for (const auto& book : ledger.nodes()) {
    if (!book || !book->node) continue;
    const Node& node = *book->node;
    Resources offered = node.allocatable;
    if (node.backend->uses_claims) offered.gpus = 0;
    all.AddRequests(offered, node.typical);
    for (const Device& device : node.devices) all.AddGpus(device, kMillion);
  }
  return all.Of("gpu") > 0 ? all.ToAmounts() : Amounts();
}

std::vector<QueueSlip> SlipsOf(const QueueBook& queues, std::string_view queue, const Amounts& installed) {
  std::vector<QueueSlip> slips;
  const Account* account = queues.Find(queue);
  if (account == nullptr) return slips;
  Amounts rationed = account->quota;
  rationed.insert(account->queue->limit.begin(), account->queue->limit.end());
  for (const auto& [resource, amount] : rationed) {
    CheckChildQuotas(*account, resource, slips);
    if (AmountOf(account->quota, resource) == 0 || !account->rooted) continue;
    for (const Account* above = account->parent; above != nullptr; above = above->parent)
      CheckChildQuotas(*above, resource, slips);
    CheckAllQuotas(queues, resource, installed, slips);
  }
  if (!installed.empty()) CheckModels(*account, installed, slips);
  CheckLimits(*account, slips);
  return slips;
}

std::vector<QueueSlip> SlipsOfStoring(const Cluster& cluster, const QueuePtr& queue) {
  QueueBook queues;
  for (const auto& [name, known] : cluster.queues.objects()) queues.Observe(known);
  queues.Observe(queue);
  for (const auto& [name, held] : cluster.queues.holdings())
    queues.Charge(name, held.used, /*firm=*/false, +1);
  return SlipsOf(queues, queue->meta.name, InstalledOn(cluster.ledger));
}

std::vector<QueueSlip> SlipsOfDeleting(const Cluster& cluster, const std::string& queue) {
  std::vector<QueueSlip> slips;
  std::int64_t pods = std::ranges::count_if(cluster.pending(), [&](const auto& entry) {
    return entry.second->scheduling->queue == queue && cluster.ledger.Find(entry.first) == nullptr;
  });
  if (const auto held = cluster.queues.holdings().find(queue); held != cluster.queues.holdings().end()) {
    for (const auto& [priority, count] : held->second.priorities) pods += count;
  }
  if (pods > 0) {
    const bool unrationed = queue == kDefaultQueue || cluster.queues.objects().size() == 1;
    slips.push_back({fmt::format("queue {} is in use, by {}", Quote(queue), Counted(pods, "pod")),
                     unrationed ? "they go on with neither a quota nor a limit"
                                : "those that run go on, and others wait until it is created again"});
  }
  std::vector<std::string> children;
  for (const auto& [name, other] : cluster.queues.objects()) {
    if (other->parent == queue && queue != kDefaultQueue) children.push_back(name);
  }
  if (!children.empty()) {
    slips.push_back({fmt::format("queue {} is the parent of {}", Quote(queue), SomeOf(children)),
                     "their new pods wait until they have another, or it is created again"});
  }
  return slips;
}

std::optional<QueueSlip> SlipOfNaming(const QueueBook& queues, std::string_view queue, std::string_view ns) {
  const Reason reason = AccessTo(queues, queue, ns);
  if (reason == Reason::kFits) return std::nullopt;
  const std::vector<std::string> open = QueuesOpenTo(queues, ns, queue);
  const std::string choice = open.empty() ? "ask an administrator for a queue"
                                          : fmt::format("namespace {} may use {}", ns, SomeOf(open));
  if (reason == Reason::kQueueClosed)
    return QueueSlip{fmt::format("queue {}, or a parent of it, is closed", Quote(queue)), choice};
  if (reason == Reason::kQueueForbidden) {
    return QueueSlip{IsLeftToChildren(*queues.Find(queue))
                         ? fmt::format("queue {} takes pods only through its children", Quote(queue))
                         : fmt::format("namespace {} may not use queue {}", ns, Quote(queue)),
                     choice};
  }
  if (queues.objects().contains(queue))
    return QueueSlip{fmt::format("a parent of queue {} does not exist", Quote(queue)), choice};
  const bool near = !open.empty() && Distance(open.front(), Lower(queue)) <= 1 + queue.size() / 4;
  return QueueSlip{fmt::format("queue {} does not exist", Quote(queue)),
                   near ? fmt::format("did you mean {}?", open.front()) : choice};
}

}  // namespace allot::inspect
