#include "reconcilers/bindrequest/head_starts.h"

#include "operator/placement/judge.h"
#include "reconcilers/fence.h"

namespace allot {

void HeadStarts::Begin(const Booking& hold) {
  if (running_.insert(hold.pod->meta.Key()).second) scope_.Spawn(Run(hold));
}

bool HeadStarts::IsHeld(const std::string& key) const {
  const auto flag = flags_.find(key);
  if (flag == flags_.end()) return false;
  const Booking* entry = context_.ledger.Find(flag->second.hold.pod->meta.uid);
  return entry != nullptr && entry->stage == Stage::kHeld && flag->second.IsFor(*entry);
}

Version HeadStarts::Take(const Booking& booking) {
  const auto flag = flags_.extract(booking.pod->meta.Key());
  return flag && flag.mapped().IsFor(booking) ? flag.mapped().version : 0;
}

bool HeadStarts::Flag::IsFor(const Booking& booking) const {
  return hold.node == booking.node && DevicesOf(hold) == DevicesOf(booking);
}

Task<> HeadStarts::Run(Booking hold) {
  const std::string key = hold.pod->meta.Key();
  const Written reply = co_await context_.caches.pods.Patch(FlagPatch(*hold.pod, hold, context_.loop));
  const bool usable = reply.ok() && co_await context_.elector.Confirm();
  running_.erase(key);
  flags_.insert_or_assign(key, Flag{std::move(hold), usable ? reply.version : 0});
  resume_(key);
}

}  // namespace allot
