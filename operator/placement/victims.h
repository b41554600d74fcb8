#pragma once

#include <compare>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "operator/placement/fit.h"
#include "operator/placement/quota.h"

namespace allot {

struct Victim {
  enum class Cause {
    kPriority,  // The preemptor is in the same queue and ranks higher.
    kBorrowed,  // Its queue holds more than it is due.
  };
  PodPtr pod;
  Cause cause = Cause::kPriority;
  bool with_gang = false;  // Its whole gang goes, because the rest would fall below their minimum.
};

// What a set of evictions costs: first the highest priority among them, then their number.
struct EvictionCost {
  std::int64_t priority = std::numeric_limits<std::int64_t>::min();
  std::size_t count = 0;
  auto operator<=>(const EvictionCost&) const = default;
};

[[nodiscard]] EvictionCost CostOf(std::span<const Victim> victims);

// Whom some preemptors may evict. All rules apply together, and a set that is allowed stays allowed without
// any one of its members, which is what lets a search prune.
class VictimRules {
 public:
  // Judges by the ledger as it is now, so pods that are leaving anyway should be out of it.
  VictimRules(const Cluster& cluster, std::span<const PendingPod> preemptors, WallTime now);

  // Whether the pod may be a victim at all.
  [[nodiscard]] bool MayTake(const Booking& booking);
  // Records what Complete needs to know. Call it before a trial takes the pod out of the ledger.
  void Note(const Booking& booking);
  // These pods and the rest of any gang that they would break, unless budgets or quotas forbid that many.
  [[nodiscard]] std::optional<std::vector<Victim>> Complete(std::span<const PodPtr> chosen) const;

 private:
  using Account = QueueTree::Account;

  // The preemptors' right to take from one queue on one model of GPU.
  struct Right {
    bool granted = false;
    bool by_quota = true;                 // Else only by fair share, which leaves victims theirs too.
    std::vector<std::string> resources;   // Those the preemptors are short of.
    std::vector<const Account*> lenders;  // The victim's queue and its ancestors, below the common one.
  };
  struct Noted {
    Amounts charge;
    const Right* right = nullptr;  // Null within the preemptors' own queue.
    const DisruptionBudget* budget = nullptr;
    bool takeable = false;
  };
  struct GangFacts {
    int surplus = 0;
    bool whole_takeable = true;
    std::vector<PodPtr> running;
  };

  const Right& RightOver(const Booking& booking);
  [[nodiscard]] Right ComputeRight(const std::string& queue, const std::string& model) const;
  [[nodiscard]] bool WithinBudgets(std::span<const Victim> victims) const;
  [[nodiscard]] bool KeepsFloors(std::span<const Victim> victims) const;
  [[nodiscard]] std::vector<const DisruptionBudget*> BudgetsOf(const Pod& pod) const;

  const Cluster& cluster_;
  const std::span<const PendingPod> preemptors_;
  const WallTime now_;
  const std::string queue_;
  std::int32_t priority_ = std::numeric_limits<std::int32_t>::max();
  std::vector<const Selector*> needs_;
  QueueTree queues_;
  Amounts wanted_;
  std::map<std::pair<std::string_view, std::string_view>, Right> rights_;
  std::unordered_map<std::string, Noted> noted_;
  std::map<std::string, GangFacts> gangs_;
};

}  // namespace allot
