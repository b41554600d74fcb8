#pragma once

#include <map>

#include "operator/placement/decide.h"
#include "reconcilers/context.h"

namespace allot {

// The pods that have been turned away. kube-scheduler asks about one at a time and in its own order, so they
// are remembered, each with the nodes that it was offered.
class WaitingList {
 public:
  struct Waiter {
    PendingPod pending;
    bool anywhere = true;  // What stopped it is not on a node, so any change may help.
    bool heard = true;     // Else kube-scheduler has found it no node, and so has not asked.
    Instant next_plan;
  };

  explicit WaitingList(Context& context);

  // True if the pod is new here, or has been offered other nodes than before.
  bool Add(PendingPod pending);
  // Takes in the pods that other pods may be keeping off every node. Evictions could help those.
  void AdoptUnheard();
  void MakePlansDue();
  void Remove(const std::string& uid);
  // Null if it is not waiting.
  [[nodiscard]] Waiter* Find(const std::string& uid);
  [[nodiscard]] const Waiter* Find(const std::string& uid) const;
  [[nodiscard]] std::size_t size() const { return waiters_.size(); }

  [[nodiscard]] tl::expected<Request, Wait> RequestOf(const PendingPod& pending) const;
  // All that could start, given room. A gang is there once. The others miss the room that is given out
  // meanwhile, so they will be tried on every node again.
  [[nodiscard]] std::vector<Request> Requests();

 private:
  Waiter& Insert(const PendingPod& pending);

  Context& context_;
  std::map<std::string, Waiter> waiters_;  // By UID.
  std::map<std::string, int> by_group_;    // How many.
  NodeSetPtr last_offered_;
  Subscription subscription_;
};

}  // namespace allot
