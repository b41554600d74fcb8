#include "operator/placement/plan.h"

#include <algorithm>

#include "operator/placement/departure.h"
#include "operator/placement/moves.h"
#include "operator/placement/victim_search.h"

namespace allot {
namespace {

// Supposes each of them in turn, as far as they fit.
bool AssumeAll(Cluster& cluster, std::span<const Booking* const> places, Packer& packer) {
  return std::ranges::all_of(places, [&](const Booking* place) {
    const NodeBook* book = cluster.ledger.FindNode(place->node);
    Fitter fitter(cluster, {.pod = place->pod, .vouched = false}, packer, When::kAfterCleanup);
    if (book == nullptr || fitter.Verify(*book, place->grants) != Reason::kFits) return false;
    cluster.ledger.Assume(*place);
    return true;
  });
}

std::vector<const Booking*> PlacesOf(const Plan& plan) {
  std::vector<const Booking*> places;
  places.reserve(plan.places.size());
  for (const Booking& place : plan.places) places.push_back(&place);
  return places;
}

bool AnyVictimStays(const Ledger& ledger, const Plan& plan) {
  return std::ranges::any_of(
      plan.victims, [&ledger](const Victim& victim) { return ledger.Find(victim.pod->meta.uid) != nullptr; });
}

// What is spared together: one pod, or a gang that goes whole.
std::vector<std::vector<Booking>> UnitsOf(const Ledger& ledger, std::vector<Victim> victims,
                                          const std::set<std::string>& broken) {
  std::ranges::sort(victims, {}, [](const Victim& victim) { return DearnessOf(*victim.pod); });
  std::vector<std::vector<Booking>> units;
  std::map<std::string_view, std::size_t> of_gang;
  for (const Victim& victim : victims) {
    if (broken.contains(victim.pod->group_key)) continue;
    const std::size_t unit = victim.with_gang
                                 ? of_gang.try_emplace(victim.pod->group_key, units.size()).first->second
                                 : units.size();
    if (unit == units.size()) units.emplace_back();
    units[unit].push_back(*ledger.Find(victim.pod->meta.uid));
  }
  return units;
}

// What is left of a broken gang can do no work, and goes even if it now fits in its queue's quota.
bool RulesAllow(const Cluster& cluster, std::span<const Victim> victims,
                const std::set<std::string>& broken_gangs, std::span<const PendingPod> preemptors,
                WallTime now) {
  std::vector<PodPtr> judged;
  const FairShares shares(cluster);
  VictimRules rules(cluster, shares, preemptors, now);
  for (const Victim& victim : victims) {
    const Booking& booking = *cluster.ledger.Find(victim.pod->meta.uid);
    if (!broken_gangs.contains(victim.pod->group_key)) {
      rules.Note(booking);
      judged.push_back(victim.pod);
    } else if (const Protection protection = rules.ProtectionOf(booking);
               protection != Protection::kNone &&
               (protection != Protection::kQuota || !booking.pod->scheduling->preemptible)) {
      return false;
    }
  }
  const auto allowed = rules.Complete(judged);
  return allowed && allowed->size() == judged.size();
}

}  // namespace

void ReleaseLeavers(Cluster& cluster, WallTime now, std::span<const Victim> keep) {
  std::set<std::string> leaving = cluster.condemned;
  for (const Victim& victim : keep) leaving.erase(victim.pod->meta.uid);
  for (const std::string& uid : cluster.ledger.terminating()) {
    const Departure departure = DepartureOf(cluster, *cluster.ledger.Find(uid)->pod, now);
    if (departure == Departure::kLeaving) leaving.insert(uid);
    if (departure == Departure::kStuck) leaving.erase(uid);
  }
  for (const std::string& uid : leaving) cluster.ledger.Release(uid);
}

bool HasStuckReservation(const Cluster& cluster, const NodeBook& book, WallTime now) {
  const auto stuck = [&](const PodPtr& pod) { return DepartureOf(cluster, *pod, now) == Departure::kStuck; };
  return book.idle_reservations > 0 && std::ranges::any_of(book.gpus, [&](const Gpu& gpu) {
           return gpu.Idle() && std::ranges::any_of(gpu.reservations, stuck);
         });
}

bool Fits(Cluster& cluster, const Plan& plan, Packer& packer) {
  const Ledger::Transaction trial(cluster.ledger);
  for (const Victim& victim : plan.victims) cluster.ledger.Release(victim.pod->meta.uid);
  return AssumeAll(cluster, PlacesOf(plan), packer);
}

// With the plan supposed to be carried out, each victim is put back and the places that this could upset are
// checked again. In a large plan without rules between pods, those are the ones on its node; and the last,
// which answers for the caps.
Plan SpareUnneeded(Cluster& cluster, Plan plan, Packer& packer, const std::set<std::string>& broken) {
  Ledger& ledger = cluster.ledger;
  const std::vector<std::vector<Booking>> units = UnitsOf(ledger, plan.victims, broken);
  std::map<std::string_view, std::vector<const Booking*>> by_node;
  bool local = plan.places.size() > kLargeGang;
  for (const Booking& place : plan.places) {
    by_node[place.node].push_back(&place);
    local = local && !place.pod->peers && ledger.peers().Repelling(*place.pod).empty();
  }
  const auto upset_by = [&](const std::vector<Booking>& unit) {
    if (!local) return PlacesOf(plan);
    std::set<const Booking*> places{&plan.places.back()};
    for (const Booking& back : unit) places.insert(by_node[back.node].begin(), by_node[back.node].end());
    return std::vector(places.begin(), places.end());
  };

  const Ledger::Transaction trial(ledger);
  for (const Victim& victim : plan.victims) ledger.Release(victim.pod->meta.uid);
  for (const Booking& place : plan.places) ledger.Assume(place);
  std::set<std::string_view> spared;
  for (const std::vector<Booking>& unit : units) {
    Ledger::Transaction put_back(ledger);
    const std::vector<const Booking*> places = upset_by(unit);
    for (const Booking* place : places) ledger.Release(place->pod->meta.uid);
    for (const Booking& back : unit) ledger.Assume(back);
    if (!AssumeAll(cluster, places, packer)) continue;
    put_back.Commit();
    for (const Booking& back : unit) spared.insert(back.pod->meta.uid);
  }
  std::erase_if(plan.victims,
                [&spared](const Victim& victim) { return spared.contains(victim.pod->meta.uid); });
  return plan;
}

bool IsRipe(Cluster& cluster, const Plan& plan, Packer& packer) {
  Ledger& ledger = cluster.ledger;
  const auto nominated = [&ledger](const Booking& place) {
    return ledger.IsAt(place.pod->meta.uid, Stage::kNominated);
  };
  if (AnyVictimStays(ledger, plan) || !std::ranges::all_of(plan.places, nominated)) return false;
  const Ledger::Transaction trial(ledger);
  for (const Booking& place : plan.places) ledger.Release(place.pod->meta.uid);
  return std::ranges::all_of(plan.places, [&](const Booking& place) {
    if (VerifyBooking(cluster, place, packer) != Reason::kFits ||
        PeerFit(cluster, *place.pod).Check(*ledger.FindNode(place.node)) != Reason::kFits ||
        TopologyFit(cluster, *place.pod).Check(*ledger.FindNode(place.node)) != Reason::kFits)
      return false;
    ledger.Hold(place);
    return !CapPassedBy(cluster, *ledger.Find(place.pod->meta.uid));
  });
}

bool StillSound(Cluster& cluster, const Plan& plan, const std::vector<PendingPod>& preemptors, Packer& packer,
                WallTime now) {
  if (plan.IsOfMoves() && !MovesHold(cluster, plan.victims, packer, now)) return false;
  const Ledger::Transaction trial(cluster.ledger);
  for (const Booking& place : plan.places) {
    cluster.ledger.Release(place.pod->meta.uid);
    if (HasStuckReservation(cluster, *cluster.ledger.FindNode(place.node), now)) return false;
  }
  ReleaseLeavers(cluster, now, plan.victims);

  Plan rest{plan.places};
  std::set<std::string> broken_gangs;  // Their eviction has begun, and stopping would leave half a gang.
  for (const Victim& victim : plan.victims) {
    const Booking* booking = cluster.ledger.Find(victim.pod->meta.uid);
    if (booking != nullptr && DepartureOf(cluster, *booking->pod, now) != Departure::kStuck) {
      rest.victims.push_back(victim);
    } else if (victim.with_gang) {
      broken_gangs.insert(victim.pod->group_key);
    }
  }
  if (!Fits(cluster, rest, packer)) return false;
  // A plan is not ripe while a victim stays, so if the room has come without a stuck one, it is in the way.
  if (rest.victims.empty()) return !AnyVictimStays(cluster.ledger, plan);

  if (!plan.IsOfMoves() && !RulesAllow(cluster, rest.victims, broken_gangs, preemptors, now)) return false;
  if (broken_gangs.empty() &&
      !PlaceGang(cluster, preemptors, preemptors.size(), packer, When::kAfterCleanup).empty())
    return false;
  return SpareUnneeded(cluster, rest, packer, broken_gangs).victims.size() == rest.victims.size();
}

}  // namespace allot
