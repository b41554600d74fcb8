#pragma once

#include "reconcilers/caches.h"

namespace allot {

// Notices when pods are queueing up in our kube-scheduler while it turns others away. It takes them in order,
// and each refusal costs it a write, so a pod that fits could wait behind thousands that do not. Admission
// then gates new pods, for the Pacer to let in. Every replica has one.
class Crowding {
 public:
  static constexpr int kBacklog = 24;

  Crowding(Loop& loop, Cache<Pod>& pods, std::function<void(bool crowded)> tell);

 private:
  void Observe(const PodPtr& before, const PodPtr& after);
  Task<> Last();
  [[nodiscard]] bool IsCrowded() const;

  Loop& loop_;
  const std::function<void(bool)> tell_;
  int unheard_ = 0;
  std::optional<Instant> last_refusal_;
  bool crowded_ = false;
  Scope scope_;
  Subscription subscription_;
};

}  // namespace allot
