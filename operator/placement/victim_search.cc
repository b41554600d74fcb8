#include "operator/placement/victim_search.h"

#include <algorithm>

namespace allot {
namespace {

constexpr int kStepsPerSearch = 4000;

// It starts with all of the candidates evicted and decides for one
// after another, dearest first, to put it back or not. So the first answer is the greedy one, and the steps
// that remain go to improving it.
class VictimSearch {
 public:
  VictimSearch(Ledger& ledger, VictimRules& rules, std::function<bool()> fits)
      : ledger_(ledger), rules_(rules), fits_(std::move(fits)) {}

  std::optional<std::vector<Victim>> Run(std::span<const Booking* const> candidates,
                                         std::vector<PodPtr> settled, std::optional<EvictionCost> to_beat,
                                         std::size_t fewest) {
    for (const Booking* booking : candidates) {
      rules_.Note(*booking);
      candidates_.push_back(*booking);
    }
    std::ranges::sort(candidates_, {}, [](const Booking& booking) { return DearnessOf(*booking.pod); });
    to_beat_ = to_beat;
    chosen_ = std::move(settled);
    if (!candidates_.empty()) floor_ = {candidates_.back().pod->rank(), chosen_.size() + fewest};

    const Ledger::Transaction trial(ledger_);
    for (const Booking& booking : candidates_) ledger_.Release(booking.pod->meta.uid);
    const auto start = rules_.Complete(chosen_);
    if (start && fits_()) Decide(0, *start);
    return std::move(best_);
  }

 private:
  void Decide(std::size_t next, const std::vector<Victim>& victims) {
    if (--steps_ < 0 || (to_beat_ && (CostOf(victims) >= *to_beat_ || *to_beat_ <= floor_))) return;
    if (next == candidates_.size()) {
      best_ = victims;
      to_beat_ = CostOf(victims);
      return;
    }
    {
      const Ledger::Transaction put_back(ledger_);
      ledger_.Assume(candidates_[next]);
      if (fits_()) Decide(next + 1, victims);
    }
    chosen_.push_back(candidates_[next].pod);
    if (const auto more = rules_.Complete(chosen_)) Decide(next + 1, *more);
    chosen_.pop_back();
  }

  Ledger& ledger_;
  VictimRules& rules_;
  const std::function<bool()> fits_;
  std::vector<Booking> candidates_;
  std::vector<PodPtr> chosen_;
  std::optional<EvictionCost> to_beat_;
  EvictionCost floor_;
  std::optional<std::vector<Victim>> best_;
  int steps_ = kStepsPerSearch;
};

}  // namespace

std::optional<std::vector<Victim>> SearchVictims(Ledger& ledger, VictimRules& rules,
                                                 const std::function<bool()>& fits,
                                                 std::span<const Booking* const> candidates,
                                                 std::span<const Victim> settled,
                                                 std::optional<EvictionCost> to_beat, std::size_t fewest) {
  return VictimSearch(ledger, rules, fits).Run(candidates, PodsOf(settled), to_beat, fewest);
}

std::vector<PodPtr> PodsOf(std::span<const Victim> victims) {
  std::vector<PodPtr> pods;
  for (const Victim& victim : victims) pods.push_back(victim.pod);
  return pods;
}

}  // namespace allot
