#include "operator/explain/queue_list.h"

#include <algorithm>

#include "operator/placement/fair_share.h"

namespace allot::inspect {
namespace {

void AddSubtree(const FairShares& shares, const Account& account, int depth, std::vector<QueueRow>& rows) {
  if (account.own_pods) return;
  const Queue& queue = *account.queue;
  rows.push_back({account.name, queue.parent, depth, queue.weight, account.quota, queue.limit,
                  shares.StatusOf(account)});
  for (const Account* child : account.children) AddSubtree(shares, *child, depth + 1, rows);
}

void AddUndefined(const Cluster& cluster, std::vector<QueueRow>& rows) {
  std::map<std::string, std::pair<Usage, std::int64_t>> named;  // What each holds, and how many pods wait.
  for (const auto& [name, holdings] : cluster.queues.holdings()) {
    if (!holdings.priorities.empty()) named[name].first = holdings.used;
  }
  for (const auto& [uid, pod] : cluster.pending()) ++named[pod->scheduling->queue].second;
  for (const auto& [name, found] : named) {
    if (cluster.queues.Find(name) != nullptr) continue;
    const auto& [used, pending] = found;
    rows.push_back(
        {.name = name,
         .status = {.used = {{"cpu", used.Of("cpu")}, {"gpu", used.Of("gpu")}, {"memory", used.Of("memory")}},
                    .pending = pending,
                    .message = cluster.queues.empty() ? "no Queue exists, so nothing is rationed"
                                                      : "no such Queue, so its new pods wait"}});
  }
}

}  // namespace

std::vector<QueueRow> ListQueues(const Cluster& cluster) {
  const FairShares shares(cluster);
  std::vector<QueueRow> rows;
  for (const Account& account : cluster.queues.accounts()) {
    const bool unused = shares.StatusOf(account).pending == 0 && account.children.empty() &&
                        !cluster.queues.holdings().contains(account.name);
    if (account.parent == nullptr && (cluster.queues.objects().contains(account.name) || !unused))
      AddSubtree(shares, account, 0, rows);
  }
  AddUndefined(cluster, rows);
  return rows;
}

}  // namespace allot::inspect
