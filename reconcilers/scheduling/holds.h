#pragma once

#include <map>
#include "reconcilers/scheduling/waker.h"

namespace allot {

// Room that has been promised to kube-scheduler. A hold lapses unless a bind call follows.
class Holds {
 public:
  Holds(Context& context, Waker& waker);

  void Take(Booking booking);
  // Makes sure that the pod's hold is on the node that kube-scheduler has picked.
  [[nodiscard]] Result<> MoveTo(const PodPtr& pod, const std::string& node);
  // Keeps the hold from lapsing for a while.
  void Renew(const std::string& uid);
  // Gives up a hold, and those of its gang if that can no longer start.
  void Withdraw(const Pod& pod);
  void WithdrawLapsed();

  // Waiting pods are told of every change to a gang's holds through this.
  Signal gang_changed;

 private:
  Context& context_;
  Waker& waker_;
  std::map<std::string, Instant> deadlines_;  // By UID.
  Subscription subscription_;
};

}  // namespace allot
