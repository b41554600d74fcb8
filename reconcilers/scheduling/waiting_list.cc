#include "reconcilers/scheduling/waiting_list.h"

#include <algorithm>
#include <tuple>

namespace allot {

WaitingList::WaitingList(Context& context)
    : context_(context),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (!after || !after->bindable()) Remove(Latest(before, after).meta.uid);
      })) {}

WaitingList::Waiter& WaitingList::Add(const PendingPod& pending) {
  Waiter& waiter = waiters_[pending.pod->meta.uid];
  waiter.pending = pending;
  waiter.anywhere = true;
  return waiter;
}

std::optional<PendingPod> WaitingList::Find(const std::string& uid) const {
  const auto found = waiters_.find(uid);
  return found == waiters_.end() ? std::nullopt : std::optional(found->second.pending);
}

tl::expected<Request, Wait> WaitingList::RequestOf(const QueueTree& queues, const PendingPod& pending) const {
  return allot::RequestOf(context_.cluster, queues, pending,
                          [this](const PodPtr& member) { return Find(member->meta.uid); });
}

std::vector<Request> WaitingList::Requests() const {
  std::vector<Request> requests;
  if (waiters_.empty()) return requests;
  const QueueTree queues(context_.cluster);
  std::set<std::string_view> judged_gangs;
  for (const auto& [uid, waiter] : waiters_) {
    const std::string& group = waiter.pending.pod->group_key;
    const Booking* entry = context_.ledger.Find(uid);
    if (entry != nullptr && entry->stage != Stage::kNominated) continue;
    if (waiter.pending.pod->MayBeInGang() && judged_gangs.contains(group)) continue;
    tl::expected<Request, Wait> request = RequestOf(queues, waiter.pending);
    const Reason reason = request ? Reason::kFits : request.error().reason;
    if ((request && request->is_gang) || reason == Reason::kGangIncomplete ||
        reason == Reason::kGangSpecMissing)
      judged_gangs.insert(group);
    if (request) requests.push_back(*std::move(request));
  }
  return requests;
}

void WaitingList::Rank(std::span<Request> requests) const {
  QueueTree queues(context_.cluster);
  queues.ShareOut();
  std::map<std::string_view, double> served;
  for (const Request& request : requests) {
    const std::string& queue = request.first().scheduling->queue;
    if (!served.contains(queue)) served[queue] = queues.Satisfaction(queue);
  }
  const auto nominated = [this](const PendingPod& member) {
    return context_.ledger.Find(member.pod->meta.uid) != nullptr;
  };
  std::ranges::sort(requests, {}, [&](const Request& request) {
    const Pod& pod = request.first();
    return std::tuple(std::ranges::none_of(request.members, nominated), !request.partial,
                      served.at(pod.scheduling->queue), -std::int64_t{pod.priority}, pod.meta.created,
                      std::string_view(pod.meta.name), std::string_view(pod.meta.ns));
  });
}

}  // namespace allot
