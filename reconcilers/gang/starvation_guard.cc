#include "reconcilers/gang/starvation_guard.h"

#include <algorithm>

namespace allot {
namespace {

constexpr Duration kReviewAfter = 30s;

}  // namespace

bool StarvationGuard::Review() {
  std::vector<Request> gangs = waiting_.Requests();
  const WallTime overdue = context_.loop.WallNow() - context_.settings.gang.starvation_after;
  std::erase_if(gangs, [overdue](const Request& request) {
    return !request.is_gang || request.first().meta.created > overdue;
  });
  const bool still_waits = kept_ && std::ranges::count(gangs, kept_->gang, &Request::key) > 0;
  if (still_waits && context_.loop.Now() - kept_->chosen < kReviewAfter) return false;
  const bool had_nodes = kept_ && !kept_->nodes.members.empty();
  kept_.reset();
  if (gangs.empty()) return had_nodes;

  waiting_.Rank(gangs);
  kept_ = {gangs.front().key, gangs.front().members.front().pod, {}, context_.loop.Now()};
  for (const Request& gang : gangs) {
    NodeSet nodes = NodesToDrainFor(context_.cluster, gang.members, gang.needed, context_.packer);
    if (nodes.members.empty()) continue;  // It can never run, and must not block those that can.
    kept_ = {gang.key, gang.members.front().pod, std::move(nodes), context_.loop.Now()};
    break;
  }
  return had_nodes;
}

PendingPod StarvationGuard::Narrow(PendingPod pending) const {
  if (!kept_ || kept_->nodes.members.empty()) return pending;
  const Pod& pod = *pending.pod;
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  if (pod.group_key == kept_->gang || pod.priority > kept_->member->priority || (gang && gang->Partial()))
    return pending;
  if (pod.scheduling->queue != kept_->member->scheduling->queue) {
    QueueTree queues(context_.cluster);
    queues.ShareOut();
    if (queues.WithinQuota(pod)) return pending;  // A quota is a promise too.
  }
  auto nodes = std::make_shared<NodeSet>(*pending.nodes);
  for (std::size_t i = 0; i < nodes->members.size(); ++i) {
    const NodeBook* book = kept_->nodes.Contains(i) ? context_.ledger.nodes()[i].get() : nullptr;
    if (book != nullptr && kept_->nodes.Contains(*book)) nodes->members[i] = false;
  }
  pending.nodes = std::move(nodes);
  return pending;
}

Request StarvationGuard::Narrow(Request request) const {
  for (PendingPod& member : request.members) member = Narrow(std::move(member));
  return request;
}

}  // namespace allot
