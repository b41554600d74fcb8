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
    bool anywhere = false;  // What stopped it is not on a node, so room freed on any node may help.
    Instant next_plan;
  };

  explicit WaitingList(Context& context);

  Waiter& Add(const PendingPod& pending);
  void Remove(const std::string& uid) { waiters_.erase(uid); }
  [[nodiscard]] std::optional<PendingPod> Find(const std::string& uid) const;
  [[nodiscard]] Waiter& At(const Pod& pod) { return waiters_.at(pod.meta.uid); }
  [[nodiscard]] std::size_t size() const { return waiters_.size(); }

  [[nodiscard]] tl::expected<Request, Wait> RequestOf(const QueueTree& queues,
                                                      const PendingPod& pending) const;
  // All that could start, given room. A gang is there once.
  [[nodiscard]] std::vector<Request> Requests() const;
  // First those that room is being freed for, then replacements for partial gangs, then the queue that is
  // worst served, then priority and age.
  void Rank(std::span<Request> requests) const;

 private:
  Context& context_;
  std::map<std::string, Waiter> waiters_;  // By UID.
  Subscription subscription_;
};

}  // namespace allot
