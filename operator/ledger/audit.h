#pragma once

#include <string>
#include <vector>

#include "operator/ledger/cluster.h"

namespace allot {

// Something in the books that should not be.
struct Finding {
  enum class Kind {
    kOverfull,
    kLostReservation,
    kOrphanedReservation,
    kDeadLock,
    kBrokenSpread,
    kOfferedTwice,
    // These break no promise, but someone should know.
    kBadRegistration,
    kFaulty,
    kUnhealthy,
  };

  Kind kind = Kind::kOverfull;
  std::string node;
  std::string gpu;  // Empty if it is about the node.
  std::string message;
  std::vector<PodPtr> pods;
  std::string anonymous;  // For events: the message without tenants' names, if it has any.

  [[nodiscard]] bool breaks_promise() const { return kind < Kind::kBadRegistration; }
  // In the style of an event's reason.
  [[nodiscard]] std::string_view reason() const;
};

// Judges one moment. An orphaned reservation or a dead lock is normal for the instant before its cleanup.
[[nodiscard]] std::vector<Finding> Audit(const Cluster& cluster);
// Adds what there is to find on one node.
void Audit(const Cluster& cluster, const NodeBook& book, std::vector<Finding>& findings);

// The bound pods that use the claim, in a fixed order.
[[nodiscard]] std::vector<PodPtr> PodsUsing(const Ledger& ledger, const std::string& claim);

}  // namespace allot
