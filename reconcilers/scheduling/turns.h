#pragma once

#include "reconcilers/eviction/reclaimer.h"
#include "reconcilers/gang/starvation_guard.h"
#include "reconcilers/scheduling/holds.h"

namespace allot {

// Whose turn it is. When room appears it is held for the first of the waiting pods, which are then woken.
// Where none appears, evictions are planned.
class Turns {
 public:
  Turns(Context& context, WaitingList& waiting, Holds& holds, Waker& waker);

  // `asking` is the UID of a pod that needs no waking, since kube-scheduler is asking about it now.
  void GiveOutRoom(const std::string& asking);
  // Holds room for the request, or says why there is none.
  std::optional<Wait> Start(const Request& request, const std::string& asking);
  // What the gang's members may use has changed, so its last failure no longer answers for it.
  void ForgetFailure(const std::string& gang) { gang_failures_.erase(gang); }
  // As Start, but a gang is tried once for each state of the ledger, though each member asks at every event.
  std::optional<Wait> StartGang(const Request& request, const Pod& asking);
  [[nodiscard]] PendingPod Narrow(const PendingPod& pending) const { return starvation_.Narrow(pending); }

 private:
  Task<> Tick();
  [[nodiscard]] bool MayHaveRoom(const Request& request, const std::set<std::size_t>& freed);
  [[nodiscard]] Decision Choose(const Request& request);
  [[nodiscard]] bool CouldEvict(const Pod& pod) const;
  [[nodiscard]] bool VictimsAreGone(const Plan& plan) const;
  void PlanEvictions();

  Context& context_;
  WaitingList& waiting_;
  Holds& holds_;
  Waker& waker_;
  StarvationGuard starvation_{context_, waiting_};
  Reclaimer reclaimer_;
  std::map<std::string, std::uint64_t> gang_failures_;  // The ledger's revision when each last did not fit.
  bool rules_changed_ = false;  // A queue or a gang's minimum, so that any waiting pod may now fit.
  std::vector<Subscription> subscriptions_;
  Scope scope_;
};

}  // namespace allot
