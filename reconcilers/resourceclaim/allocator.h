#pragma once

#include "operator/base/json_value.h"
#include "reconcilers/bindrequest/step.h"
#include "reconcilers/context.h"

namespace allot {

// Writes the DRA allocations that a BindRequest carries, and takes them back if it does not bind the pod.
// Calls for one pod must not overlap.
//
// A claim is flagged before it is reserved. The flag names the pod, so that any leader can tell what is its
// to take back, and it is fresh each time, which voids a release that an old leader has in flight.
class ClaimAllocator {
 public:
  explicit ClaimAllocator(Context& context) : context_(context), writing_(context.loop) {}

  // Allocates and reserves the pod's claims as the request says. Safe to repeat.
  Task<Step> Allocate(BindRequestPtr request, PodPtr pod);
  // Whether the pod may be bound with its claims as they are, whoever allocated them.
  Task<Step> Check(Meta pod, std::string node);
  // Whether a request that is over has left the pod with a claim that it cannot use.
  [[nodiscard]] bool HasLeftovers(const Pod& pod) const;
  // For a pod that is fenced, or is bound and has leftovers. A shared claim stays for its other pods.
  Task<Result<>> Deallocate(PodPtr pod);

 private:
  Task<Step> Reserve(Meta pod, std::string name, std::string allocation);
  Task<Step> CheckReserved(Meta pod, std::string name, std::string node);
  Task<Step> CheckWholeGpus(PodPtr pod, std::string node);
  Task<Step> CheckUnrivalled(Meta pod, std::string name);
  [[nodiscard]] Step CheckRivals(const ResourceClaim& claim) const;
  Task<Step> AllocateExtended(BindRequestPtr request, Meta pod);
  Task<Step> RecordExtended(Meta pod, Json record);
  // Returns the claim as it is afterwards, with no UID if it does not exist.
  Task<Result<Meta>> Release(Meta pod, std::string name);
  Task<Result<>> RemoveExtended(Meta pod);
  [[nodiscard]] std::string PathOf(const Meta& pod, const std::string& name) const;

  Context& context_;
  NamedMutex writing_;  // By claim. Pods that share one would void each other's conditional writes.
};

}  // namespace allot
