#pragma once

#include <map>
#include <set>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/eviction/evictor.h"

namespace allot {

// The answer to one filter call.
struct Verdict {
  std::vector<const NodeBook*> passed;
  Reason for_all = Reason::kFits;  // If none passed for a reason that has nothing to do with the node.
  std::vector<Reason> by_node;     // Otherwise, by NodeBook::index.
};

// Decides who gets room, and when. kube-scheduler asks about one pod at a time and in its own order, so the
// pods that were turned away are remembered. When room appears it is held for those whose turn it is, and
// they are woken with an annotation, which makes kube-scheduler ask again.
class Scheduler {
 public:
  explicit Scheduler(Context& context);

  // Takes a hold and passes that one node. A pod with soft preferences passes every node that fits.
  [[nodiscard]] Verdict Filter(const PendingPod& pending);
  // Makes sure that the pod's hold is on the node that kube-scheduler has picked.
  [[nodiscard]] Result<> HoldOn(const PodPtr& pod, const std::string& node);
  // Keeps the hold from lapsing for a while.
  void Renew(const std::string& uid);
  // Gives up a hold, and those of its gang if that can no longer start.
  void Withdraw(const Pod& pod);

  // Waiting pods are told of every change to a gang's holds through this.
  Signal gang_changed;

 private:
  struct Waiter {
    PendingPod pending;
    bool anywhere = false;  // What stopped it is not on a node, so room freed on any node may help.
    Instant next_plan;
  };
  // One pod, or the members that a gang still needs.
  struct Contender {
    std::string key;  // As for its plan.
    std::vector<PendingPod> members;
    std::size_t needed = 1;
    bool is_gang = false;
    bool partial = false;

    [[nodiscard]] const Pod& first() const { return *members.front().pod; }
  };
  struct Drain {
    std::string gang;
    PodPtr member;
    NodeSet nodes;
    Instant chosen;
  };

  Verdict PassHeld(const PendingPod& pending, const Booking& entry);
  Verdict FilterPod(const PendingPod& pending);
  Verdict FilterMember(const PendingPod& pending, const Gang& gang);
  void Hold(Booking booking);
  void Wake(const Pod& pod) { wakes_.Add(pod.meta.Key()); }
  Task<Reconciled> WriteWake(std::string key);

  Task<> Tick();
  void ExpireHolds();
  void WakeUnheard();
  void GiveOutRoom(const std::string& asking);
  [[nodiscard]] bool MayHaveRoom(const Contender& contender, const std::set<std::size_t>& freed);
  bool Start(const Contender& contender, const std::string& asking);
  [[nodiscard]] bool CouldEvict(const Pod& pod) const;
  [[nodiscard]] bool VictimsAreGone(const Plan& plan) const;
  void PlanEvictions();
  void ProtectStarvingGang();
  [[nodiscard]] std::vector<Contender> Contenders();
  [[nodiscard]] std::optional<Contender> ContenderOf(const Gang& gang) const;
  void Rank(std::span<Contender> contenders) const;
  // The pod without the nodes that are being kept for a starving gang.
  [[nodiscard]] PendingPod OutsideDrain(PendingPod pending) const;

  Context& context_;
  std::map<std::string, Waiter> waiting_;               // By UID.
  std::map<std::string, Instant> holds_;                // When each lapses.
  std::map<std::string, std::uint64_t> gang_failures_;  // The ledger's revision when each last did not fit.
  std::map<std::string, std::pair<Instant, Duration>> unheard_;  // When to wake each, and after how long.
  std::optional<Drain> drain_;
  bool rules_changed_ = false;  // A queue or a gang's minimum, so that any waiting pod may now fit.
  Evictor evictor_;
  WorkQueue wakes_;
  std::vector<Subscription> subscriptions_;
  Scope scope_;
};

}  // namespace allot
