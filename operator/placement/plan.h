#pragma once

#include <vector>

#include "operator/placement/gang_search.h"
#include "operator/placement/victims.h"

namespace allot {

// Evict these, and the preemptors run there. No victims means that enough pods are leaving already.
struct Plan {
  std::vector<Booking> places;
  std::vector<Victim> victims;

  // Either all of its victims are moved, or none.
  [[nodiscard]] bool IsOfMoves() const { return !victims.empty() && victims.front().room; }
};

// Takes the pods out of the ledger that are leaving whatever this preemptor does, except those in `keep`.
void ReleaseLeavers(Cluster& cluster, WallTime now, std::span<const Victim> keep = {});

// Whether room there would hang on a reservation that does not end.
[[nodiscard]] bool HasStuckReservation(const Cluster& cluster, const NodeBook& book, WallTime now);

// Whether the preemptors fit in the plan's places, with exactly its victims evicted.
[[nodiscard]] bool Fits(Cluster& cluster, const Plan& plan, Packer& packer);

// The plan, which must fit, without the victims that it does not need, dearest first. A gang that goes whole
// is spared whole or not at all, and never if it is one of `broken`.
[[nodiscard]] Plan SpareUnneeded(Cluster& cluster, Plan plan, Packer& packer,
                                 const std::set<std::string>& broken = {});

// Whether the room that the plan's nominations wait for has come, so that they could be holds.
[[nodiscard]] bool IsRipe(Cluster& cluster, const Plan& plan, Packer& packer);

// Whether the plan, already booked as nominations, still holds: the rules allow the victims that have yet to
// be evicted, each of them is needed, the preemptors fit once they are gone, and fit nowhere without that.
[[nodiscard]] bool StillSound(Cluster& cluster, const Plan& plan, const std::vector<PendingPod>& preemptors,
                              Packer& packer, WallTime now);

}  // namespace allot
