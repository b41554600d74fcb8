#pragma once

#include <map>
#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Makes kube-scheduler ask about a pod again, by writing an annotation on it.
class Waker {
 public:
  explicit Waker(Context& context);

  void Wake(const Pod& pod) { queue_.Add(pod.meta.Key()); }
  // Wakes the pods that have neither asked nor got room, ever more rarely. A deposed leader may have turned
  // one away after we woke it. More often no node passes kube-scheduler's own filters.
  void WakeUnheard(const std::function<bool(const std::string& uid)>& has_asked);

 private:
  Task<Reconciled> Write(std::string key);

  Context& context_;
  std::map<std::string, std::pair<Instant, Duration>> unheard_;  // When to wake each, and after how long.
  // While pods that have waited nearly that long are heard unwoken, kube-scheduler is working through a
  // queue. Those that it has yet to try, perhaps thousands, only await their turn.
  Instant queueing_until_;
  WorkQueue queue_;
};

}  // namespace allot
