#include "operator/explain/queue_list.h"

#include "operator/placement/quota.h"

namespace allot::inspect {
namespace {

void AddSubtree(const QueueTree& tree, const QueueTree::Account& account, int depth,
                std::vector<QueueRow>& rows) {
  const Queue& queue = *account.queue;
  rows.push_back(
      {account.name, queue.parent, depth, queue.weight, account.quota, queue.limit, tree.StatusOf(account)});
  for (const QueueTree::Account* child : account.children) AddSubtree(tree, *child, depth + 1, rows);
}

void AddUndefined(const Cluster& cluster, const QueueTree& tree, std::vector<QueueRow>& rows) {
  std::map<std::string, QueueStatus> named;
  for (const auto& book : cluster.ledger.nodes()) {
    for (const Booking* booking : book ? std::span(book->bookings) : std::span<const Booking*>()) {
      const auto& scheduling = booking->pod->scheduling;
      if (scheduling && tree.Find(scheduling->queue) == nullptr)
        AddTo(named[scheduling->queue].used, cluster.ledger.ChargeOf(*booking));
    }
  }
  for (const auto& [uid, pod] : cluster.pending()) {
    if (tree.Find(pod->scheduling->queue) == nullptr) ++named[pod->scheduling->queue].pending;
  }
  for (auto& [name, status] : named) {
    status.used = {{"cpu", AmountOf(status.used, "cpu")},
                   {"gpu", AmountOf(status.used, "gpu")},
                   {"memory", AmountOf(status.used, "memory")}};
    status.message = cluster.queues.empty() ? "no Queue exists, so nothing is rationed"
                                            : "no such Queue, so its new pods wait";
    rows.push_back({.name = name, .status = std::move(status)});
  }
}

}  // namespace

std::vector<QueueRow> ListQueues(const Cluster& cluster) {
  QueueTree tree(cluster);
  tree.ShareOut();
  std::vector<QueueRow> rows;
  for (const auto& [name, account] : tree.accounts()) {
    const bool unused =
        account.pending == 0 && account.children.empty() && !cluster.ledger.usage().contains(name);
    if (account.parent == nullptr && (cluster.queues.contains(name) || !unused))
      AddSubtree(tree, account, 0, rows);
  }
  AddUndefined(cluster, tree, rows);
  return rows;
}

}  // namespace allot::inspect
