#include "reconcilers/queue/queue_statuses.h"

#include "crds/queue_codec.h"
#include "operator/placement/quota.h"

namespace allot {

Task<> QueueStatuses::Run() {
  for (;;) {
    // Sharing out reads every node, so it is done less often in a large cluster.
    co_await Sleep(context_.loop, 1s + 2ms * std::ssize(context_.ledger.nodes()));
    co_await Write();
  }
}

Task<> QueueStatuses::Write() {
  if (context_.cluster.queues.empty()) co_return;
  std::vector<std::pair<Meta, std::string>> patches;
  QueueTree queues(context_.cluster);
  queues.ShareOut();
  for (const auto& [name, queue] : context_.cluster.queues) {
    const QueueStatus status = queues.StatusOf(*queues.Find(name));
    if (status != queue->status) patches.emplace_back(queue->meta, QueueStatusJson(*queue, status));
  }
  for (const auto& [queue, patch] : patches) co_await context_.caches.queues.Patch(queue, patch, "/status");
}

}  // namespace allot
