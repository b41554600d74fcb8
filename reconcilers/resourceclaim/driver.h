#pragma once

#include <map>

#include "operator/backends/dra/share_claim.h"
#include "operator/runtime/async/work_queue.h"
#include "reconcilers/bindrequest/backend_driver.h"
#include "reconcilers/context.h"

namespace allot {

// Makes the ResourceClaim of a share, and removes that of a share that was not bound. Kubernetes removes the
// rest with their pods.
//
// A kube-scheduler may be allocating the same device, by a view in which the share does not exist. It puts a
// finalizer on its claim, passes Allot's webhook, and then stores the allocation if the claim is unchanged.
// So:
//
//   1. create the claim, and write its allocation;
//   2. let the watch reach that write;
//   3. wait until each claim that had that finalizer and no allocation has changed, or change it;
//   4. see that no claim is a rival.
//
// An allocation that is stored after 3 has passed the webhook after 1, and the webhook has seen the share.
// No attempt uses another's claim, so an old leader cannot remove one that is in use.
class DraDriver final : public BackendDriver {
 public:
  DraDriver(Context& context, Wake wake);

  [[nodiscard]] bool Serves(Backend backend) const override { return backend->uses_claims; }
  [[nodiscard]] Step Prepare(const Booking& booking) override;
  Task<Step> Confirm(Booking& booking, Version flagged) override;
  void Describe(const Booking& booking, const BindRequest& request, Annotations& annotations) const override;
  void Release(const Booking& booking) override;

 private:
  struct Job {
    Booking booking;
    std::string attempt;
    ShareClaim claim;
    Step step = Step::Waiting("the share's ResourceClaim");
    Version allocated = 0;  // No earlier than step 1,
    Instant allocated_at;   // and when that was seen.
  };
  using JobPtr = std::shared_ptr<Job>;

  Task<Reconciled> Reconcile(std::string key);
  Task<Step> Advance(std::string key, JobPtr job);
  Task<Step> Allocate(std::string key, JobPtr job);
  Task<Step> OutwaitOthers(JobPtr job);
  [[nodiscard]] Step Check(const ResourceClaimPtr& claim, const Job& job) const;
  Task<Reconciled> Remove(ResourceClaimPtr claim);

  Context& context_;
  const Wake wake_;
  std::map<std::string, JobPtr> jobs_;  // By the claim's key.
  Index<ResourceClaim> being_allocated_;
  WorkQueue queue_;
  Subscription subscription_;
};

}  // namespace allot
