#pragma once

#include <string>
#include <unordered_set>

#include "reconcilers/context.h"

namespace allot {

// Records how long each pod waited for its binding. It also starts a queue's counts of evictions at zero, as
// soon as that has a pod to evict.
class QueueCounters {
 public:
  explicit QueueCounters(Context& context);

 private:
  void Observe(const Pod* before, const Pod& bound);

  Context& context_;
  std::unordered_set<std::string> declared_;
  Subscription subscription_;
};

}  // namespace allot
