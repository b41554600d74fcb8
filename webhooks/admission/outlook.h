#pragma once

#include <deque>

#include "operator/placement/packing.h"
#include "reconcilers/caches.h"

namespace allot {

// Where there is room for a pod that is being admitted. Any replica must answer, so it keeps books of its
// own. In them, the pods that have just been admitted hold the places that they are likely to get, or a burst
// would all be sent after the same room.
class Outlook {
 public:
  enum class Room { kNow, kLater, kNever };

  Outlook(Loop& loop, Caches& caches, const Settings& settings);
  // On another's books, which it leaves its holds in.
  Outlook(Loop& loop, Cluster& cluster, Policy policy) : loop_(loop), cluster_(cluster), packer_(policy) {}

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }
  // Whatever its queue allows. The pod must be one that Allot schedules.
  [[nodiscard]] Room RoomFor(const PodPtr& pod);
  // A pod like this one is about to be stored.
  void Expect(const PodPtr& pod);

 private:
  struct Guess {
    PodPtr pod;
    Instant until;
    bool stored = false;
  };

  void NoteArrival(const PodPtr& pod);
  void CatchUp();
  [[nodiscard]] std::optional<Booking> PlaceOf(const PodPtr& pod);
  void Hold(const PodPtr& pod, bool stored);

  Loop& loop_;
  std::optional<Cluster> own_;
  Cluster& cluster_;
  Packer packer_;
  std::deque<Guess> guesses_;    // The oldest first.
  std::deque<PodPtr> arrivals_;  // Those that another replica admitted, and that have no guess yet.
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
