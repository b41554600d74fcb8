#include "reconcilers/scheduling/waiting_list.h"

#include "operator/placement/request_list.h"

namespace allot {
namespace {

constexpr Duration kUnheardAfter = 3s;

// A waiting pod's group and queue can change.
bool AsksAlike(const Pod& before, const Pod& after) {
  return before.group_key == after.group_key &&
         (!before.scheduling || !after.scheduling || before.scheduling->queue == after.scheduling->queue);
}

}  // namespace

WaitingList::WaitingList(Context& context)
    : context_(context),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        const std::string& uid = Latest(before, after).meta.uid;
        if (!after || !after->bindable() || (before && !AsksAlike(*before, *after))) return Remove(uid);
        if (Waiter* waiter = Find(uid); waiter != nullptr && !waiter->heard) waiter->pending.pod = after;
      })) {}

bool WaitingList::Add(PendingPod pending) {
  // Most pods are offered the same nodes. Sharing them saves memory, and makes comparing them free.
  if (!last_offered_ || last_offered_->revision < context_.ledger.nodes_revision() ||
      last_offered_->members != pending.nodes->members)
    last_offered_ = pending.nodes;
  pending.nodes = last_offered_;
  const Waiter* earlier = Find(pending.pod->meta.uid);
  // An offer lapses for a node whose labels or taints change, so the same nodes may be news too.
  const bool changed =
      earlier == nullptr || earlier->pending.nodes->revision < context_.ledger.nodes_revision() ||
      (earlier->pending.nodes != pending.nodes && earlier->pending.nodes->members != pending.nodes->members);
  Waiter& waiter = Insert(pending);
  waiter.anywhere = waiter.heard = true;
  return changed;
}

void WaitingList::AdoptUnheard() {
  const auto none = std::make_shared<const NodeSet>();
  for (const auto& [uid, pod] : context_.cluster.pending()) {
    if (waiters_.contains(uid) || context_.ledger.Find(uid) != nullptr || pod->has_volume_claims ||
        context_.loop.WallNow() - pod->meta.created < kUnheardAfter)
      continue;
    if (pod->peers || context_.ledger.dra().MayAllocateFor(*pod) ||
        !context_.ledger.peers().Repelling(*pod).empty())
      Insert({pod, none}).heard = false;
  }
}

void WaitingList::MakePlansDue() {
  for (auto& [uid, waiter] : waiters_) waiter.next_plan = {};
}

WaitingList::Waiter& WaitingList::Insert(const PendingPod& pending) {
  const auto [waiter, fresh] = waiters_.try_emplace(pending.pod->meta.uid);
  if (fresh) ++by_group_[pending.pod->group_key];
  waiter->second.pending = pending;
  return waiter->second;
}

void WaitingList::Remove(const std::string& uid) {
  const auto waiter = waiters_.extract(uid);
  if (!waiter) return;
  const auto group = by_group_.find(waiter.mapped().pending.pod->group_key);
  if (--group->second == 0) by_group_.erase(group);
}

WaitingList::Waiter* WaitingList::Find(const std::string& uid) {
  const auto found = waiters_.find(uid);
  return found == waiters_.end() ? nullptr : &found->second;
}

const WaitingList::Waiter* WaitingList::Find(const std::string& uid) const {
  const auto found = waiters_.find(uid);
  return found == waiters_.end() ? nullptr : &found->second;
}

tl::expected<Request, Wait> WaitingList::RequestOf(const PendingPod& pending) const {
  const auto group = by_group_.find(pending.pod->group_key);
  const auto lookup = [this](const PodPtr& member) {
    const Waiter* waiter = Find(member->meta.uid);
    return waiter != nullptr ? std::optional(waiter->pending) : std::nullopt;
  };
  return allot::RequestOf(context_.cluster, pending, lookup, group == by_group_.end() ? 0 : group->second);
}

std::vector<Request> WaitingList::Requests() {
  RequestList requests;
  for (auto& [uid, waiter] : waiters_) {
    if (requests.Covers(*waiter.pending.pod)) continue;
    const Booking* entry = context_.ledger.Find(uid);
    if (entry != nullptr && entry->stage != Stage::kNominated) continue;
    tl::expected<Request, Wait> request = RequestOf(waiter.pending);
    waiter.anywhere = waiter.anywhere || !request;
    requests.Add(*waiter.pending.pod, std::move(request));
  }
  return requests.Take();
}

}  // namespace allot
