#include "operator/placement/backfill.h"

#include <algorithm>

#include "operator/placement/departure.h"
#include "operator/placement/victims.h"

namespace allot {
namespace {

constexpr WallTime kNever = WallTime::max();

WallTime EndOf(const Pod& pod, WallTime started) {
  const Scheduling* terms = pod.scheduling.get();
  return terms != nullptr && terms->deadline > 0s ? started + terms->deadline + terms->grace : kNever;
}

// When a reclaim could have it that cannot now.
WallTime EndOfProtection(const Cluster& cluster, const Pod& pod, WallTime now) {
  if (!pod.scheduling || !pod.scheduling->preemptible ||
      StandingProtection(cluster, pod, now) != Protection::kMinRuntime)
    return kNever;
  return pod.started + cluster.queues.LeafOf(pod.scheduling->queue)->queue->min_runtime;
}

// At any moment, with no budget or minimum runtime to say otherwise.
bool IsAlwaysEvictable(const Cluster& cluster, const Pod& pod) {
  for (const Account* account = cluster.queues.LeafOf(pod.scheduling->queue); account != nullptr;
       account = account->parent) {
    if (!account->queue->reclaimable || account->queue->min_runtime > 0s) return false;
  }
  return pod.scheduling->preemptible && pod.scheduling->grace <= kLongestLoanGrace && !pod.MayBeInGang() &&
         cluster.BudgetsOf(pod).empty();
}

}  // namespace

WallTime LatestStart(Cluster& cluster, const Request& request, std::span<const std::size_t> nodes,
                     Packer& packer, WallTime now) {
  std::multimap<WallTime, std::string> ends;
  for (const std::size_t index : nodes) {
    const NodeBook* book = cluster.ledger.nodes()[index].get();
    for (const Booking* booking : book != nullptr ? book->bookings : std::span<const Booking* const>()) {
      const Pod& pod = *booking->pod;
      const bool leaves =
          cluster.LenderOf(*booking) == request.key || DepartureOf(cluster, pod, now) == Departure::kLeaving;
      // One that has outlived its deadline may go at any moment, or never.
      const WallTime due = std::max(EndOf(pod, pod.bound() ? pod.started : now), now + 1ms);
      const WallTime end = leaves ? now : std::min(due, EndOfProtection(cluster, pod, now));
      if (end != kNever) ends.emplace(end, pod.meta.uid);
    }
  }
  std::vector<WallTime> moments{now};
  for (const auto& [end, uid] : ends) {
    if (end != moments.back()) moments.push_back(end);
  }
  const auto first = std::ranges::partition_point(moments, [&](WallTime moment) {
    const Ledger::Transaction trial(cluster.ledger);
    for (auto gone = ends.begin(); gone != ends.upper_bound(moment); ++gone)
      cluster.ledger.Release(gone->second);
    return PlaceGang(cluster, request.members, request.needed, packer, When::kAfterCleanup).empty();
  });
  return first == moments.end() ? kNever : *first;
}

bool MightBorrow(const Cluster& cluster, const Pod& pod, const Pod& lender) {
  return pod.scheduling->deadline > 0s || TermsFor(cluster, pod, lender, kNever, {}) != LoanTerms::kNone;
}

// A pod is preemptible unless it says otherwise, which is not to say that it would rather start and be
// evicted than wait. So it must have said more than that, or rank below the lender anyway.
LoanTerms TermsFor(const Cluster& cluster, const Pod& pod, const Pod& lender, WallTime start, WallTime now) {
  if (start <= now) return LoanTerms::kNone;
  const WallTime end = EndOf(pod, now);
  const bool brief = end != kNever && end <= start;
  if ((brief || pod.scheduling->yields || pod.priority < lender.priority) && lender.scheduling->may_preempt &&
      IsAlwaysEvictable(cluster, pod))
    return LoanTerms::kOnRecall;
  return brief && start != kNever ? LoanTerms::kInTime : LoanTerms::kNone;
}

}  // namespace allot
