#pragma once

#include <deque>

#include "operator/model/pod.h"
#include "operator/runtime/kube/cache.h"

namespace allot {

// The pods that have lately stopped holding GPUs, whose objects may be gone. Every replica keeps this, so a
// new leader can charge for what happened while nobody led.
class Endings {
 public:
  struct Ending {
    PodPtr pod;
    WallTime at;
    Instant seen;
    std::uint64_t number = 0;  // Rises from one.
  };

  Endings(Loop& loop, Cache<Pod>& pods);

  // In the order that they were seen.
  [[nodiscard]] const std::deque<Ending>& recent() const { return recent_; }

 private:
  Task<> Forget();

  Loop& loop_;
  std::deque<Ending> recent_;
  std::uint64_t count_ = 0;
  Subscription subscription_;
  Scope scope_;
};

// Whether it has, or had, GPUs that someone pays for. A reservation's are paid for by its pods.
[[nodiscard]] inline bool IsMetered(const Pod& pod) {
  return pod.bound() && !pod.reservation && pod.MayUseGpus();
}

}  // namespace allot
