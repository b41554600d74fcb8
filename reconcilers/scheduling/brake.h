#pragma once

#include <set>

#include "reconcilers/scheduling/waiting_list.h"

namespace allot {

// kube-scheduler filters one pod at a time, so answering late is the one way to slow it down.
class Brake {
 public:
  // `behind` says whether binds are queueing up for the API server.
  Brake(Context& context, const WaitingList& waiting, std::function<bool()> behind);

  // Notes a filter call, before it is judged. True if the pod has been turned away before.
  bool NoteCall(const std::string& uid);
  // Binds run any number at once. Left to run ahead, kube-scheduler would open bind calls until they timed
  // out faster than they ended. In its own queue a pod costs nothing, and keeps its priority.
  Task<> AfterPass();
  // Whenever any bound pod changes, kube-scheduler asks about every refused one again. With a crowd of them
  // in a busy cluster it would never rest. So a round of them is drawn out, unless another pod is waiting to
  // ask.
  Task<> AfterRepeatedRefusal();

 private:
  void Observe(const PodPtr& before, const PodPtr& after);

  Context& context_;
  const WaitingList& waiting_;
  const std::function<bool()> behind_;
  std::set<std::string> expected_;  // The UIDs of pods that are new, or have been woken for a hold.
  Signal arrived_;
  Subscription subscription_;
};

}  // namespace allot
