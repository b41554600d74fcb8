#include "operator/placement/queue_access.h"

#include <algorithm>

namespace allot {
namespace {

bool AllChildrenAreKept(const QueueBook::Account& account) {
  return !account.children.empty() && std::ranges::all_of(account.children, [](const auto* child) {
    return child->own_pods || !child->queue->namespaces.empty() || AllChildrenAreKept(*child);
  });
}

}  // namespace

Reason AccessTo(const QueueBook& queues, std::string_view queue, std::string_view ns, bool under_kueue) {
  if (queues.empty()) return Reason::kFits;
  const QueueBook::Account* named = queues.Find(queue);
  if (named == nullptr || !named->rooted) return Reason::kQueueMissing;
  // A queue that is only implied has no limit, so naming it must not be enough.
  if (!queues.objects().contains(queue) && queue != kDefaultQueue && !(under_kueue && queue == kKueueQueue))
    return Reason::kQueueMissing;
  for (const QueueBook::Account* account = named; account != nullptr; account = account->parent) {
    if (account->queue->closed) return Reason::kQueueClosed;
    const std::vector<std::string>& allowed = account->queue->namespaces;
    if (!allowed.empty() && std::ranges::count(allowed, ns) == 0) return Reason::kQueueForbidden;
  }
  return IsLeftToChildren(*named) ? Reason::kQueueForbidden : Reason::kFits;
}

bool IsLeftToChildren(const QueueBook::Account& account) {
  const auto has_quota = [](const auto* child) { return !child->own_pods && !child->quota.empty(); };
  return account.queue->namespaces.empty() && std::ranges::any_of(account.children, has_quota) &&
         AllChildrenAreKept(account);
}

}  // namespace allot
