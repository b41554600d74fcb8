#pragma once

#include <set>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Frees the allocations that kube-scheduler leaves behind when its bind call fails. Kubernetes does not: it
// takes the pod out of reservedFor and keeps the devices allocated for good.
class Claims {
 public:
  explicit Claims(Context& context);

  // Marks the claims that only this pod has reserved, to be freed once it no longer has.
  Task<Result<>> Abandon(PodPtr pod);

 private:
  enum class Use { kNone, kWanted, kBeingBound, kBound };

  Task<Reconciled> Reconcile(std::string key);
  [[nodiscard]] MetadataPatch MarkAbandoned(MetadataPatch patch, const ResourceClaim& claim) const;
  [[nodiscard]] Use UseOf(const ResourceClaim& claim) const;
  void NoteDriver(const std::string& driver);

  Context& context_;
  Index<Pod> users_;  // By the claim's key.
  std::set<std::string> drivers_seen_;
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
