#include "operator/placement/line.h"

#include <algorithm>
#include <tuple>

namespace allot {
namespace {

auto SeniorityOf(const Pod& pod) {
  return std::tuple(-std::int64_t{pod.priority}, pod.meta.created, std::string_view(pod.meta.name),
                    std::string_view(pod.meta.ns));
}

}  // namespace

Line::Line(const Cluster& cluster, std::shared_ptr<const FairShares> shares, std::vector<Request> requests)
    : cluster_(cluster), shares_(std::move(shares)) {
  const auto nominated = [&cluster](const PendingPod& member) {
    return cluster.ledger.Find(member.pod->meta.uid) != nullptr;
  };
  std::map<std::string, Lane> by_queue;
  for (Request& request : requests) {
    const Urgency urgency = std::ranges::any_of(request.members, nominated) ? Urgency::kNominated
                            : request.partial                               ? Urgency::kPartial
                                                                            : Urgency::kOrdinary;
    Lane& lane = by_queue[cluster.queues.empty() ? "" : request.first().scheduling->queue];
    lane.entries.push_back({urgency, std::move(request)});
  }
  for (auto& [queue, lane] : by_queue) {
    std::ranges::sort(lane.entries, std::greater(), [](const Entry& entry) {
      return std::pair(entry.urgency, SeniorityOf(entry.request.first()));
    });
    Join(std::move(lane));
  }
}

std::optional<Request> Line::Next() {
  Join(std::exchange(last_, {}));
  if (lanes_.empty()) return std::nullopt;
  std::ranges::pop_heap(lanes_, IsBehind);
  last_ = std::move(lanes_.back());
  lanes_.pop_back();
  Request next = std::move(last_.entries.back().request);
  last_.entries.pop_back();
  return next;
}

bool Line::IsBehind(const Lane& a, const Lane& b) {
  const auto rank = [](const Lane& lane) {
    const Entry& first = lane.entries.back();
    return std::tuple(first.urgency, lane.served, SeniorityOf(first.request.first()));
  };
  return rank(a) > rank(b);
}

void Line::Join(Lane lane) {
  if (lane.entries.empty()) return;
  const Account* leaf = cluster_.queues.LeafOf(lane.entries.back().request.first().scheduling->queue);
  lane.served = leaf != nullptr ? shares_->Satisfaction(*leaf) : 0;
  lanes_.push_back(std::move(lane));
  std::ranges::push_heap(lanes_, IsBehind);
}

}  // namespace allot
