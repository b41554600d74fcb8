#include "reconcilers/status/waits.h"

#include <algorithm>

#include "operator/placement/decide.h"
#include "operator/placement/fair_share.h"

namespace allot {
namespace {

constexpr int kWaitsPerSlice = 1000;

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

WaitSurvey::WaitSurvey(const Cluster& cluster, WallTime now, WasAskedAbout asked_about)
    : cluster_(cluster), now_(now), asked_about_(std::move(asked_about)) {
  for (const auto& [name, queue] : cluster.queues.objects()) waits_.by_queue.try_emplace(name);
  for (const auto& [uid, pod] : cluster.pending()) left_.emplace_back(pod->meta.created, pod);
  std::ranges::sort(left_, std::greater());
}

// The oldest first, so that the costly questions end with the first yes.
bool WaitSurvey::Advance() {
  for (int done = 0; done < kWaitsPerSlice && !left_.empty(); ++done, left_.pop_back()) {
    const auto pending = cluster_.pending().find(left_.back().second->meta.uid);
    if (pending != cluster_.pending().end()) Measure(pending->second);
  }
  return !left_.empty();
}

void WaitSurvey::Measure(const PodPtr& pod) {
  const Duration waited = std::max(now_ - pod->meta.created, Duration());
  WaitTimes::OfQueue& queue = waits_.by_queue[pod->scheduling->queue];
  queue.longest = std::max(queue.longest, waited);
  if (Admit(cluster_, *pod) == Reason::kQueueMissing) ++queue.without_queue;
  const bool judged = pod->MayBeInGang() && !judged_gangs_.insert(pod->group_key).second;
  // A pod that has an entry is already charged to its queue, and so was let in.
  if (cluster_.ledger.Find(pod->meta.uid) != nullptr) return;
  if (waited > queue.within_quota && !judged && WaitsWithinQuota(cluster_, pod)) queue.within_quota = waited;
  if (waited > waits_.unasked && !asked_about_(*pod) && SchedulerWouldAsk(cluster_, *pod))
    waits_.unasked = waited;
}

}  // namespace allot
