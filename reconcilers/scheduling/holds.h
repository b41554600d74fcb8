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
  // Keeps the hold from lapsing for a while. kube-scheduler has taken it up.
  void Renew(const std::string& uid);
  // The same for all the holds of a gang, one more of whose members has come.
  void RenewGang(const std::string& key) { gangs_renewed_[key] = context_.loop.Now(); }
  // Gives up a hold, and those of its gang if that can no longer start.
  void Withdraw(const Pod& pod);
  // Withdraws those that have lapsed, and wakes members that may have been asked about in the wrong order.
  void Review();

  // Waiting pods are told of every change to a gang's holds through this.
  Signal gang_changed;

 private:
  struct Term {
    Instant renewed;
    std::optional<Instant> woken;  // Until kube-scheduler takes it up.
  };

  Context& context_;
  Waker& waker_;
  std::map<std::string, Term> terms_;  // By UID.
  std::map<std::string, Instant> gangs_renewed_;
  Subscription subscription_;
};

}  // namespace allot
