#include "reconcilers/status/waits.h"

#include <algorithm>
#include <set>

#include "operator/placement/decide.h"
#include "operator/placement/fair_share.h"

namespace allot {
namespace {

bool SomeNodeCouldHold(const Cluster& cluster, const Pod& pod) {
  return std::ranges::any_of(cluster.ReachOf(pod).sizes,
                             [&](const NodeSize& size) { return CouldEverFit(cluster, pod, size); });
}

// kube-scheduler does not ask about a pod for which its own filters leave no node. Allot cannot tell whether
// they do where volumes, claims or other pods come into it.
bool SchedulerWouldAsk(const Cluster& cluster, const Pod& pod) {
  return !pod.has_volume_claims && pod.claims.empty() && !pod.peers &&
         !cluster.ledger.dra().MayAllocateFor(pod) && cluster.ledger.peers().Repelling(pod).empty() &&
         !cluster.ReachOf(pod).sizes.empty();
}

// What the pod, or all that its gang still needs, would cost. Nothing if it could not start anyway.
std::optional<Usage> PriceToStart(const Cluster& cluster, const PodPtr& pod) {
  const auto with_nodes = [&cluster](const PodPtr& member) {
    return member->scheduling ? std::optional(PendingPod{member, cluster.ReachOf(*member).nodes})
                              : std::nullopt;
  };
  const auto request = RequestOf(cluster, *with_nodes(pod), with_nodes);
  if (!request) return std::nullopt;
  Usage price;
  for (const PendingPod& member : std::span(request->members).first(request->needed)) {
    if (!SomeNodeCouldHold(cluster, *member.pod)) return std::nullopt;
    price.Add(MostPrice(cluster, *member.pod));
  }
  return price;
}

bool WaitsWithinQuota(const Cluster& cluster, const PodPtr& pod) {
  const Account* leaf = cluster.queues.LeafOf(pod->scheduling->queue);
  std::optional<Usage> price = leaf != nullptr ? PriceToStart(cluster, pod) : std::nullopt;
  if (!price || price->Of("gpu") == 0 || FirstPassed(CapsOf(cluster, *pod), *price) != nullptr) return false;
  for (const Account* account = leaf; account != nullptr; account = account->parent) {
    for (const std::string& resource : cluster.queues.rationed()) {
      const std::int64_t amount = price->Of(resource);
      if (amount > 0 && RationsFor(*leaf, *account, resource) && !WithinQuota(*account, resource, amount))
        return false;
    }
  }
  return true;
}

}  // namespace

WaitTimes MeasureWaits(const Cluster& cluster, WallTime now, const WasAskedAbout& asked_about) {
  WaitTimes waits;
  for (const auto& [name, queue] : cluster.queues.objects()) waits.by_queue.try_emplace(name);
  std::vector<PodPtr> pods;
  for (const auto& [uid, pod] : cluster.pending()) pods.push_back(pod);
  // The oldest first, so that the costly questions end with the first yes.
  std::ranges::sort(pods, {}, [](const PodPtr& pod) { return pod->meta.created; });
  std::set<std::string_view> judged_gangs;
  for (const PodPtr& pod : pods) {
    const Duration waited = std::max(now - pod->meta.created, Duration());
    WaitTimes::OfQueue& queue = waits.by_queue[pod->scheduling->queue];
    queue.longest = std::max(queue.longest, waited);
    if (Admit(cluster, *pod) == Reason::kQueueMissing) ++queue.without_queue;
    const bool judged = pod->MayBeInGang() && !judged_gangs.insert(pod->group_key).second;
    const Booking* entry = cluster.ledger.Find(pod->meta.uid);
    // A pod that has an entry is already charged to its queue, and so was let in.
    if (entry != nullptr) continue;
    if (waited > queue.within_quota && !judged && WaitsWithinQuota(cluster, pod)) queue.within_quota = waited;
    if (waited > waits.unasked && !asked_about(*pod) && SchedulerWouldAsk(cluster, *pod))
      waits.unasked = waited;
  }
  return waits;
}

}  // namespace allot
