#pragma once

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// A drain asks again every few seconds. One that has not for this long has been called off.
inline constexpr Duration kVacateLifetime = 1min;

// Evicts the pods on a GPU whose reservation someone is trying to evict. With those gone the reservation is
// idle, and is deleted like any other. The eviction webhook leaves the mark that starts this.
class Vacator {
 public:
  explicit Vacator(Context& context);

 private:
  Task<Reconciled> Reconcile(std::string key);
  [[nodiscard]] std::vector<PodPtr> UsersOf(const Pod& reservation) const;

  Context& context_;
  WorkQueue queue_;
  Subscription subscription_;
};

}  // namespace allot
