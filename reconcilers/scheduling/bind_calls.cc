#include "reconcilers/scheduling/bind_calls.h"

#include <algorithm>

namespace allot {
namespace {

// Within the 120 s that kube-scheduler gives a bind call. A gang's wait mostly ends sooner, when its holds
// lapse.
constexpr Duration kCallPatience = 105s;

}  // namespace

BindCalls::BindCalls(Context& context, Holds& holds, RequestWriter& requests, Claims& claims)
    : context_(context), holds_(holds), requests_(requests), claims_(claims) {
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    if (!watchers_.empty()) Notify(Latest(before, after).meta.Key());
  }));
  subscriptions_.push_back(
      context.caches.requests.Subscribe([this](const BindRequestPtr& before, const BindRequestPtr& after) {
        if (!watchers_.empty()) Notify(Latest(before, after).PodKey());
      }));
}

Task<Result<>> BindCalls::Bind(Meta pod, std::string node) {
  const auto call = calling_.insert(pod.uid);
  const PodPtr known = context_.Current(pod);
  const std::string group = known ? known->group_key : "";
  ++arrivals_[group].calls;
  Result<> outcome = co_await Serve(pod, std::move(node));
  if (--arrivals_[group].calls == 0) arrivals_.erase(group);
  calling_.erase(call);
  // An error for a pod that is bound would mark it unscheduled for good.
  if (!outcome) co_await context_.caches.pods.Fetch(pod.ns, pod.name);
  if (outcome || Bound(pod)) co_return Result<>();
  if (const PodPtr failed = context_.Current(pod)) {
    if (!calling_.contains(pod.uid)) holds_.Withdraw(*failed);
    co_await claims_.Abandon(failed);
  }
  co_return outcome;
}

Task<Result<>> BindCalls::Serve(Meta pod, std::string node) {
  const Instant deadline = context_.loop.Now() + kCallPatience;
  const PodPtr current = context_.Current(pod);
  if (!current || !current->bindable()) co_return Fail("the pod is gone, or can no longer be bound");
  if (Result<> held = holds_.MoveTo(current, node); !held) co_return held;
  if (Result<> complete = co_await AwaitGang(current); !complete) co_return complete;
  ++writing_;
  const Result<BindRequestPtr> request = co_await requests_.Write(pod);
  --writing_;
  if (!request) co_return Fail(request);
  co_return co_await AwaitOutcome(pod, *request, deadline);
}

// A member is known to pass kube-scheduler's own filters, beside the others, only once its bind call has
// come.
Task<Result<>> BindCalls::AwaitGang(PodPtr pod) {
  if (!pod->MayBeInGang()) co_return Result<>();
  const auto complete = [&] { return HasArrived(*pod); };
  const auto withdrawn = [&] { return context_.ledger.Find(pod->meta.uid) == nullptr; };
  // Members are filtered one by one, so a large gang gets more time for as long as they keep arriving.
  if (calling_.count(pod->meta.uid) == 1) holds_.RenewGang(pod->group_key);
  if (complete()) holds_.gang_changed.Notify();
  co_await holds_.gang_changed.Until([&] { return withdrawn() || complete(); }, kCallPatience);
  const bool passes = !withdrawn() && complete();
  if (!passes) co_return Fail("not every member of gang {} could be placed", Quote(pod->group_key));
  holds_.Renew(pod->meta.uid);
  co_return Result<>();
}

// Going through the members is left until the counts say that it is worth it, and all that wait share the
// answer.
bool BindCalls::HasArrived(const Pod& member) {
  const std::optional<Gang> gang = context_.cluster.GangOf(member);
  const int lacking = gang ? gang->Lacking(Stage::kRequested) : 0;
  if (lacking == 0) return true;
  const auto arrivals = arrivals_.find(gang->key);
  if (arrivals == arrivals_.end() || std::min(arrivals->second.calls, gang->held) < lacking) return false;
  if (arrivals->second.complete_at == context_.ledger.revision()) return true;
  const auto calling = std::ranges::count_if(*gang->members, [this](const PodPtr& other) {
    return calling_.contains(other->meta.uid) && context_.ledger.IsAt(other->meta.uid, Stage::kHeld);
  });
  if (calling >= lacking) arrivals->second.complete_at = context_.ledger.revision();
  return calling >= lacking;
}

Task<Result<>> BindCalls::AwaitOutcome(Meta pod, BindRequestPtr request, Instant deadline) {
  std::shared_ptr<Signal> changed = watchers_[pod.Key()].lock();
  if (!changed) watchers_[pod.Key()] = changed = std::make_shared<Signal>(context_.loop);
  const auto latest = [&] {
    const BindRequestPtr cached = context_.caches.requests.Find(request->meta.Key());
    return cached && cached->meta.uid == request->meta.uid ? cached : nullptr;
  };
  co_await changed->Until([&] { return Bound(pod) || !latest() || !latest()->open(); },
                          deadline - context_.loop.Now());
  if (changed.use_count() == 1) watchers_.erase(pod.Key());

  if (Bound(pod)) co_return Result<>();
  if (!latest()) co_return Fail("the BindRequest was deleted");
  co_return Fail("{}", latest()->open() ? "the BindRequest is still under way" : latest()->reason);
}

bool BindCalls::Bound(const Meta& pod) const {
  const PodPtr current = context_.Current(pod);
  return (current && current->bound()) || context_.ledger.IsAt(pod.uid, Stage::kBound);
}

void BindCalls::Notify(const std::string& pod_key) {
  const auto watcher = watchers_.find(pod_key);
  if (watcher == watchers_.end()) return;
  if (const auto changed = watcher->second.lock()) changed->Notify();
}

}  // namespace allot
