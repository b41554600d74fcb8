#pragma once

#include <map>

#include "operator/placement/decide.h"
#include "operator/placement/fair_share.h"

namespace allot {

// Small pods can take all room as it frees, so that a large pod or a gang never sees enough at once. When one
// has waited long, what it needs is kept from younger work: its part of each cap that it is under and, once
// those would let it through, some nodes. Those are lent out on the terms of backfill.h.
class StarvationGuard {
 public:
  // One pass over all that are overdue, in the order of the line.
  struct Review;
  using Shares = std::function<std::shared_ptr<const FairShares>()>;

  StarvationGuard(Cluster& cluster, Packer& packer, const Settings& settings, Shares shares,
                  std::function<WallTime()> now)
      : cluster_(cluster),
        packer_(packer),
        patience_(settings.starvation_after),
        lends_(settings.backfill),
        shares_(std::move(shares)),
        now_(std::move(now)) {}

  [[nodiscard]] bool IsOverdue(const Request& request) const;
  // True if that took a search, which is slow.
  bool Consider(Review& review, const Request& request);
  // True if room may be had now that was kept before.
  bool Adopt(Review review);

  // Decide's answer without the nodes that are being kept from the request, or else a loan on one of them.
  // Cluster::loans has the terms.
  [[nodiscard]] Decision DecideFor(const Request& request);
  // Without those nodes.
  [[nodiscard]] Request Narrow(Request request) const;
  // By NodeBook::index.
  [[nodiscard]] std::vector<std::size_t> KeptForOthers(const Request& request) const;
  // Whether nothing but its loans is in the request's way, and Recall has not been asked since that came
  // about.
  [[nodiscard]] bool ShouldRecall(const Request& request);
  // The members with only the nodes that are kept for them, if they have lent room there.
  [[nodiscard]] std::optional<std::vector<PendingPod>> Recall(const Request& request);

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
    WallTime progressed;
    std::shared_ptr<const Request> confined;  // To those nodes.
    WallTime start;                           // LatestStart,
    std::size_t foreseen = 0;                 // as of this digest of what is on the nodes.
    std::size_t recalled = 0;                 // The same at the last Recall.
  };
  struct History {
    std::set<std::size_t> stalled;  // The nodes that it has waited on in vain.
    int stalls = 0;
    WallTime next_search;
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
  [[nodiscard]] WallTime StartOf(Keep& keep);
  [[nodiscard]] std::optional<Booking> Lend(const PendingPod& pending, const NodeSet& open);

  Cluster& cluster_;
  Packer& packer_;
  const Duration patience_;
  const bool lends_;
  const Shares shares_;
  const std::function<WallTime()> now_;
  Kept kept_;
  std::map<std::string, History> histories_;  // By the request's key.
};

struct StarvationGuard::Review {
  Kept next;
  std::set<std::string> seen;
  int searches = 0;
};

}  // namespace allot
