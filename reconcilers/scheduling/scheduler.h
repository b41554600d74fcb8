#pragma once

#include "reconcilers/scheduling/turns.h"

namespace allot {

// The answer to one filter call: the nodes that pass, or why none does.
using Verdict = tl::expected<std::vector<const NodeBook*>, Wait>;

// Answers kube-scheduler's filter calls. What happens between them is up to Turns.
class Scheduler {
 public:
  Scheduler(Context& context, Rooms& rooms);

  // Takes a hold and passes that one node. A pod with soft preferences passes every node that fits.
  [[nodiscard]] Verdict Filter(const PendingPod& pending);
  [[nodiscard]] Holds& holds() { return holds_; }
  [[nodiscard]] RequestWriter& requests() { return requests_; }
  [[nodiscard]] const WaitingList& waiting() const { return waiting_; }

 private:
  bool IsTooEarlyFor(const PendingPod& pending, const NodeBook& book);
  Verdict Admit(const PendingPod& pending);
  Verdict PassHeld(const PendingPod& pending, const Booking& entry);

  Context& context_;
  Waker waker_{context_};
  WaitingList waiting_{context_};
  Holds holds_{context_, waker_};
  RequestWriter requests_{context_, holds_, waker_};
  Turns turns_;
  Subscription subscription_;
};

}  // namespace allot
