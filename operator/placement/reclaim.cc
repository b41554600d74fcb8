#include "operator/placement/reclaim.h"

#include <algorithm>
#include <tuple>

#include "operator/placement/victim_bound.h"

namespace allot {
namespace {

constexpr int kStepsPerSearch = 4000;
constexpr std::size_t kLargestExactGangSearch = 24;  // Possible victims.

// Takes out the pods that are leaving whatever this preemptor does, except those in `keep`.
void ReleaseLeavers(Cluster& cluster, std::span<const Victim> keep = {}) {
  std::set<std::string> leaving = cluster.condemned;
  for (const Victim& victim : keep) leaving.erase(victim.pod->meta.uid);
  leaving.insert(cluster.ledger.terminating().begin(), cluster.ledger.terminating().end());
  for (const std::string& uid : leaving) cluster.ledger.Release(uid);
}

std::vector<PodPtr> PodsOf(std::span<const Victim> victims) {
  std::vector<PodPtr> pods;
  for (const Victim& victim : victims) pods.push_back(victim.pod);
  return pods;
}

// Finds the cheapest victims among some candidates. It starts with all of them evicted and decides for one
// after another, dearest first, to put it back or not. So the first answer is the greedy one, and the steps
// that remain go to improving it.
class VictimSearch {
 public:
  VictimSearch(Ledger& ledger, VictimRules& rules, std::function<bool()> fits)
      : ledger_(ledger), rules_(rules), fits_(std::move(fits)) {}

  // `settled` are victims already. Only an answer cheaper than `to_beat` is returned. `fewest` is a lower
  // bound on how many candidates it takes.
  std::optional<std::vector<Victim>> Run(std::span<const Booking* const> candidates,
                                         std::vector<PodPtr> settled, std::optional<EvictionCost> to_beat,
                                         std::size_t fewest) {
    for (const Booking* booking : candidates) {
      rules_.Note(*booking);
      candidates_.push_back(*booking);
    }
    // Among equals the newest goes, having the least work to lose.
    std::ranges::sort(candidates_, {}, [](const Booking& booking) {
      const Pod& pod = *booking.pod;
      return std::tuple(-std::int64_t{pod.priority}, pod.started, std::string_view(pod.meta.name));
    });
    to_beat_ = to_beat;
    chosen_ = std::move(settled);
    if (!candidates_.empty()) floor_ = {candidates_.back().pod->priority, chosen_.size() + fewest};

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

// Whether the preemptors fit in the plan's places, with exactly these pods evicted.
bool FitsWithout(Cluster& cluster, const std::vector<Booking>& places, std::span<const Victim> victims,
                 Packer& packer) {
  const Ledger::Transaction trial(cluster.ledger);
  for (const Victim& victim : victims) cluster.ledger.Release(victim.pod->meta.uid);
  return std::ranges::all_of(places, [&](const Booking& place) {
    const NodeBook* book = cluster.ledger.FindNode(place.node);
    Fitter fitter = FitterWithinLimits(cluster, place.pod, packer, When::kAfterCleanup);
    if (book == nullptr || fitter.Verify(*book, place.grants) != Reason::kFits) return false;
    cluster.ledger.Assume(place);
    return true;
  });
}

// The victims less one: a single pod, or a gang that goes whole.
std::vector<Victim> Sparing(std::vector<Victim> victims, const Victim& spared) {
  std::erase_if(victims, [&spared](const Victim& victim) {
    return victim.pod == spared.pod || (spared.with_gang && victim.pod->group_key == spared.pod->group_key);
  });
  return victims;
}

class Planner {
 public:
  Planner(Cluster& cluster, std::span<const PendingPod> preemptors, std::size_t needed, Packer& packer,
          WallTime now, std::vector<Trial>* trials)
      : cluster_(cluster),
        preemptors_(preemptors.begin(), preemptors.end()),
        needed_(needed),
        packer_(packer),
        rules_(cluster, preemptors.first(needed), now),
        limited_(!QueueTree(cluster).Headroom(*preemptors.front().pod).empty()),
        trials_(trials) {}

  std::optional<Plan> Run() {
    if (Plan plan{.places = Place()}; !plan.places.empty()) return plan;
    const auto may_preempt = [](const PendingPod& preemptor) {
      return preemptor.pod->scheduling->may_preempt;
    };
    // Whether such members could all be placed is known only to kube-scheduler.
    const auto excludes_peers = [](const PendingPod& preemptor) {
      return preemptor.pod->scheduling->excludes_peers;
    };
    if (!std::ranges::all_of(preemptors_, may_preempt)) return std::nullopt;
    if (needed_ > 1 && std::ranges::any_of(preemptors_, excludes_peers)) return std::nullopt;

    std::optional<Plan> plan = MemberByMember();
    if (plan) PutBackUnneeded(*plan);
    if (preemptors_.size() > 1) SearchWholeGang(plan);
    return plan;
  }

 private:
  std::vector<Booking> Place() {
    return PlaceGang(cluster_, preemptors_, needed_, packer_, When::kAfterCleanup);
  }

  std::optional<Plan> MemberByMember() {
    const Ledger::Transaction preemptor_trial(cluster_.ledger);
    Plan plan;
    for (std::size_t i = 0; i < preemptors_.size() && plan.places.size() < needed_; ++i) {
      if (preemptors_.size() - i < needed_ - plan.places.size()) break;
      std::optional<Booking> place =
          i > 0 ? PlacePod(cluster_, preemptors_[i], packer_, When::kAfterCleanup) : std::nullopt;
      if (!place) place = EvictOnCheapestNode(preemptors_[i], plan.victims);
      if (!place) continue;
      cluster_.ledger.Assume(*place);
      plan.places.push_back(std::move(*place));
    }
    return plan.places.size() == needed_ ? std::optional(std::move(plan)) : std::nullopt;
  }

  // Each node is tried in a transaction of its own. Only the winner's evictions reach the preemptor's.
  std::optional<Booking> EvictOnCheapestNode(const PendingPod& preemptor, std::vector<Victim>& victims) {
    Fitter fitter(cluster_, preemptor.pod, packer_, When::kAfterCleanup);
    const auto fits_on = [&](const NodeBook& book) {
      if (limited_) fitter.SetHeadroom(QueueTree(cluster_).Headroom(*preemptor.pod));
      return fitter.Try(book) == Reason::kFits;
    };
    const EvictionCost settled = CostOf(victims);
    const NodeBook* best_node = nullptr;
    std::optional<std::vector<Victim>> best;
    std::vector<const Booking*> takeable;
    for (const auto& book : cluster_.ledger.nodes()) {
      if (!book || !book->node || !preemptor.nodes->StillContains(*book)) continue;
      const std::optional<EvictionCost> to_beat = best ? std::optional(CostOf(*best)) : std::nullopt;
      takeable.clear();
      for (const Booking* booking : book->bookings) {
        if ((!to_beat || booking->pod->priority <= to_beat->priority) && rules_.MayTake(*booking))
          takeable.push_back(booking);
      }
      const std::size_t fewest = FewestVictims(*book, *preemptor.pod, takeable);
      if (fewest == kImpossible ||
          (to_beat && !CouldBeat(*to_beat, settled, *book, *preemptor.pod, takeable, fewest)))
        continue;

      auto found = VictimSearch(cluster_.ledger, rules_, [&] {
                     return fits_on(*book);
                   }).Run(takeable, PodsOf(victims), to_beat, fewest);
      if (trials_ != nullptr) trials_->push_back({book->name, takeable.size(), found.has_value()});
      if (!found) continue;
      best = std::move(found);
      best_node = book.get();
    }
    if (!best) return std::nullopt;

    Ledger::Transaction node_trial(cluster_.ledger);
    for (const Victim& victim : *best) cluster_.ledger.Release(victim.pod->meta.uid);
    if (!fits_on(*best_node)) return std::nullopt;
    node_trial.Commit();
    victims = std::move(*best);
    return fitter.Take(Stage::kHeld);
  }

  static bool CouldBeat(EvictionCost best, EvictionCost settled, const NodeBook& book, const Pod& pod,
                        std::vector<const Booking*> takeable, std::size_t fewest) {
    if (settled.count + fewest < best.count) return true;
    std::erase_if(takeable,
                  [&best](const Booking* booking) { return booking->pod->priority >= best.priority; });
    return settled.priority < best.priority && !takeable.empty() &&
           FewestVictims(book, pod, takeable) != kImpossible;
  }

  // Victims taken for a later member can make those of an earlier one unnecessary.
  void PutBackUnneeded(Plan& plan) {
    std::vector<Victim> dearest_first = plan.victims;
    std::ranges::sort(dearest_first, std::greater(),
                      [](const Victim& victim) { return victim.pod->priority; });
    for (const Victim& victim : dearest_first) {
      std::vector<Victim> rest = Sparing(plan.victims, victim);
      if (rest.size() == plan.victims.size()) continue;
      if (FitsWithout(cluster_, plan.places, rest, packer_)) {
        plan.victims = std::move(rest);
      } else if (plan.victims.size() <= kLargestExactGangSearch && needed_ > 1) {
        if (std::optional<Plan> smaller = PlanWith(std::move(rest))) plan = std::move(*smaller);
      }
    }
  }

  void SearchWholeGang(std::optional<Plan>& plan) {
    std::vector<const Booking*> takeable;
    for (const auto& book : cluster_.ledger.nodes()) {
      if (!book) continue;
      std::ranges::copy_if(book->bookings, std::back_inserter(takeable),
                           [this](const Booking* booking) { return rules_.MayTake(*booking); });
      if (takeable.size() > kLargestExactGangSearch) return;
    }
    const std::optional<EvictionCost> to_beat = plan ? std::optional(CostOf(plan->victims)) : std::nullopt;
    auto victims = VictimSearch(cluster_.ledger, rules_, [this] {
                     return !Place().empty();
                   }).Run(takeable, {}, to_beat, 1);
    std::optional<Plan> better = victims ? PlanWith(std::move(*victims)) : std::nullopt;
    if (!better) return;
    PutBackUnneeded(*better);
    plan = std::move(better);
  }

  std::optional<Plan> PlanWith(std::vector<Victim> victims) {
    const Ledger::Transaction trial(cluster_.ledger);
    for (const Victim& victim : victims) cluster_.ledger.Release(victim.pod->meta.uid);
    Plan plan{Place(), std::move(victims)};
    return plan.places.empty() ? std::nullopt : std::optional(std::move(plan));
  }

  Cluster& cluster_;
  const std::vector<PendingPod> preemptors_;
  const std::size_t needed_;
  Packer& packer_;
  VictimRules rules_;
  const bool limited_;
  std::vector<Trial>* trials_;
};

}  // namespace

std::optional<Plan> PlanReclaim(Cluster& cluster, std::span<const PendingPod> preemptors, std::size_t needed,
                                Packer& packer, WallTime now, std::vector<Trial>* trials) {
  const Ledger::Transaction trial(cluster.ledger);
  ReleaseLeavers(cluster);
  std::optional<Plan> plan = Planner(cluster, preemptors, needed, packer, now, trials).Run();
  if (plan) {
    for (Booking& place : plan->places) place.stage = Stage::kNominated;
  }
  return plan;
}

bool StillSound(Cluster& cluster, const Plan& plan, const std::vector<PendingPod>& preemptors, Packer& packer,
                WallTime now) {
  const Ledger::Transaction trial(cluster.ledger);
  for (const Booking& place : plan.places) cluster.ledger.Release(place.pod->meta.uid);
  ReleaseLeavers(cluster, plan.victims);
  VictimRules rules(cluster, preemptors, now);

  std::vector<Victim> remaining;
  std::set<std::string> broken_gangs;  // Their eviction has begun, and stopping would leave half a gang.
  for (const Victim& victim : plan.victims) {
    if (const Booking* booking = cluster.ledger.Find(victim.pod->meta.uid)) {
      rules.Note(*booking);
      remaining.push_back(victim);
    } else if (victim.with_gang) {
      broken_gangs.insert(victim.pod->group_key);
    }
  }
  const auto allowed = rules.Complete(PodsOf(remaining));
  if (!allowed || allowed->size() != remaining.size()) return false;
  if (!FitsWithout(cluster, plan.places, remaining, packer)) return false;
  if (!remaining.empty() && broken_gangs.empty() &&
      !PlaceGang(cluster, preemptors, preemptors.size(), packer, When::kAfterCleanup).empty()) {
    return false;
  }
  return std::ranges::none_of(remaining, [&](const Victim& victim) {
    if (broken_gangs.contains(victim.pod->group_key)) return false;
    return FitsWithout(cluster, plan.places, Sparing(remaining, victim), packer);
  });
}

}  // namespace allot
