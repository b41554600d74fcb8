#pragma once

#include <compare>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "operator/placement/fit.h"
#include "operator/placement/rights.h"

namespace allot {

struct Victim {
  enum class Cause {
    kPriority,  // The preemptor is in the same queue and ranks higher.
    kBorrowed,  // Its queue holds more than it is due.
    kLoan,      // It was lent room that was being kept for the preemptor.
    kMove,      // Its replacement has room elsewhere.
  };
  PodPtr pod;
  Cause cause = Cause::kPriority;
  bool with_gang = false;  // Its whole gang goes, because the rest would fall below their minimum.
  std::shared_ptr<const Booking> room;  // With kMove: see MoveTo.
};

// What a set of evictions costs: first the highest rank among them, then their number.
struct EvictionCost {
  std::int64_t rank = std::numeric_limits<std::int64_t>::min();
  std::size_t count = 0;
  auto operator<=>(const EvictionCost&) const = default;
};

[[nodiscard]] EvictionCost CostOf(std::span<const Victim> victims);

// Why a pod may not be evicted for some preemptors.
enum class Protection {
  kNone,
  kNotOurs,  // Another scheduler's, or not bound yet.
  kPriority,
  kQuota,  // Its queue has borrowed nothing that the preemptors' has a right to.
  kUnreclaimable,
  kMarked,
  kStuck,
  kRefused,  // Its eviction was, a moment ago.
  kMinRuntime,
  kNeeded,  // By the preemptors' gang or affinity.
  kBudget,
};

// The rules that hold for every eviction that makes room, but for disruption budgets.
[[nodiscard]] Protection StandingProtection(const Cluster& cluster, const Pod& pod, WallTime now);
// Whether the Eviction API would let all of them go.
[[nodiscard]] bool BudgetsAllow(const Cluster& cluster, std::span<const PodPtr> pods);

// Whom some preemptors may evict. All rules apply together, and a set that is allowed stays allowed without
// any one of its members, which is what lets a search prune.
class VictimRules {
 public:
  // Judges by the ledger as it is now, so pods that are leaving anyway should be out of it.
  VictimRules(const Cluster& cluster, const FairShares& shares, std::span<const PendingPod> preemptors,
              WallTime now);

  // Whether the pod may be a victim at all. Budgets are left to Complete, since few pods get that far.
  [[nodiscard]] bool MayTake(const Booking& booking) { return Shield(booking) == Protection::kNone; }
  // With its own budget.
  [[nodiscard]] Protection ProtectionOf(const Booking& booking);
  // Records what Complete needs to know. Call it before a trial takes the pod out of the ledger.
  void Note(const Booking& booking);
  // These pods and the rest of any gang that they would break, unless budgets or quotas forbid that many.
  [[nodiscard]] std::optional<std::vector<Victim>> Complete(std::span<const PodPtr> chosen) const;

 private:
  struct Noted {
    Usage charge;
    const Right* right = nullptr;  // Null within the preemptors' own queue.
    const DisruptionBudget* budget = nullptr;
    Protection protection = Protection::kNone;
    bool on_loan = false;
  };
  // What the preemptors would cost on one kind of GPU, and so may take.
  struct Claim {
    Usage wanted;
    std::unordered_map<const Account*, Right> rights;  // By the lender.
  };
  struct GangFacts {
    int surplus = 0;
    std::map<std::string, int, std::less<>> surplus_of_role;  // Of those that have a minimum.
    bool whole_takeable = true;
    std::vector<PodPtr> running;  // Those that would go.
    Usage core;                   // What the cheapest of them cost that make up its minimum.
  };

  [[nodiscard]] Protection Shield(const Booking& booking);
  const Right& RightOver(const Booking& booking, const Account* lender);
  void NoteGang(const Gang& gang);
  [[nodiscard]] std::set<std::string_view> GangsBrokenBy(std::span<const PodPtr> chosen) const;
  [[nodiscard]] bool WithinBudgets(std::span<const Victim> victims) const;
  [[nodiscard]] bool AllBorrowed(std::span<const Victim> victims) const;
  [[nodiscard]] bool IsOnLoan(const Booking& booking) const;

  const Cluster& cluster_;
  const FairShares& shares_;
  const std::span<const PendingPod> preemptors_;
  const WallTime now_;
  const std::string queue_;
  const bool in_gang_;
  bool priced_by_gpu_ = false;  // Whether it matters which GPUs a victim is on.
  std::int32_t priority_ = std::numeric_limits<std::int32_t>::max();
  std::set<std::shared_ptr<const PeerRules>> peer_rules_;
  const std::vector<Account> accounts_;                                // As they are before any trial.
  std::map<std::pair<std::string_view, std::int64_t>, Claim> claims_;  // By the GPUs' model and size.
  std::unordered_map<std::string, Noted> noted_;
  std::map<std::string, GangFacts, std::less<>> gangs_;
};

}  // namespace allot
