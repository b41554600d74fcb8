#include "reconcilers/scheduling/bind_calls.h"

#include <algorithm>

#include "crds/bind_request_codec.h"
#include "operator/placement/judge.h"

namespace allot {
namespace {

// Within the 120 s that kube-scheduler gives a bind call. A gang's wait mostly ends sooner, when its holds
// lapse.
constexpr Duration kCallPatience = 105s;

}  // namespace

BindCalls::BindCalls(Context& context, Holds& holds, Claims& claims)
    : context_(context), holds_(holds), claims_(claims) {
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
  Result<> outcome = co_await Serve(pod, std::move(node));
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
  const Result<BindRequestPtr> request = co_await WriteRequest(pod);
  if (!request) co_return Fail(request);
  co_return co_await AwaitOutcome(pod, *request, deadline);
}

// A member is known to pass kube-scheduler's own filters, beside the others, only once its bind call has
// come.
Task<Result<>> BindCalls::AwaitGang(PodPtr pod) {
  if (!pod->MayBeInGang()) co_return Result<>();
  const auto complete = [&] {
    const std::optional<Gang> gang = context_.cluster.GangOf(*pod);
    if (!gang || gang->Started()) return true;
    const auto arrived = std::ranges::count_if(gang->members, [this](const PodPtr& member) {
      const Booking* entry = context_.ledger.Find(member->meta.uid);
      return entry != nullptr && (entry->stage == Stage::kRequested ||
                                  (entry->stage == Stage::kHeld && calling_.contains(member->meta.uid)));
    });
    return gang->bound + gang->succeeded + arrived >= gang->min_member;
  };
  const auto withdrawn = [&] { return context_.ledger.Find(pod->meta.uid) == nullptr; };
  // Members are filtered one by one, so a large gang gets more time for as long as they keep arriving.
  const bool repeated = calling_.count(pod->meta.uid) > 1;
  if (const std::optional<Gang> gang = context_.cluster.GangOf(*pod); gang && !repeated) {
    for (const PodPtr& member : gang->members) holds_.Renew(member->meta.uid);
  }
  if (complete()) holds_.gang_changed.Notify();
  co_await holds_.gang_changed.Until([&] { return withdrawn() || complete(); }, kCallPatience);
  if (withdrawn() || !complete())
    co_return Fail("not every member of gang {} could be placed", Quote(pod->group_key));
  holds_.Renew(pod->meta.uid);
  co_return Result<>();
}

Task<Result<BindRequestPtr>> BindCalls::WriteRequest(Meta pod) {
  Cache<BindRequest>& requests = context_.caches.requests;
  ApiResponse reply;
  for (int tries = 0; tries < 5; ++tries) {
    for (const BindRequestPtr& request : context_.requests_by_pod.Find(pod.Key())) {
      if (request->pod_uid.empty() || request->pod_uid == pod.uid) co_return request;
    }
    const Booking* entry = context_.ledger.Find(pod.uid);
    if (entry == nullptr || entry->stage != Stage::kHeld) co_return Fail("the pod's hold has lapsed");

    if (const BindRequestPtr earlier = requests.Find(pod.Key())) {
      // That of a failed try, or of an earlier pod with this name.
      reply = co_await requests.Delete(earlier->meta);
    } else {
      reply = co_await requests.Create(pod.ns, pod.name,
                                       BindRequestJson(*entry, PortionOf(context_.ledger, *entry)));
      if (reply.ok())
        co_return std::make_shared<const BindRequest>(ReadBindRequest(JsonDocument(reply.body).root()));
    }
    if (reply.refused()) break;
  }
  co_return Fail("writing the BindRequest: {}", reply.Message());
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
