#pragma once

#include <set>

#include "operator/runtime/work_queue.h"
#include "reconcilers/bindrequest/step.h"
#include "reconcilers/context.h"

namespace allot {

// Writes the allocations that a BindRequest carries, and frees those that a failed bind leaves behind.
// Kubernetes does not: it takes the pod out of reservedFor and keeps the devices allocated for good.
class Claims {
 public:
  explicit Claims(Context& context);

  // Allocates and reserves the pod's claims as the request says. Safe to repeat.
  Task<Step> Allocate(BindRequestPtr request, PodPtr pod);
  // Undoes that for a pod that is fenced. A shared claim stays as it is for its other pods.
  Task<Result<>> Deallocate(PodPtr pod);
  // Marks the claims that only this pod has reserved, to be freed once it no longer has.
  Task<Result<>> Abandon(PodPtr pod);

 private:
  enum class Use { kNone, kWanted, kBeingBound, kBound };

  Task<Reconciled> Reconcile(std::string key);
  Task<Step> Reserve(Meta pod, std::string claim, std::string allocation);
  Task<Step> AllocateExtended(BindRequestPtr request, Meta pod);
  Task<Result<>> Unreserve(Meta pod, std::string claim);
  Task<Result<>> Write(Meta claim, std::string subresource, std::string patch);
  [[nodiscard]] std::string PathOf(const std::string& ns, const std::string& name) const;
  [[nodiscard]] Use UseOf(const ResourceClaim& claim) const;
  void NoteDriver(const std::string& driver);

  Context& context_;
  Index<Pod> users_;  // By the claim's key.
  std::set<std::string> drivers_seen_;
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
