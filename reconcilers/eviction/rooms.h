#pragma once

#include <map>

#include "operator/placement/moves.h"
#include "reconcilers/context.h"

namespace allot {

// Holds the room for each moved pod's replacement, from before the eviction until that pod asks for a place.
class Rooms {
 public:
  explicit Rooms(Context& context) : context_(context), log_(context.settings.defrag.moves_per_hour) {}

  // How many more moves the rate limit allows.
  [[nodiscard]] std::size_t Allowance();

  // These pass over the victims that are not moved. A room that is not free is not held.
  void Hold(std::span<const Victim> victims);
  // It is about to be put to the Eviction API.
  void Open(const Meta& pod);
  // Releases the rooms of those that have not been.
  void Cancel(std::span<const Victim> victims);

  [[nodiscard]] bool Awaits(const Pod& pod) const { return RoomFor(pod) != rooms_.end(); }
  // Takes the pod's room out of the ledger, which must be in a trial, and gives its place there if that will
  // do.
  [[nodiscard]] std::optional<Booking> Vacate(const PendingPod& pending);
  // The pod is getting a place, there or elsewhere.
  void HandOver(const Pod& pod);

  // Gives up on replacements that do not come.
  void Review();

 private:
  struct Room {
    Victim move;
    bool planned = true;
    std::optional<Instant> opened;
    Instant last_seen;  // Its pod, that is.
  };
  using ByUid = std::map<std::string, Room>;  // Of the moved pod.

  [[nodiscard]] ByUid::const_iterator RoomFor(const Pod& pod) const;
  [[nodiscard]] bool IsLeaving(const Room& room) const;
  ByUid::iterator Release(ByUid::const_iterator room);

  Context& context_;
  MoveLog log_;
  ByUid rooms_;
};

}  // namespace allot
