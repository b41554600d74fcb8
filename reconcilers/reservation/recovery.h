#pragma once

#include <map>
#include <memory>

#include "reconcilers/reservation/reservations.h"

namespace allot {

// Replaces a reservation that was lost under running pods (promise P10). Nobody can ask a kubelet for a
// particular GPU, so probes take all that it has free. The one that lands on the lost GPU goes to the lost
// group, and the rest are cleaned up. Pods whose GPU is not got back by the deadline are evicted.
class Recovery {
 public:
  Recovery(Context& context, Reservations& reservations);

 private:
  struct Search {
    std::shared_ptr<void> keeping;  // The probes of this round.
    Instant next_probe;
    int probings = 0;                              // In this round.
    int vain_rounds = 0;                           // Each held every free GPU, and none was the lost one.
    std::map<std::string, Instant> exposed_since;  // By pod UID.
  };

  // A GPU may have come free that the rounds so far could not get.
  void Hasten(const std::string& node);
  Task<Reconciled> Reconcile(std::string node);
  Task<Result<>> Adopt(PodPtr blocker, std::string group);
  Task<Result<>> Look(std::string node, Search& search);
  Task<Result<>> EvictOverdue(std::string node, Search& search);
  void Tell(const NodeBook& book, Search& search);
  [[nodiscard]] std::vector<const Booking*> Exposed(const NodeBook& book) const;
  [[nodiscard]] std::vector<PodPtr> Overdue(const std::string& node, const Search& search) const;

  Context& context_;
  Reservations& reservations_;
  std::map<std::string, Search> searches_;  // By node.
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
};

}  // namespace allot
