#pragma once

#include <functional>
#include <variant>

#include "operator/placement/gang_search.h"

namespace allot {

// What is placed all at once: one pod, or the members that a gang still needs.
struct Request {
  std::string key;  // The pod's UID, or the gang's group key.
  std::vector<PendingPod> members;
  std::size_t needed = 1;
  bool is_gang = false;
  bool partial = false;  // Some of the gang runs already.

  [[nodiscard]] const Pod& first() const { return *members.front().pod; }
};

struct Place {
  std::vector<Booking> bookings;  // As many as are needed. None is in the ledger yet.
};

struct Wait {
  Reason reason = Reason::kNoNode;
  std::vector<Reason> by_node;  // With kNoNode, by NodeBook::index.
  int gang_size = 0;            // With kGangIncomplete: the minimum,
  int gang_present = 0;         // and how many members run or could;
  std::string role;             // both of this role, unless it is empty.
};

using Decision = std::variant<Place, Wait>;

// A member of a gang with the nodes that kube-scheduler offers it, or nothing if those are not known yet.
using MemberLookup = std::function<std::optional<PendingPod>(const PodPtr& member)>;

// What must be placed for the pod to run, unless its request, its queue or its gang holds it back.
// `most_known` bounds how many members `lookup` knows, which saves going through a gang that is still
// arriving.
[[nodiscard]] tl::expected<Request, Wait> RequestOf(const Cluster& cluster, const PendingPod& pending,
                                                    const MemberLookup& lookup,
                                                    int most_known = kLargestGang);

// The one judge of whether pods run, for the scheduler, its events, `why` and the dashboard alike. The
// members must have no entry in the ledger, which is left as it was.
[[nodiscard]] Decision Decide(Cluster& cluster, const Request& request, Packer& packer,
                              When when = When::kNow);

// What Decide would say to the pod alone on each node, offered or not. By NodeBook::index.
[[nodiscard]] std::vector<Reason> DecideEachNode(const Cluster& cluster, const PodPtr& pod, Packer& packer,
                                                 When when);

// Why the pod's queue or namespace would stop it even on a new, empty node, or kFits.
[[nodiscard]] Reason QueueObstacle(const Cluster& cluster, const Pod& pod);

}  // namespace allot
