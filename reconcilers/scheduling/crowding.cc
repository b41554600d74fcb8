#include "reconcilers/scheduling/crowding.h"

namespace allot {
namespace {

constexpr Duration kCrowdMemory = 2s;

// A gang's members are turned away until the last has come, and must all be heard for that.
bool AwaitsAHearing(const PodPtr& pod) {
  return pod && pod->scheduling && !pod->MayBeInGang() && !pod->refused &&
         (pod->bindable() || (pod->paced && pod->alive()));
}

}  // namespace

Crowding::Crowding(Loop& loop, Cache<Pod>& pods, std::function<void(bool)> tell)
    : loop_(loop),
      tell_(std::move(tell)),
      scope_(loop),
      subscription_(pods.Subscribe(std::bind_front(&Crowding::Observe, this))) {}

void Crowding::Observe(const PodPtr& before, const PodPtr& after) {
  unheard_ += static_cast<int>(AwaitsAHearing(after)) - static_cast<int>(AwaitsAHearing(before));
  if (AwaitsAHearing(before) && after && after->refused) last_refusal_ = loop_.Now();
  if (IsCrowded() && !std::exchange(crowded_, true)) scope_.Spawn(Last());
}

Task<> Crowding::Last() {
  tell_(true);
  while (IsCrowded()) co_await Sleep(loop_, kCrowdMemory / 4);
  tell_(crowded_ = false);
}

bool Crowding::IsCrowded() const {
  return unheard_ >= kBacklog && last_refusal_ && loop_.Now() - *last_refusal_ < kCrowdMemory;
}

}  // namespace allot
