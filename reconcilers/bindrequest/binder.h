#pragma once

#include <map>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/bindrequest/head_starts.h"
#include "reconcilers/bindrequest/receipts.h"
#include "reconcilers/drivers.h"
#include "reconcilers/gang/gang_barrier.h"
#include "reconcilers/queue/cap_checks.h"
#include "reconcilers/resourceclaim/allocator.h"

namespace allot {

// Brings every BindRequest to Succeeded or Failed, whoever wrote it. Its keys are pods, not requests, so that
// two requests for one pod cannot race. Failed is written last: by then the pod is fenced, and its labels and
// its room are gone.
class Binder {
 public:
  // Books the room of the requests that are open and of the pods that could not be fenced, so that a new
  // leader does not give it away.
  Binder(Context& context, Reservations& reservations, const std::vector<Booking>& unfenced);

  // kube-scheduler has been told this pod's node, so a BindRequest is likely to follow.
  void Expect(const std::string& uid);
  [[nodiscard]] std::size_t backlog() const { return queue_.backlog(); }

 private:
  struct Job {
    std::string request_uid;
    Instant began;
    Instant deadline;
    CapChecks::Ticket ticket = 0;
    std::optional<Booking> booking;  // Once there is room.
    bool prepared = false;           // Its claims and volumes.
    std::string first_in_line;       // While it waits for its turn.
    std::string refusal;             // Once set, only the rollback remains.
    std::string announcement;        // Once it is bound.
  };

  Task<Reconciled> Reconcile(std::string key);
  [[nodiscard]] BindRequestPtr NextRequest(const std::string& key) const;
  void Inherit(Booking unfenced);
  Job& JobFor(const BindRequest& request);
  Task<Step> Advance(BindRequestPtr request, Job& job);
  Step Accept(const BindRequest& request, Job& job);
  [[nodiscard]] BackendDriver& DriverOf(const Booking& booking) const;
  Task<Step> CheckCaps(Job& job);
  Step AwaitGang(Job& job);
  Task<Result<>> RollBack(std::string key);
  void EndJob(const std::string& key);
  Next Succeed(const BindRequestPtr& request, Job& job);
  Task<Reconciled> Conclude(BindRequestPtr request, Result<> outcome);
  [[nodiscard]] std::optional<Booking> BoundPlace(const BindRequest& request) const;

  Context& context_;
  ClaimAllocator claims_;
  std::map<std::string, Job> jobs_;          // By the pod's key.
  std::map<std::string, Instant> retry_at_;  // By the request's UID, under a backoffLimit.
  WorkQueue queue_;
  const std::function<void(const std::string&)> resume_ = [this](const std::string& key) { queue_.Add(key); };
  Receipts receipts_{context_, resume_};
  CapChecks caps_{context_, resume_};
  HeadStarts head_starts_{context_, caps_};
  GangBarrier barrier_{context_, resume_};
  const Drivers drivers_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
