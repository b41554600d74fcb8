#include "reconcilers/eviction/reclaimer.h"

#include <algorithm>

#include "operator/codec/plan_codec.h"
#include "operator/model/keys.h"
#include "operator/placement/departure.h"
#include "operator/placement/victim_search.h"

namespace allot {
namespace {

// How long a stored plan waits for kube-scheduler to ask about its preemptors again.
constexpr Duration kRestoredPlanPatience = 20s;
constexpr std::size_t kMostChecks = 16;  // For one plan.

Eviction EvictionFor(const Plan& plan, const Victim& victim) {
  const Pod& preemptor = *plan.places.front().pod;
  // The victim's namespace reads this, and is to learn no other's names.
  const bool own = preemptor.meta.ns == victim.pod->meta.ns;
  const std::string whom = plan.places.size() > 1
                               ? (own ? "gang " + preemptor.group_key : "a gang of another namespace")
                               : (own ? "pod " + preemptor.meta.Key() : "a pod of another namespace");
  const auto because = [&](std::string_view cause, std::string_view why) -> Eviction {
    return {victim.pod->meta, cause,
            fmt::format("Evicted to make room for {}: {}{}", whom, why,
                        victim.with_gang ? ", and this pod's gang leaves as a whole" : "")};
  };
  switch (victim.cause) {
    case Victim::Cause::kPriority:
      return because("priority", fmt::format("its priority is {} and this pod's is {}", preemptor.priority,
                                             victim.pod->priority));
    case Victim::Cause::kBorrowed:
      return because("reclaim", fmt::format("{} takes back what queue {} had borrowed",
                                            own ? "queue " + Quote(preemptor.scheduling->queue) : "its queue",
                                            Quote(victim.pod->scheduling->queue)));
    case Victim::Cause::kLoan: return because("loan", "this pod was lent room that was being kept for it");
    case Victim::Cause::kMove: break;
  }
  return because("move", "this pod's replacement has room on node " + victim.room->node);
}

}  // namespace

Reclaimer::Reclaimer(Context& context, Rooms& rooms, Lookup lookup)
    : context_(context),
      rooms_(rooms),
      lookup_(std::move(lookup)),
      truces_(context),
      queue_(context.loop, "eviction", 8, [this](std::string key) { return Reconcile(std::move(key)); }),
      scope_(context.loop) {
  DeclareEvictionMetrics(context.metrics);
  const auto find = [this](const std::string& key, std::string_view uid) {
    const Booking* entry = context_.ledger.Find(uid);
    const PodPtr pod = context_.caches.pods.Find(entry != nullptr ? entry->pod->meta.Key() : key);
    return pod && pod->meta.uid == uid ? pod : nullptr;
  };
  const auto booked = [this](const Booking& place) {
    return context_.ledger.Find(place.pod->meta.uid) != nullptr;
  };
  for (const auto& [uid, pod] : context.cluster.pending()) {
    if (pod->scheduling->plan.empty()) continue;
    const std::string key = PlanKeyOf(*pod);
    stored_on_[key] = pod->meta;
    queue_.Add(key);
    std::optional<Plan> plan = ReadPlan(pod->scheduling->plan, find);
    if (!plan || cases_.contains(key) || std::ranges::any_of(plan->places, booked)) continue;
    Start(key, std::move(*plan));
    cases_.at(key).under_way = true;
  }
}

std::string Reclaimer::PlanKeyOf(const Pod& pod) const {
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  return gang && !gang->Started() ? gang->key : pod.meta.uid;
}

void Reclaimer::Start(const std::string& key, Plan plan) {
  for (const Booking& place : plan.places) context_.ledger.Nominate(place);
  for (const Victim& victim : plan.victims) context_.cluster.condemned.insert(victim.pod->meta.uid);
  rooms_.Hold(plan.victims);
  cases_[key] = {std::move(plan), ++serial_, context_.loop.Now()};
  queue_.Add(key);
}

void Reclaimer::Drop(const std::string& key) {
  const auto dropped = cases_.extract(key);
  if (!dropped) return;
  for (const Booking& place : dropped.mapped().plan.places) {
    if (context_.ledger.IsAt(place.pod->meta.uid, Stage::kNominated))
      context_.ledger.Release(place.pod->meta.uid);
  }
  for (const Victim& victim : dropped.mapped().plan.victims)
    context_.cluster.condemned.erase(victim.pod->meta.uid);
  rooms_.Cancel(dropped.mapped().plan.victims);
  if (dropped.mapped().under_way) truces_.Note(dropped.mapped().plan);
  queue_.Add(key);
}

const Plan* Reclaimer::Find(const std::string& key) const {
  const auto found = cases_.find(key);
  return found == cases_.end() ? nullptr : &found->second.plan;
}

Task<Reconciled> Reclaimer::Reconcile(std::string key) {
  if (!cases_.contains(key)) co_return co_await EraseStored(key);
  const Case current = cases_.at(key);
  const Verdict verdict = Check(current);
  if (verdict == Verdict::kUnsound) Drop(key);
  if (verdict != Verdict::kSound || NextEvictions(current.plan).empty())
    co_return Next::After(1s + 2ms * std::ssize(current.plan.places));

  stored_on_[key] = current.plan.places.front().pod->meta;
  bool evicting = false;
  const auto batch = [&] {
    DropOrphans();
    std::vector<Eviction> evictions;
    if (IsCurrent(key, current) && Check(current) == Verdict::kSound) evictions = NextEvictions(current.plan);
    evicting = !evictions.empty();
    if (evicting) cases_.at(key).under_way = true;
    for (const Eviction& eviction : evictions) rooms_.Open(eviction.pod);
    return evictions;
  };
  const Result<> outcome =
      co_await ExecutePlan(context_, StoreAndCatchUp(key, current), batch, Recheck::kNever);
  if (outcome || !IsCurrent(key, current)) co_return Next::After(0s);
  if (evicting || Check(current) == Verdict::kUnsound) Drop(key);
  co_return Fail(outcome);
}

bool Reclaimer::IsCurrent(const std::string& key, const Case& current) const {
  return cases_.contains(key) && cases_.at(key).serial == current.serial;
}

// After this, nothing that the check reads is older than the decision to evict.
Task<Result<>> Reclaimer::StoreAndCatchUp(std::string key, Case current) {
  const Plan& plan = current.plan;
  if (!current.rehearsed) {
    if (Result<> allowed = co_await RehearseEvictions(context_, scope_, PodsOf(plan.victims)); !allowed)
      co_return allowed;
    if (IsCurrent(key, current)) cases_.at(key).rehearsed = true;
  }
  const Meta& preemptor = plan.places.front().pod->meta;
  std::set<std::string> nodes;
  std::set<std::string> namespaces{preemptor.ns};
  for (const Booking& place : plan.places) nodes.insert(place.node);
  for (const Victim& victim : plan.victims) {
    if (!victim.room) continue;
    nodes.insert(victim.room->node);
    namespaces.insert(victim.pod->meta.ns);
  }
  co_return co_await CatchUpWith(context_, nodes, namespaces,
                                 MetadataPatch::For(preemptor).Annotate(keys::kPlan, PlanJson(plan)));
}

Task<Reconciled> Reclaimer::EraseStored(std::string key) {
  if (!stored_on_.contains(key)) co_return Next::OnChange();
  // A preemptor that has got its place loses the annotation in the binder's first write.
  const PodPtr pod = context_.Current(stored_on_.at(key));
  if (pod && context_.ledger.Find(pod->meta.uid) != nullptr && pod->bindable()) co_return Next::After(5s);
  if (pod && !pod->scheduling->plan.empty()) {
    const Written reply = co_await context_.caches.pods.Patch(
        MetadataPatch::For(pod->meta).Annotate(keys::kPlan, std::nullopt));
    if (!reply.ok()) co_return Fail(reply.Outcome("erasing the plan of pod"));
  }
  stored_on_.erase(key);
  co_return Next::OnChange();
}

bool Reclaimer::StillWaits(const Plan& plan) const {
  return std::ranges::all_of(plan.places, [this](const Booking& place) {
    const Booking* entry = context_.ledger.Find(place.pod->meta.uid);
    return entry != nullptr && entry->stage == Stage::kNominated && entry->pod->bindable() &&
           Admit(context_.cluster, *entry->pod) == Reason::kFits;
  });
}

// One plan counts on another's victims, which will not leave if its preemptors have. That one's own worker
// may be held up in a call.
void Reclaimer::DropOrphans() {
  std::vector<std::string> orphans;
  for (const auto& [key, other] : cases_) {
    if (!StillWaits(other.plan)) orphans.push_back(key);
  }
  for (const std::string& key : orphans) Drop(key);
}

bool Reclaimer::HasLeft(const Victim& victim) const {
  const Booking* entry = context_.ledger.Find(victim.pod->meta.uid);
  if (entry == nullptr) return true;
  const Departure departure = DepartureOf(context_.cluster, *entry->pod, context_.loop.WallNow());
  return departure == Departure::kLeaving || departure == Departure::kStuck;
}

Reclaimer::Verdict Reclaimer::Check(const Case& current) {
  if (!context_.caches.Unreadable().empty()) return Verdict::kUnsound;
  // A gang that we have broken goes whole. One that has lost a member otherwise is judged anew.
  const auto shrunk = [this](const Victim& victim) { return victim.with_gang && HasLeft(victim); };
  if (!current.under_way && std::ranges::any_of(current.plan.victims, shrunk)) return Verdict::kUnsound;
  if (!StillWaits(current.plan)) return Verdict::kUnsound;
  const std::optional<std::vector<PendingPod>> known = lookup_(current.plan);
  if (!known)
    return context_.loop.Now() - current.began < kRestoredPlanPatience ? Verdict::kTooEarly
                                                                       : Verdict::kUnsound;
  const std::vector<PendingPod>& preemptors = *known;
  for (std::size_t i = 0; i < preemptors.size(); ++i) {
    if (!preemptors[i].nodes->StillContains(*context_.ledger.FindNode(current.plan.places[i].node)))
      return Verdict::kUnsound;
  }
  const std::optional<Gang> gang = context_.cluster.GangOf(*preemptors.front().pod);
  if (gang && (gang->spec_missing || gang->Missing() > std::ssize(preemptors))) return Verdict::kUnsound;
  const auto sound = [&] {
    return StillSound(context_.cluster, current.plan, preemptors, context_.packer, context_.loop.WallNow());
  };
  if (sound()) return Verdict::kSound;
  // A later plan may count on what this one frees to spare, and take the queue past its quota with that.
  const Ledger::Transaction trial(context_.ledger);
  bool overtaken = false;
  for (const auto& [key, other] : cases_) {
    for (const Booking& place :
         other.serial > current.serial ? std::span(other.plan.places) : std::span<const Booking>()) {
      if (!context_.ledger.IsAt(place.pod->meta.uid, Stage::kNominated)) continue;
      context_.ledger.Release(place.pod->meta.uid);
      overtaken = true;
    }
  }
  return overtaken && sound() ? Verdict::kSound : Verdict::kUnsound;
}

std::vector<Eviction> Reclaimer::NextEvictions(const Plan& plan) const {
  const Cluster& cluster = context_.cluster;
  const std::size_t batch = (plan.victims.size() + kMostChecks - 1) / kMostChecks;
  std::vector<Eviction> evictions;
  std::set<std::string_view> gangs;
  for (const Victim& victim : plan.victims) {
    const Booking* entry = cluster.ledger.Find(victim.pod->meta.uid);
    if (HasLeft(victim) || !entry->pod->scheduling) continue;
    // A gang that has begun to go is of no use, even if its preemptor finds room before the last has.
    if (evictions.size() >= batch && !(victim.with_gang && gangs.contains(victim.pod->group_key))) continue;
    if (victim.with_gang) gangs.insert(victim.pod->group_key);
    const bool slow = DepartureOf(cluster, *entry->pod, context_.loop.WallNow()) == Departure::kLingering ||
                      entry->pod->scheduling->grace > cluster.max_grace_period;
    evictions.push_back(EvictionFor(plan, victim));
    if (slow) evictions.back().grace = cluster.max_grace_period;
  }
  return evictions;
}

}  // namespace allot
