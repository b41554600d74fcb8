#pragma once

#include <map>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Keeps the status of Volcano's PodGroups, as its scheduler would. Its job controller and Kubeflow's make no
// pod until the phase is past Pending.
class VolcanoGroups {
 public:
  explicit VolcanoGroups(Context& context);

 private:
  Task<> ReviewPending();
  [[nodiscard]] GroupStatus StatusOf(const VolcanoGroup& group) const;
  Task<Reconciled> Write(std::string key);

  Context& context_;
  Index<Pod> members_;                           // By their group's key, as is the next.
  std::map<std::string, std::string> verdicts_;  // See Enqueue.
  std::map<std::string, Instant> idle_since_;    // Of admitted groups that hold nothing, by UID.
  bool review_due_ = false;
  Signal newcomer_;
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
  Scope scope_;
};

}  // namespace allot
