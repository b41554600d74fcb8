#include "reconcilers/scheduling/brake.h"

#include "reconcilers/scheduling/crowding.h"

namespace allot {
namespace {

// Below the 3 s that a standby gives a filter call which it has passed on.
constexpr Duration kBinderPatience = 2s;
// Well below kube-scheduler's longest backoff, 10 s, after which a refused pod would go before a new one.
constexpr Duration kRefusalRound = 4s;
constexpr Duration kLongestRefusal = 10ms;

}  // namespace

Brake::Brake(Context& context, const WaitingList& waiting, std::function<bool()> behind)
    : context_(context),
      waiting_(waiting),
      behind_(std::move(behind)),
      arrived_(context.loop),
      subscription_(context.caches.pods.Subscribe(std::bind_front(&Brake::Observe, this))) {}

void Brake::Observe(const PodPtr& before, const PodPtr& after) {
  const std::string& uid = Latest(before, after).meta.uid;
  if (after && after->scheduling && after->bindable() && !after->has_attempt) {
    const Booking* entry = context_.ledger.Find(uid);
    if (entry != nullptr ? entry->stage == Stage::kHeld : !after->refused) {
      expected_.insert(uid);
      return arrived_.Notify();
    }
  }
  expected_.erase(uid);
}

bool Brake::NoteCall(const std::string& uid) {
  expected_.erase(uid);
  const WaitingList::Waiter* waiter = waiting_.Find(uid);
  return waiter != nullptr && waiter->heard;
}

Task<> Brake::AfterPass() {
  const Instant deadline = context_.loop.Now() + kBinderPatience;
  while (behind_() && context_.loop.Now() < deadline) co_await Sleep(context_.loop, 20ms);
}

Task<> Brake::AfterRepeatedRefusal() {
  const auto crowd = std::ssize(waiting_);
  if (crowd >= Crowding::kBacklog && expected_.empty())
    co_await arrived_.Wait(std::min<Duration>(kRefusalRound / crowd, kLongestRefusal));
}

}  // namespace allot
