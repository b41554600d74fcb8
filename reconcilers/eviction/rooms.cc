#include "reconcilers/eviction/rooms.h"

#include <algorithm>

#include "operator/placement/departure.h"

namespace allot {
namespace {

// A StatefulSet replaces a pod once it is gone, and a Job after a backoff that starts at 10 s.
constexpr Duration kReplacementPatience = 90s;
constexpr Duration kEvictionPatience = 30s;  // For one whose reply was lost to show.

}  // namespace

std::size_t Rooms::Allowance() {
  return log_.Allowance(context_.loop.WallNow(),
                        std::ranges::count_if(rooms_, [](const auto& room) { return !room.second.opened; }));
}

void Rooms::Hold(std::span<const Victim> victims) {
  for (const Victim& victim : victims) {
    if (!victim.room || rooms_.contains(victim.pod->meta.uid) ||
        VerifyBooking(context_.cluster, *victim.room, context_.packer) != Reason::kFits)
      continue;
    context_.ledger.Hold(*victim.room);
    rooms_[victim.pod->meta.uid] = {.move = victim, .last_seen = context_.loop.Now()};
  }
}

void Rooms::Open(const Meta& pod) {
  const auto room = rooms_.find(pod.uid);
  if (room != rooms_.end() && !std::exchange(room->second.opened, context_.loop.Now()))
    log_.Note(context_.loop.WallNow());
}

void Rooms::Cancel(std::span<const Victim> victims) {
  for (const Victim& victim : victims) {
    const auto room = victim.room ? rooms_.find(victim.pod->meta.uid) : rooms_.end();
    if (room == rooms_.end()) continue;
    room->second.planned = false;
    if (!room->second.opened && !IsLeaving(room->second)) Release(room);
  }
}

std::optional<Booking> Rooms::Vacate(const PendingPod& pending) {
  const auto room = RoomFor(*pending.pod);
  if (room == rooms_.end()) return std::nullopt;
  const Booking& held = *room->second.move.room;
  context_.ledger.Release(held.pod->meta.uid);
  const NodeBook* book = context_.ledger.FindNode(held.node);
  if (book == nullptr || !pending.nodes->StillContains(*book) ||
      Fitter(context_.cluster, pending, context_.packer).Verify(*book, held.grants) != Reason::kFits)
    return std::nullopt;
  return Booking{pending.pod, held.node, Stage::kHeld, held.grants};
}

void Rooms::HandOver(const Pod& pod) {
  const auto room = RoomFor(pod);
  if (room == rooms_.end()) return;
  context_.cluster.replacements.insert(pod.meta.uid);
  Release(room);
}

void Rooms::Review() {
  const Instant now = context_.loop.Now();
  for (auto next = rooms_.begin(); next != rooms_.end();) {
    Room& room = next->second;
    const Booking* entry = context_.ledger.Find(next->first);
    if (entry != nullptr &&
        DepartureOf(context_.cluster, *entry->pod, context_.loop.WallNow()) != Departure::kStuck)
      room.last_seen = now;
    const bool stayed =
        !room.planned && !IsLeaving(room) && now - room.opened.value_or(Instant()) > kEvictionPatience;
    next = stayed || now - room.last_seen > kReplacementPatience ? Release(next) : std::next(next);
  }
}

Rooms::ByUid::const_iterator Rooms::RoomFor(const Pod& pod) const {
  return std::ranges::find_if(rooms_, [&](const auto& entry) {
    const Room& room = entry.second;
    return Replaces(pod, *room.move.pod) && (room.opened || IsLeaving(room));
  });
}

bool Rooms::IsLeaving(const Room& room) const {
  const PodPtr pod = context_.Current(room.move.pod->meta);
  return !pod || !pod->alive();
}

Rooms::ByUid::iterator Rooms::Release(ByUid::const_iterator room) {
  if (!IsLeaving(room->second)) context_.cluster.emptying.erase(room->first);
  context_.ledger.Release(room->second.move.room->pod->meta.uid);
  return rooms_.erase(room);
}

}  // namespace allot
