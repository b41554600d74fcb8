#pragma once

#include "operator/placement/line.h"
#include "operator/placement/starvation_guard.h"
#include "reconcilers/eviction/reclaimer.h"
#include "reconcilers/queue/recent_shares.h"
#include "reconcilers/scheduling/request_writer.h"
#include "reconcilers/scheduling/waiting_list.h"

namespace allot {

// Whose turn it is. When room appears it is held for the first of the waiting pods, which are then woken.
// Where none appears, evictions are planned. Both go a slice at a time, however many pods wait, since the
// same loop renews the Lease.
class Turns {
 public:
  Turns(Context& context, WaitingList& waiting, Holds& holds, Rooms& rooms, RequestWriter& requests,
        Waker& waker);

  // Does one slice. `asking` is the UID of a pod that needs no waking, since kube-scheduler is asking about
  // it.
  void GiveOutRoom(const std::string& asking);
  // Holds room for what kube-scheduler is asking about, unless others are still to be offered it; or says why
  // not.
  std::optional<Wait> Start(const Request& request, const Pod& asking);
  // Why the gang cannot start, if nothing has changed since that was last tried: each member asks at every
  // event.
  [[nodiscard]] std::optional<Wait> StandingRefusal(const Gang& gang) const;
  // The pod is new, or may use other nodes, so its gang's last failure no longer answers for it.
  void NoteOffer(const Pod& member);
  [[nodiscard]] PendingPod Narrow(const PendingPod& pending) const {
    return starvation_.Narrow(Request{.members = {pending}}).members.front();
  }

 private:
  // One offer of the room that has come free to all that wait.
  struct Round {
    std::vector<std::size_t> freed;
    std::vector<Request> unsifted;
    std::vector<Request> hopeful;
    std::optional<Line> line;  // Of those, once all are sifted.
  };

  void Subscribe();
  [[nodiscard]] bool MayLetMembersStart(const Pod* before, const Pod& member) const;
  Task<> Tick();
  void NoteStanding();
  // Returns about how many microseconds that took.
  std::int64_t Advance(Round& round, const std::string& asking);
  [[nodiscard]] bool MayHaveRoom(const Request& request, std::span<const std::size_t> freed);
  void WakeForChangedNodes(const PendingPod& member, std::span<const std::size_t> freed);
  [[nodiscard]] std::optional<Request> AsItIsNow(const Request& request) const;
  std::optional<Wait> Offer(const Request& request, const std::string& asking, bool in_turn = true);
  [[nodiscard]] Decision Choose(const Request& request);
  // Nothing if none is chosen.
  Task<std::optional<Line>> LineOf(std::span<const Request> requests,
                                   std::function<bool(const Request&)> chosen);
  Task<> Pause();
  [[nodiscard]] std::optional<std::vector<PendingPod>> PreemptorsOf(const Plan& plan);
  Task<> LookAfterWaiters();
  Task<> KeepRoom(std::optional<Line> overdue);
  [[nodiscard]] std::size_t MovesAllowedFor(const Request& request) const;
  void PlanEvictions(const Request& request);

  Context& context_;
  WaitingList& waiting_;
  Holds& holds_;
  Rooms& rooms_;
  RequestWriter& requests_;
  Waker& waker_;
  RecentShares shares_{context_};
  StarvationGuard starvation_;
  Reclaimer reclaimer_;
  std::optional<Round> round_;
  std::uint64_t rounds_begun_ = 0;
  std::map<std::string, Reason> failed_gangs_;
  bool queues_changed_ = false;
  bool gangs_changed_ = false;  // Some of those, which the next tick tries again.
  bool rules_changed_ =
      false;  // A queue or a gang's minimum, so that a waiting pod may now fit where it did not.
  std::vector<Subscription> subscriptions_;
  Scope scope_;
};

}  // namespace allot
