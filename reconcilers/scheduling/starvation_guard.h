#pragma once

#include <map>

#include "reconcilers/queue/recent_shares.h"
#include "reconcilers/scheduling/waiting_list.h"

namespace allot {

// Small pods can take all room as it frees, so that a large pod or a gang never sees enough at once. When one
// has waited long, what it needs is kept from younger work: some nodes, and its part of each cap that it is under.
class StarvationGuard {
 public:
  StarvationGuard(Context& context, RecentShares& shares) : context_(context), shares_(shares) {}

  // Takes all that are overdue, in their order. True if something was kept that no longer is.
  [[nodiscard]] bool Review(std::span<const Request> line);
  [[nodiscard]] bool IsOverdue(const Request& request) const;
  // Without the nodes that are being kept from it.
  [[nodiscard]] PendingPod Narrow(PendingPod pending) const;
  [[nodiscard]] Request Narrow(Request request) const;

 private:
  struct Keeper {
    std::string key;  // Its request's.
    PodPtr pod;
  };
  struct KeptNodes {
    Keeper keeper;
    std::vector<std::size_t> nodes;  // By NodeBook::index.
    std::uint64_t revision = 0;      // Of the ledger, when they were chosen.
    std::size_t residents = 0;       // The fewest pods that they have had.
    Instant progressed;
  };
  // The nodes that a request has waited on in vain. It waits twice as long on the next.
  struct History {
    std::set<std::size_t> stalled;
    int moves = 0;
    Instant next_search;
  };
  using CapId = std::pair<std::string, std::string>;  // Its holder, and its resource.

  void KeepCaps(const Request& request);
  [[nodiscard]] bool StillHelps(KeptNodes& kept, const Request& request);
  void KeepNodes(const Request& request);
  [[nodiscard]] std::size_t ResidentsOf(const KeptNodes& kept) const;
  [[nodiscard]] bool MayOvertake(const Pod& pod, const Keeper& keeper) const;

  Context& context_;
  RecentShares& shares_;
  std::map<std::string, KeptNodes> kept_nodes_;  // By the request's key, as is the next.
  std::map<std::string, History> histories_;
  std::map<CapId, std::pair<Keeper, std::int64_t>> kept_amounts_;
};

}  // namespace allot
