#pragma once

#include "reconcilers/scheduling/holds.h"

namespace allot {

// Turns holds into BindRequests.
//
// A bind call stays open until its whole gang can start, which takes a connection for each member. So a large
// gang is bound without any: kube-scheduler has offered each member its nodes, Allot has checked the rules
// between pods, and only claims on volumes or devices would leave kube-scheduler more to do.
class RequestWriter {
 public:
  RequestWriter(Context& context, Holds& holds, Waker& waker);

  // For a pod that has a hold, or else gives the open request that it has.
  Task<Result<BindRequestPtr>> Write(Meta pod);

  [[nodiscard]] bool NeedsNoCall(const Pod& pod) const;
  // For such a pod, once it has a hold.
  void WriteUnasked(const Pod& pod) { queue_.Add(pod.meta.Key()); }

 private:
  Task<Reconciled> Reconcile(std::string key);

  Context& context_;
  Holds& holds_;
  Semaphore gang_turns_;  // So that a gang's thousands of writes do not all get in front of other pods'.
  WorkQueue queue_;
  Subscription subscription_;
};

}  // namespace allot
