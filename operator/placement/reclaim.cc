#include "operator/placement/reclaim.h"

#include <algorithm>

#include "operator/placement/decide.h"
#include "operator/placement/victim_bound.h"
#include "operator/placement/victim_search.h"

namespace allot {
namespace {

constexpr std::size_t kLargestExactGangSearch = 24;  // Possible victims.
constexpr std::size_t kMostMemberByMember = 16;
constexpr std::size_t kDomainsToPlanIn = 8;
constexpr int kTrialsPerPod = 128;
constexpr std::size_t kNodesPerPlan = 1000;
constexpr std::size_t kMostPayersRanked = 1000;
constexpr std::size_t kSparePayers = 16;
constexpr int kRivalsSeen = 200;
constexpr int kRivalsTried = 8;  // A gang counts as half of them.

using Victims = std::vector<Victim>;

class Planner {
 public:
  Planner(Cluster& cluster, VictimRules& rules, const std::vector<PendingPod>& preemptors, std::size_t needed,
          Packer& packer, WallTime now, std::vector<Trial>* trials)
      : cluster_(cluster),
        ledger_(cluster.ledger),
        rules_(rules),
        preemptors_(preemptors),
        needed_(needed),
        packer_(packer),
        now_(now),
        trials_(trials) {}

  std::optional<Plan> Run() {
    std::optional<Plan> plan = needed_ > kMostMemberByMember ? NodeByNode() : MemberByMember();
    // A later member's victims can upset the spread of an earlier one.
    if (plan && !Fits(cluster_, *plan, packer_)) plan.reset();
    if (plan) PutBackUnneeded(*plan);
    if (preemptors_.size() > 1) SearchWholeGang(plan);
    return plan;
  }

 private:
  struct Found {
    const NodeBook* book = nullptr;
    Victims victims;  // With the earlier ones.
  };

  std::vector<Booking> Place() {
    return PlaceGang(cluster_, preemptors_, needed_, packer_, When::kAfterCleanup);
  }

  // Where not every node can be tried, each plan begins at another.
  [[nodiscard]] const NodeBook* NthNode(std::size_t n) const {
    const auto& books = ledger_.nodes();
    const std::size_t start = books.size() > kTrialsPerPod ? now_.time_since_epoch().count() : 0;
    return books[(start + n) % books.size()].get();
  }

  void Release(std::span<const Victim> victims) {
    for (const Victim& victim : victims) ledger_.Release(victim.pod->meta.uid);
  }

  std::optional<Plan> MemberByMember() {
    const Ledger::Transaction preemptor_trial(ledger_);
    Plan plan;
    for (std::size_t i = 0; i < preemptors_.size() && plan.places.size() < needed_; ++i) {
      if (preemptors_.size() - i < needed_ - plan.places.size() || i > 2 * kMostMemberByMember) break;
      std::optional<Booking> place =
          needed_ > 1 ? PlacePod(cluster_, preemptors_[i], packer_, When::kAfterCleanup) : std::nullopt;
      if (!place) place = EvictFor(preemptors_[i], plan.victims);
      if (!place) continue;
      ledger_.Assume(*place);
      plan.places.push_back(std::move(*place));
    }
    return plan.places.size() == needed_ ? std::optional(std::move(plan)) : std::nullopt;
  }

  // Adds to the victims, and takes them out of the ledger.
  std::optional<Booking> EvictFor(const PendingPod& preemptor, Victims& victims) {
    std::optional<Found> best = OnCheapestNode(preemptor, victims);
    // What stands in its way need not be on the node that it goes to.
    if (std::optional<Found> other = FromAnywhere(preemptor, victims);
        other && (!best || CostOf(other->victims) < CostOf(best->victims)))
      best = std::move(other);
    if (!best) return std::nullopt;

    Ledger::Transaction evictions(ledger_);
    Release(best->victims);
    Fitter fitter(cluster_, preemptor, packer_, When::kAfterCleanup);
    if (fitter.Try(*best->book) != Reason::kFits) return std::nullopt;
    evictions.Commit();
    victims = std::move(best->victims);
    return fitter.Take(Stage::kHeld);
  }

  // Each node is tried in a transaction of its own, with victims on that node alone.
  std::optional<Found> OnCheapestNode(const PendingPod& preemptor, const Victims& victims) {
    Fitter fitter(cluster_, preemptor, packer_, When::kAfterCleanup);
    const EvictionCost settled = CostOf(victims);
    const EvictionCost unbeatable{std::max(settled.rank, ledger_.LowestRank()), settled.count + 1};
    std::optional<Found> best;
    std::optional<EvictionCost> to_beat;
    std::vector<const Booking*> takeable;
    int trials_left = kTrialsPerPod;
    std::size_t nodes_left = std::max<std::size_t>(kNodesPerPlan / needed_, kTrialsPerPod);
    for (std::size_t i = 0; i < ledger_.nodes().size() && trials_left > 0 && nodes_left > 0; ++i) {
      const NodeBook* book = NthNode(i);
      if (book == nullptr || !book->node || !preemptor.nodes->StillContains(*book)) continue;
      --nodes_left;
      takeable.clear();
      for (const Booking* booking : book->bookings) {
        if ((!to_beat || booking->pod->rank() <= to_beat->rank) && rules_.MayTake(*booking))
          takeable.push_back(booking);
      }
      const std::size_t fewest =
          takeable.empty() ? kImpossible : FewestVictims(*book, *preemptor.pod, takeable);
      if (fewest == kImpossible ||
          (to_beat && !CouldBeat(*to_beat, settled, *book, *preemptor.pod, takeable, fewest)))
        continue;

      --trials_left;
      auto found = SearchVictims(ledger_, rules_, FitsOn(fitter, *book), takeable, victims, to_beat, fewest);
      if (trials_ != nullptr) trials_->push_back({book->name, takeable.size(), found.has_value()});
      if (!found) continue;
      to_beat = CostOf(*found);
      best = {book, *std::move(found)};
      if (*to_beat <= unbeatable) break;
    }
    return best;
  }

  static std::function<bool()> FitsOn(Fitter& fitter, const NodeBook& book) {
    return [&fitter, &book] {
      fitter.RereadCaps();
      return fitter.Try(book) == Reason::kFits;
    };
  }

  static bool CouldBeat(EvictionCost best, EvictionCost settled, const NodeBook& book, const Pod& pod,
                        std::vector<const Booking*> takeable, std::size_t fewest) {
    if (settled.count + fewest < best.count) return true;
    std::erase_if(takeable, [&best](const Booking* booking) { return booking->pod->rank() >= best.rank; });
    return settled.rank < best.rank && !takeable.empty() && FewestVictims(book, pod, takeable) != kImpossible;
  }

  // First finds a node by its room alone. Then looks all over the cluster for the pods that fill the
  // preemptor's caps, or that a rule between pods sets against it there.
  std::optional<Found> FromAnywhere(const PendingPod& preemptor, const Victims& victims) {
    const Pod& pod = *preemptor.pod;
    const std::vector<Cap> caps = CapsOf(cluster_, pod);
    const bool capped = !caps.empty() && FirstPassed(caps, MostPrice(cluster_, pod)) != nullptr;
    std::optional<Found> best;
    for (const bool ruled : {true, false}) {
      PendingPod unbound = preemptor;
      unbound.capped = false;
      unbound.ruled = ruled;
      if (ruled ? !capped : PeerFit(cluster_, pod).empty()) continue;
      for (int tries = ruled ? 1 : kDomainsToPlanIn; tries > 0; --tries) {
        const std::optional<Booking> free = PlacePod(cluster_, unbound, packer_, When::kAfterCleanup);
        std::optional<Found> found =
            free ? Found{ledger_.FindNode(free->node), victims} : OnCheapestNode(unbound, victims);
        if (!found) break;
        auto others = std::make_shared<NodeSet>(*unbound.nodes);
        others->Remove(found->book->index);
        unbound.nodes = std::move(others);
        if (ClearTheWay(preemptor, *found) && (!best || CostOf(found->victims) < CostOf(best->victims)))
          best = std::move(found);
      }
    }
    return best;
  }

  bool ClearTheWay(const PendingPod& preemptor, Found& found) {
    const Ledger::Transaction trial(ledger_);
    Release(found.victims);
    Fitter fitter(cluster_, preemptor, packer_, When::kAfterCleanup);
    if (fitter.Try(*found.book) == Reason::kFits) return true;
    std::optional<Victims> all = SearchVictims(
        ledger_, rules_, FitsOn(fitter, *found.book),
        InTheWay(*preemptor.pod, MostPrice(cluster_, *preemptor.pod), found.book), found.victims, {}, 1);
    if (!all) return false;
    found.victims = *std::move(all);
    return true;
  }

  // The possible victims that the rules between pods count against it there; and of those under the caps that
  // it would pass, the cheapest: twice as many as it takes, and some to spare.
  std::vector<const Booking*> InTheWay(const Pod& pod, const Usage& price, const NodeBook* target) {
    std::vector<Cap> caps = CapsOf(cluster_, pod);
    std::erase_if(caps, [&price](const Cap& cap) { return cap.Admits(price.Of(cap.resource)); });
    const PeerFit peers(cluster_, pod);
    std::vector<const Booking*> found;
    std::vector<const Booking*> payers;
    const bool ruled = target != nullptr && !peers.empty();
    const auto enough = [&] { return caps.empty() || payers.size() > kMostPayersRanked + 8 * needed_; };
    for (std::size_t i = 0; i < ledger_.nodes().size() && (ruled || !enough()); ++i) {
      const NodeBook* book = NthNode(i);
      if (book == nullptr) continue;
      for (const Booking* booking : book->bookings) {
        const auto holds_it = [&](const Cap& cap) { return IsUnder(cluster_, *booking->pod, cap, pod); };
        const bool opposes = ruled && peers.Opposes(*booking->pod, *book, *target);
        if ((opposes || std::ranges::any_of(caps, holds_it)) && rules_.MayTake(*booking))
          (opposes ? found : payers).push_back(booking);
      }
    }
    std::ranges::sort(payers, std::greater(),
                      [](const Booking* booking) { return DearnessOf(*booking->pod); });
    Usage freed;
    const auto covered = [&](const Cap& cap) {
      return freed.Of(cap.resource) >= 2 * (cap.used + price.Of(cap.resource) - cap.most);
    };
    for (std::size_t spare = 0; const Booking* payer : payers) {
      if (std::ranges::all_of(caps, covered) && ++spare > kSparePayers) break;
      rules_.Note(*payer);
      if (!rules_.Complete({&payer->pod, 1})) continue;
      freed.Add(ledger_.ChargeOf(*payer));
      found.push_back(payer);
    }
    return found;
  }

  // Clears the caps, fills the room that there is, and then empties the cheapest nodes as far as the rules
  // allow, one by one.
  std::optional<Plan> NodeByNode() {
    const Ledger::Transaction preemptor_trial(ledger_);
    std::set<const NodeSet*> offers;
    for (const PendingPod& preemptor : preemptors_) offers.insert(preemptor.nodes.get());
    std::vector<std::pair<EvictionCost, const NodeBook*>> books;
    for (const auto& book : ledger_.nodes()) {
      const auto has_it = [&book](const NodeSet* nodes) { return nodes->StillContains(*book); };
      if (!book || !book->node || std::ranges::none_of(offers, has_it)) continue;
      EvictionCost cost;
      for (const Booking* booking : book->bookings) {
        if (rules_.MayTake(*booking)) cost = {std::max(cost.rank, booking->pod->rank()), cost.count + 1};
      }
      books.emplace_back(cost, book.get());
    }
    std::ranges::sort(books, {}, [](const auto& book) { return std::pair(book.first, book.second->index); });

    Plan plan;
    // The smallest, as far as there are more than are needed.
    const std::span<const PendingPod> members = std::span(preemptors_).last(needed_);
    const auto fill = [&](const NodeBook& book) {
      const std::size_t before = plan.places.size();
      for (const PendingPod& member : members.subspan(before)) {
        Fitter fitter(cluster_, member, packer_, When::kAfterCleanup);
        if (!member.nodes->StillContains(book) || fitter.Try(book) != Reason::kFits) break;
        ledger_.Assume(plan.places.emplace_back(fitter.Take(Stage::kHeld)));
      }
      return plan.places.size() > before;
    };
    std::map<std::string, int> refusals;  // By queue.
    Usage price;
    for (const PendingPod& member : members) price.Add(MostPrice(cluster_, *member.pod));
    plan.victims = AllAllowed(InTheWay(*members.front().pod, price, nullptr), {}, refusals);
    Release(plan.victims);
    for (const auto& [cost, book] : books) fill(*book);
    for (const auto& [cost, book] : books) {
      if (plan.places.size() == needed_) break;
      Victims victims = cost.count > 0 ? AllAllowed(book->bookings, plan.victims, refusals) : Victims();
      Ledger::Transaction evictions(ledger_);
      Release(victims);
      if (!fill(*book)) continue;
      evictions.Commit();
      if (!victims.empty()) plan.victims = std::move(victims);
    }
    return plan.places.size() == needed_ ? std::optional(std::move(plan)) : std::nullopt;
  }

  // The settled victims and as many of these as the rules allow, or none if that is no more. A
  // queue that has refused several has given all that it has borrowed.
  Victims AllAllowed(std::span<const Booking* const> candidates, const Victims& settled,
                     std::map<std::string, int>& refusals) {
    constexpr int kMostRefusals = 16;
    std::vector<PodPtr> more;
    for (const Booking* booking : candidates) {
      if (rules_.ProtectionOf(*booking) != Protection::kNone ||
          refusals[booking->pod->scheduling->queue] > kMostRefusals)
        continue;
      rules_.Note(*booking);
      more.push_back(booking->pod);
    }
    if (more.empty()) return {};
    std::vector<PodPtr> chosen = PodsOf(settled);
    chosen.insert(chosen.end(), more.begin(), more.end());
    if (std::optional<Victims> all = rules_.Complete(chosen)) return *std::move(all);

    Victims allowed;
    chosen.resize(settled.size());
    for (const PodPtr& pod : more) {
      chosen.push_back(pod);
      if (std::optional<Victims> some = rules_.Complete(chosen)) {
        allowed = *std::move(some);
      } else {
        ++refusals[pod->scheduling->queue];
        chosen.pop_back();
      }
    }
    return allowed;
  }

  // Victims taken for a later member can make those of an earlier one unnecessary, also by moving it.
  void PutBackUnneeded(Plan& plan) {
    plan = SpareUnneeded(cluster_, std::move(plan), packer_);
    if (needed_ == 1 || plan.victims.size() > kLargestExactGangSearch) return;
    for (const Victim& spared : Victims(plan.victims)) {
      Victims rest = plan.victims;
      std::erase_if(rest, [&spared](const Victim& victim) {
        return victim.pod == spared.pod ||
               (spared.with_gang && victim.pod->group_key == spared.pod->group_key);
      });
      if (rest.size() == plan.victims.size()) continue;
      if (std::optional<Plan> smaller = PlanWith(std::move(rest)))
        plan = SpareUnneeded(cluster_, *std::move(smaller), packer_);
    }
  }

  void SearchWholeGang(std::optional<Plan>& plan) {
    if (needed_ > kMostMemberByMember) return;
    std::vector<const Booking*> takeable;
    for (const auto& book : ledger_.nodes()) {
      if (!book) continue;
      std::ranges::copy_if(book->bookings, std::back_inserter(takeable),
                           [this](const Booking* booking) { return rules_.MayTake(*booking); });
      if (takeable.size() > kLargestExactGangSearch) return;
    }
    const std::optional<EvictionCost> to_beat = plan ? std::optional(CostOf(plan->victims)) : std::nullopt;
    auto victims =
        SearchVictims(ledger_, rules_, [this] { return !Place().empty(); }, takeable, {}, to_beat, 1);
    std::optional<Plan> better = victims ? PlanWith(std::move(*victims)) : std::nullopt;
    if (!better) return;
    PutBackUnneeded(*better);
    plan = std::move(better);
  }

  std::optional<Plan> PlanWith(Victims victims) {
    const Ledger::Transaction trial(ledger_);
    Release(victims);
    Plan plan{Place(), std::move(victims)};
    return plan.places.empty() ? std::nullopt : std::optional(std::move(plan));
  }

  Cluster& cluster_;
  Ledger& ledger_;
  VictimRules& rules_;
  const std::vector<PendingPod>& preemptors_;
  const std::size_t needed_;
  Packer& packer_;
  const WallTime now_;
  std::vector<Trial>* trials_;
};

void LeaveOutStuckNodes(const Cluster& cluster, std::vector<PendingPod>& preemptors, WallTime now) {
  for (const auto& book : cluster.ledger.nodes()) {
    if (!book || !HasStuckReservation(cluster, *book, now)) continue;
    for (PendingPod& preemptor : preemptors) {
      auto others = std::make_shared<NodeSet>(*preemptor.nodes);
      others->Remove(book->index);
      preemptor.nodes = std::move(others);
    }
  }
}

std::optional<Plan> CheapestPlan(Cluster& cluster, const FairShares& shares,
                                 std::vector<PendingPod> preemptors, std::size_t needed, Packer& packer,
                                 WallTime now, std::vector<Trial>* trials) {
  const Ledger::Transaction trial(cluster.ledger);
  ReleaseLeavers(cluster, now);
  LeaveOutStuckNodes(cluster, preemptors, now);
  SortForPlacing(preemptors);
  std::optional<Plan> best = Plan{PlaceGang(cluster, preemptors, needed, packer, When::kAfterCleanup)};
  if (best->places.empty()) {
    best.reset();
    const auto may_preempt = [](const PendingPod& preemptor) {
      return preemptor.pod->scheduling->may_preempt;
    };
    if (!std::ranges::all_of(preemptors, may_preempt)) return std::nullopt;
    VictimRules rules(cluster, shares, std::span(preemptors).first(needed), now);
    const auto takeable = [&rules](const Booking& booking) { return rules.MayTake(booking); };
    ForEachDomainToClear(
        cluster, preemptors, needed, takeable, now.time_since_epoch().count(), [&](const auto& confined) {
          std::optional<Plan> plan = Planner(cluster, rules, confined, needed, packer, now, trials).Run();
          if (plan && (!best || CostOf(plan->victims) < CostOf(best->victims))) best = std::move(plan);
          return false;
        });
  }
  for (Booking& place : best ? std::span(best->places) : std::span<Booking>())
    place.stage = Stage::kNominated;
  return best;
}

// Whether, after the plan, something that waits in another queue could evict the preemptors at once. Then the
// victims, which it could not, would take their room back from it, and so on for ever.
bool WouldBeTakenBack(Cluster& cluster, const FairShares& shares, const Plan& plan, Packer& packer,
                      WallTime now) {
  Ledger& ledger = cluster.ledger;
  const Ledger::Transaction trial(ledger);
  for (const Victim& victim : plan.victims) ledger.Release(victim.pod->meta.uid);
  std::set<std::string_view> preemptors;
  for (Booking place : plan.places) {
    preemptors.insert(place.pod->meta.uid);
    place.stage = Stage::kBound;
    ledger.Assume(std::move(place));
  }
  const auto with_nodes = [&](const PodPtr& pod) -> std::optional<PendingPod> {
    if (!pod->scheduling) return std::nullopt;
    const NodeSetPtr reach = cluster.ReachOf(*pod).nodes;
    if (pod->MayBeInGang()) return PendingPod{pod, reach};
    NodeSet taken{std::vector<bool>(reach->members.size()), reach->revision};
    for (const Booking& place : plan.places) {
      if (const NodeBook& book = *ledger.FindNode(place.node); reach->Contains(book))
        taken.members[book.index] = true;
    }
    return PendingPod{pod, std::make_shared<const NodeSet>(std::move(taken))};
  };
  const auto is_preemptor = [&](const Victim& victim) { return preemptors.contains(victim.pod->meta.uid); };
  int tries = kRivalsTried;
  for (int seen = 0; const auto& [uid, rival] : cluster.pending()) {
    if (++seen > kRivalsSeen || tries <= 0) break;
    if (rival->scheduling->queue == plan.places.front().pod->scheduling->queue ||
        ledger.Find(uid) != nullptr || !MayHaveVictims(cluster, shares, *rival))
      continue;
    tries -= rival->MayBeInGang() ? kRivalsTried / 2 : 1;
    const auto request = RequestOf(cluster, *with_nodes(rival), with_nodes, kMostMemberByMember);
    const std::optional<Plan> answer =
        request ? CheapestPlan(cluster, shares, request->members, request->needed, packer, now, nullptr)
                : std::nullopt;
    if (answer && std::ranges::any_of(answer->victims, is_preemptor)) return true;
  }
  return false;
}

}  // namespace

std::optional<Plan> PlanReclaim(Cluster& cluster, const FairShares& shares,
                                std::vector<PendingPod> preemptors, std::size_t needed, Packer& packer,
                                WallTime now, std::vector<Trial>* trials) {
  std::optional<Plan> plan =
      CheapestPlan(cluster, shares, std::move(preemptors), needed, packer, now, trials);
  const bool by_priority =
      plan && std::ranges::count(plan->victims, Victim::Cause::kPriority, &Victim::cause) > 0;
  if (by_priority && !cluster.queues.empty() && WouldBeTakenBack(cluster, shares, *plan, packer, now))
    plan.reset();
  return plan;
}

bool MayHaveVictims(const Cluster& cluster, const FairShares& shares, const Pod& pod) {
  if (!pod.scheduling->may_preempt) return false;
  if (cluster.HasLent(pod.meta.uid) || cluster.HasLent(pod.group_key)) return true;
  const Account* leaf = cluster.queues.LeafOf(pod.scheduling->queue);
  if (leaf == nullptr) return cluster.ledger.LowestRank() < Pod::FullRank(pod.priority) - 1;
  const auto own = cluster.queues.holdings().find(pod.scheduling->queue);
  if (own != cluster.queues.holdings().end() && !own->second.priorities.empty() &&
      own->second.priorities.begin()->first < pod.priority)
    return true;
  // Whoever the lender is, the leaf must stay within what it is due.
  const std::int64_t gpu = LeastPrice(cluster, pod).Of("gpu");
  return gpu == 0 || WithinQuota(*leaf, "gpu", gpu) || leaf->used.Of("gpu") + gpu <= shares.Of(*leaf, "gpu");
}

}  // namespace allot
