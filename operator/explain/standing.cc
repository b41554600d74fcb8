#include "operator/explain/standing.h"

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/explain/pod_names.h"
#include "operator/placement/departure.h"
#include "operator/placement/line.h"
#include "operator/placement/victims.h"

namespace allot::inspect {
namespace {

std::string_view CauseOf(Protection protection) {
  switch (protection) {
    case Protection::kMarked: return "Marked as not preemptible, for as long as they run";
    case Protection::kUnreclaimable: return "In a queue that is not reclaimable, for as long as they run";
    case Protection::kMinRuntime: return "Within their queue's minRuntime";
    case Protection::kBudget: return "Under a disruption budget, until that allows an eviction";
    case Protection::kStuck: return "Still terminating long after their grace period, and so not counted on";
    default: return {};
  }
}

std::string WhenOf(const Cluster& cluster, const Pod& pod, Protection protection) {
  if (protection == Protection::kStuck) return " (due at " + FormatTime(pod.gone_by) + ")";
  if (protection != Protection::kMinRuntime) return {};
  return " (until " +
         FormatTime(pod.started + cluster.queues.Find(pod.scheduling->queue)->queue->min_runtime) + ")";
}

}  // namespace

std::vector<std::string> QuotaNotes(const Cluster& cluster, const FairShares& shares, const Pod& pod) {
  const Account* leaf = cluster.queues.LeafOf(pod.scheduling->queue);
  if (leaf == nullptr) return {};
  const std::int64_t price = LeastPrice(cluster, pod).Of("gpu");
  const auto describe = [&](const Account& account) {
    return fmt::format("{} uses {} GPUs of a quota of {} (fair share {})", account.name,
                       ShareText(account.used.Of("gpu")), ShareText(AmountOf(account.quota, "gpu")),
                       ShareText(shares.Of(account, "gpu")));
  };
  const Account* full = leaf;
  while (full != nullptr && WithinQuota(*full, "gpu", price)) full = full->parent;
  std::vector<std::string> notes{
      fmt::format("Queue {}, so the pod by itself would {}.", describe(*cluster.queues.Find(leaf->name)),
                  full == nullptr && price > 0 ? "be within quota" : "have to borrow")};
  if (full != nullptr && full->name != leaf->name)
    notes.push_back(fmt::format("Above it, queue {}.", describe(*full)));
  return notes;
}

std::vector<std::string> LineNotes(const Snapshot& snapshot, std::shared_ptr<const FairShares> shares,
                                   const Pod& pod) {
  const Cluster& cluster = snapshot.cluster;
  const auto with_nodes = [&cluster](const PodPtr& member) {
    return member->scheduling ? std::optional(PendingPod{member, cluster.ReachOf(*member).nodes})
                              : std::nullopt;
  };
  std::vector<Request> requests;
  std::set<std::string> keys;
  for (const auto& [uid, waiting] : cluster.pending()) {
    if (cluster.ledger.Find(uid) != nullptr || keys.contains(waiting->group_key)) continue;
    auto request = RequestOf(cluster, *with_nodes(waiting), with_nodes);
    if (!request) continue;
    keys.insert(request->key);
    requests.push_back(*std::move(request));
  }
  const std::size_t waiting = requests.size();
  Line line(cluster, std::move(shares), std::move(requests));
  PodNames ahead(snapshot);
  for (std::optional<Request> next = line.Next(); next && waiting > 1; next = line.Next()) {
    if (next->key == pod.meta.uid || next->key == pod.group_key) {
      return {fmt::format("It is number {} of {} in line{}{}.", ahead.size() + 1, waiting,
                          ahead.empty() ? "" : ", behind ", ahead.Text())};
    }
    ahead.Add(next->first(), next->is_gang ? "gang " + next->key : next->first().meta.Key());
  }
  return {};
}

std::vector<std::string> ProtectionNotes(const Snapshot& snapshot, const FairShares& shares,
                                         std::span<const PendingPod> preemptors) {
  const Cluster& cluster = snapshot.cluster;
  const PendingPod& first = preemptors.front();
  VictimRules rules(cluster, shares, preemptors, snapshot.now);
  std::map<Protection, PodNames> protected_pods;
  for (const auto& [name, seen] : snapshot.nodes) {
    const NodeBook& book = *cluster.ledger.FindNode(name);
    if (!first.nodes->Contains(book) || !CouldEverFit(cluster, *first.pod, NodeSize::Of(book))) continue;
    for (const Booking* booking : book.bookings) {
      const Departure departure = DepartureOf(cluster, *booking->pod, snapshot.now);
      const Protection protection =
          departure == Departure::kStuck ? Protection::kStuck : rules.ProtectionOf(*booking);
      if (departure != Departure::kLeaving && !CauseOf(protection).empty())
        protected_pods.try_emplace(protection, snapshot)
            .first->second.Add(*booking->pod,
                               booking->pod->meta.Key() + WhenOf(cluster, *booking->pod, protection));
    }
  }
  std::vector<std::string> notes;
  notes.reserve(protected_pods.size());
  for (const auto& [protection, pods] : protected_pods)
    notes.push_back(fmt::format("{}: {}.", CauseOf(protection), pods.Text()));
  return notes;
}

}  // namespace allot::inspect
