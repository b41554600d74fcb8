#include "reconcilers/queue/queue_statuses.h"

#include "crds/queue_codec.h"
#include "operator/placement/fair_share.h"

namespace allot {

Task<> KeepQueueStatuses(Context& context) {
  for (;;) {
    // Sharing out reads every node, so it is done less often in a large cluster.
    co_await Sleep(context.loop, 1s + 2ms * std::ssize(context.ledger.nodes()));
    if (context.cluster.queues.empty()) continue;
    std::vector<std::pair<Meta, std::string>> patches;
    const FairShares shares(context.cluster);
    for (const auto& [name, queue] : context.cluster.queues.objects()) {
      const QueueStatus status = shares.StatusOf(*context.cluster.queues.Find(name));
      if (status != queue->status) patches.emplace_back(queue->meta, QueueStatusJson(*queue, status));
    }
    for (const auto& [queue, patch] : patches) co_await context.caches.queues.Patch(queue, patch, "/status");
  }
}

}  // namespace allot
