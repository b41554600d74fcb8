#pragma once

#include <map>

#include "operator/placement/line.h"
#include "reconcilers/queue/recent_shares.h"

namespace allot {

// Small pods can take all room as it frees, so that a large pod or a gang never sees enough at once. When one
// has waited long, what it needs is kept from younger work: its part of each cap that it is under and, once
// those would let it through, some nodes.
class StarvationGuard {
 public:
  StarvationGuard(Context& context, RecentShares& shares) : context_(context), shares_(shares) {}

  [[nodiscard]] bool IsOverdue(const Request& request) const;
  // Takes all that are. True if something was kept that no longer is.
  Task<bool> Review(std::optional<Line> overdue);
  // Without the nodes that are being kept from it.
  [[nodiscard]] Request Narrow(Request request) const;

 private:
  using CapId = std::pair<std::string, std::string>;  // Its holder, and its resource.
  // What one request is short of now.
  struct Need {
    std::map<CapId, std::int64_t> amounts;
    std::optional<CapId> stopped_by;
    std::int64_t under_cap = 0;  // How much of that one is used.
  };
  struct Keep {
    std::string key;  // Its request's.
    PodPtr pod;
    Need need;
    std::vector<std::size_t> nodes;  // By NodeBook::index. None while a cap stops it.
    std::uint64_t revision = 0;      // Of the ledger, when they were chosen.
    std::int64_t least = 0;          // The least that has been in its way: pods on those, or use of that cap.
    Instant progressed;
  };
  struct History {
    std::set<std::size_t> stalled;  // The nodes that it has waited on in vain.
    int stalls = 0;
    Instant next_search;
  };
  struct Kept {
    std::map<std::string, Keep> keeps;  // By the request's key.
    std::map<CapId, std::string> caps;  // Which of those each is kept for: the first in line.
    std::set<std::string> with_nodes;

    void Add(Keep keep);
  };

  // Nothing if no amount of waiting would get it past its caps.
  [[nodiscard]] std::optional<Need> NeedOf(const Request& request) const;
  [[nodiscard]] bool StillHelps(Keep& keep, const Need& need);
  [[nodiscard]] std::optional<Keep> Search(const Request& request, Need need, const Kept& next);
  [[nodiscard]] std::int64_t InTheWayOf(const Keep& keep) const;
  [[nodiscard]] bool MayOvertake(const Pod& pod, const Usage& price, const Keep& keep) const;

  Context& context_;
  RecentShares& shares_;
  Kept kept_;
  std::map<std::string, History> histories_;  // By the request's key.
};

}  // namespace allot
