#include "reconcilers/queue/queue_statuses.h"

#include "crds/foreign_status.h"
#include "crds/queue_codec.h"
#include "operator/placement/fair_share.h"

namespace allot {
namespace {

// By Account::index.
std::vector<Usage> WaitingByAccount(const Cluster& cluster) {
  std::vector<Usage> waiting(cluster.queues.accounts().size());
  for (const auto& [uid, pod] : cluster.pending()) {
    if (cluster.ledger.Find(uid) != nullptr) continue;
    const Usage price = LeastPrice(cluster, *pod);
    for (const Account* account = cluster.queues.Find(pod->scheduling->queue); account != nullptr;
         account = account->parent)
      waiting[account->index].Add(price);
  }
  return waiting;
}

std::vector<std::pair<QueuePtr, std::string>> StatusPatches(const Cluster& cluster,
                                                            const Settings& settings) {
  std::vector<std::pair<QueuePtr, std::string>> patches;
  const FairShares shares(cluster);
  const std::vector<Usage> waiting =
      settings.Reads(Origin::kKai) ? WaitingByAccount(cluster) : std::vector<Usage>();
  for (const auto& [name, queue] : cluster.queues.objects()) {
    const Account& account = *cluster.queues.Find(name);
    if (queue->origin == Origin::kAllot) {
      const QueueStatus status = shares.StatusOf(account);
      if (status != queue->status) patches.emplace_back(queue, QueueStatusJson(*queue, status));
      continue;
    }
    QueueTotals totals{account.used, account.firm, waiting.empty() ? Usage() : waiting[account.index]};
    for (const Account* child : account.children) {
      if (!child->own_pods) totals.children.push_back(child->name);
    }
    if (auto patch = ForeignStatusJson(*queue, totals, settings))
      patches.emplace_back(queue, *std::move(patch));
  }
  return patches;
}

}  // namespace

Task<> KeepQueueStatuses(Context& context) {
  for (;;) {
    // Sharing out reads every node, so it is done less often in a large cluster.
    co_await Sleep(context.loop, 1s + 2ms * std::ssize(context.ledger.nodes()));
    if (context.cluster.queues.empty()) continue;
    for (const auto& [queue, patch] : StatusPatches(context.cluster, context.settings))
      co_await context.caches.queue_sources.at(queue->origin)->Patch(queue->meta, patch, "/status");
  }
}

}  // namespace allot
