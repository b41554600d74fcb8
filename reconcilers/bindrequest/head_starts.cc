#include "reconcilers/bindrequest/head_starts.h"

#include "operator/placement/judge.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

// A request that comes later has the caps read again.
constexpr Duration kOldestCaps = 1s;

}  // namespace

void HeadStarts::Offer(const Booking& hold, bool needs_flag) {
  starts_.try_emplace(hold.pod->meta.Key(), hold, needs_flag);
}

Task<> HeadStarts::Run(std::string key) {
  Start& start = starts_.at(key);
  const Pod& pod = *start.hold.pod;
  start.began = context_.loop.Now();
  start.ticket = caps_.ReadAhead(pod);
  Version flagged = pod.meta.version;
  if (start.needs_flag)
    flagged = (co_await context_.caches.pods.Patch(FlagPatch(pod, start.hold, context_.loop))).version;
  if (flagged != 0 && co_await context_.elector.Confirm()) start.version = flagged;
}

bool HeadStarts::IsHeld(const std::string& key) const {
  const auto start = starts_.find(key);
  if (start == starts_.end()) return false;
  const Booking* entry = context_.ledger.Find(start->second.hold.pod->meta.uid);
  return entry != nullptr && entry->stage == Stage::kHeld && start->second.IsFor(*entry);
}

CapChecks::Ticket HeadStarts::TicketFor(const BindRequest& request) const {
  const auto found = starts_.find(request.PodKey());
  if (found == starts_.end()) return caps_.Begin();
  const Start& start = found->second;
  const bool recent = start.began && context_.loop.Now() - *start.began < kOldestCaps;
  return recent && start.hold.pod->meta.uid == request.pod_uid ? start.ticket : caps_.Begin();
}

Version HeadStarts::Take(const Booking& booking) {
  const auto start = starts_.extract(booking.pod->meta.Key());
  return start && start.mapped().IsFor(booking) ? start.mapped().version : 0;
}

bool HeadStarts::Start::IsFor(const Booking& booking) const {
  return hold.node == booking.node && DevicesOf(hold) == DevicesOf(booking);
}

}  // namespace allot
