#include "operator/preview/rehearsal.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/explain/amount_text.h"
#include "operator/explain/explain.h"
#include "operator/explain/what_if.h"
#include "operator/placement/departure.h"
#include "operator/placement/line.h"
#include "operator/placement/make_room.h"
#include "operator/placement/reclaim.h"
#include "operator/placement/request_list.h"
#include "operator/simulate/sandbox.h"

namespace allot::inspect {
namespace {

constexpr int kMostEvictionsOfAPod = 4;  // No time passes here, so queues could take turns for ever.
constexpr std::size_t kPlansAtOnce = 8;
constexpr std::size_t kArrivalsToRetrace = 256;

std::size_t DigestOfPod(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  return StringHash()(metadata["namespace"].Str() + metadata["labels"].Dump() +
                      metadata["annotations"].Dump() + metadata["ownerReferences"].Dump() +
                      pod["spec"].Dump());
}

bool AwaitsAVolume(const SeenPod& seen) {
  return seen.pod->has_volume_claims &&
         Lower(seen.refusal).find("persistentvolumeclaim") != std::string::npos;
}

// As its controller would hand it in.
std::string RemadePod(JsonView pod) {
  Json json = Copy(pod);
  json.erase("status");
  json["spec"].erase("nodeName");
  for (const char* field : {"resourceVersion", "deletionTimestamp"}) json["metadata"].erase(field);
  json.update({{"apiVersion", "v1"}, {"kind", "Pod"}});
  return Dump(json);
}

std::string WhyEvicted(const Plan& plan, const Victim& victim) {
  const Pod& preemptor = *plan.places.front().pod;
  std::string why = "It is moved";
  if (victim.cause == Victim::Cause::kPriority)
    why = fmt::format("Its priority is {}, against {}", victim.pod->priority, preemptor.priority);
  if (victim.cause == Victim::Cause::kBorrowed)
    why = fmt::format("Queue {} has borrowed", victim.pod->scheduling->queue);
  if (victim.cause == Victim::Cause::kLoan) why = "Its room is on loan";
  return fmt::format("It makes room for {}. {}{}.",
                     plan.places.size() > 1 ? "gang " + preemptor.group_key : preemptor.meta.Key(), why,
                     victim.with_gang ? ", and its gang leaves whole" : "");
}

// Kubernetes frees a claim when the last pod that uses it has gone.
void FreeClaimsOf(Cluster& cluster, const Pod& pod) {
  std::vector<std::string> names{pod.sharing ? pod.sharing->claim : ""};
  for (const ClaimRef& ref : pod.claims) names.push_back(ref.object);
  for (const std::string& name : names) {
    const ResourceClaimPtr claim = cluster.ledger.dra().FindClaim(KeyOf(pod.meta.ns, name));
    if (!claim || !claim->allocated || !claim->freed_with_pods) continue;
    ResourceClaim next = *claim;
    std::erase(next.consumers, pod.meta.uid);
    if (next.consumers.empty()) {
      next.allocated = false;
      next.node.clear();
      next.devices.clear();
    }
    cluster.Observe(std::make_shared<const ResourceClaim>(std::move(next)));
  }
}

}  // namespace

Rehearsal::Rehearsal(Snapshot& snapshot, const SavedObjects& cluster, PodGate& gate)
    : snapshot_(snapshot),
      cluster_(snapshot.cluster),
      stored_(cluster),
      gate_(gate),
      guard_(
          cluster_, snapshot.packer, snapshot.settings, [this] { return Shares(); },
          [this] { return snapshot_.now; }),
      moves_(snapshot.settings.defrag.moves_per_hour) {
  std::vector<PodPtr> arrivals;
  for (const auto& [key, seen] : snapshot.pods) {
    Part& part = parts_[key] = {.json = cluster.Find("v1 Pod", key)->json, .stuck = AwaitsAVolume(*seen)};
    if (seen->pod->bindable()) part.likeness = DigestOfPod(part.json);
    if (const PodPtr pod = snapshot.BookedForm(*seen); pod->scheduling) arrivals.push_back(pod);
  }
  // The operator's packer has learned from these as they came.
  std::ranges::sort(arrivals, ByAge());
  for (std::size_t count = 0; const PodPtr& pod : arrivals) {
    snapshot.packer.Learn(*pod);
    if (++count <= kArrivalsToRetrace) snapshot.packer.Survey(cluster_.ledger);
  }
  LetSettle();
}

void Rehearsal::LetSettle() {
  std::vector<std::string> leaving;
  std::vector<Booking> arriving;
  for (const auto& [key, seen] : snapshot_.pods) {
    const Booking* entry = cluster_.ledger.Find(seen->meta.uid);
    if (entry != nullptr && entry->stage != Stage::kBound) arriving.push_back(*entry);
    if (!seen->pod->reservation && DepartureOf(cluster_, *seen->pod, snapshot_.now) == Departure::kLeaving)
      leaving.push_back(key);
  }
  for (const std::string& key : leaving) Remove(key);
  for (const Booking& place : arriving) {
    cluster_.ledger.Release(place.pod->meta.uid);
    Start(place);
    parts_.at(place.pod->meta.Key()).started = false;
  }
  snapshot_.requests.clear();
  snapshot_.refusals.clear();
  std::vector<PodPtr> idle;
  for (const auto& book : cluster_.ledger.nodes()) {
    for (const Gpu& gpu : book ? std::span(book->gpus) : std::span<Gpu>()) {
      if (gpu.Idle()) std::ranges::copy(gpu.reservations, std::back_inserter(idle));
    }
  }
  for (const PodPtr& reservation : idle) {
    if (DepartureOf(cluster_, *reservation, snapshot_.now) != Departure::kStuck)
      cluster_.Forget(*reservation);
  }
  // What has been freed for a preemptor is its own.
  for (const Request& request : Requests()) {
    const auto planned = [](const PendingPod& member) { return !member.pod->scheduling->plan.empty(); };
    if (std::ranges::any_of(request.members, planned)) TryToStart(request);
  }
  KeepRoom();
}

PodPtr Rehearsal::Find(const std::string& key) const {
  const auto found = snapshot_.pods.find(key);
  return found == snapshot_.pods.end() ? nullptr : snapshot_.BookedForm(*found->second);
}

bool Rehearsal::Runs(const std::string& key) const {
  const auto found = snapshot_.pods.find(key);
  return found != snapshot_.pods.end() && found->second->pod->bound();
}

Result<> Rehearsal::Create(std::span<const std::string> pods, JsonView workload) {
  const std::vector<Result<std::string>> admitted = gate_.Admit(pods, workload);
  for (const Result<std::string>& pod : admitted) {
    if (!pod) return Fail(pod);
  }
  for (const Result<std::string>& pod : admitted) Enter(*pod, 0);
  return {};
}

void Rehearsal::Enter(const std::string& admitted, int evictions) {
  Json json = Json::parse(admitted);
  MakeClaims(json);
  const JsonView stored = documents_.emplace_back(Dump(json)).root();
  SeenPod seen = SeePod(stored, snapshot_.settings);
  Pod pod = *seen.pod;
  seen.meta.created = pod.meta.created = snapshot_.now + Duration(++made_);
  seen.pod = std::make_shared<const Pod>(std::move(pod));

  const std::string key = seen.meta.Key();
  parts_[key] = {
      .json = stored, .order = made_, .likeness = DigestOfPod(stored), .made = true, .evictions = evictions};
  const PodPtr booked = snapshot_.BookedForm(seen);
  snapshot_.pods[key] = std::make_shared<const SeenPod>(std::move(seen));
  cluster_.Observe(booked);
  shares_ = nullptr;
  if (!booked->scheduling) return of_others_.push_back(key);
  snapshot_.packer.Learn(*booked);
  snapshot_.packer.Survey(cluster_.ledger);
}

// As Kubernetes' controller does, from their templates.
void Rehearsal::MakeClaims(Json& pod) {
  const JsonDocument written(Dump(pod));
  const Meta meta = ReadMeta(written.root());
  for (const JsonView entry : written["spec"]["resourceClaims"].Items()) {
    const auto* source = stored_.Find("resource.k8s.io ResourceClaimTemplate",
                                      KeyOf(meta.ns, entry["resourceClaimTemplateName"].View()));
    if (source == nullptr || !source->json["spec"]["spec"]) continue;
    const std::string name = fmt::format("{}-{}", meta.uid, entry["name"].View());
    const Json claim{{"metadata", {{"namespace", meta.ns}, {"name", name}, {"uid", name}}},
                     {"spec", Copy(source->json["spec"]["spec"])}};
    cluster_.Observe(std::make_shared<const ResourceClaim>(
        ReadResourceClaim(JsonDocument(Dump(claim)).root(), snapshot_.settings)));
    pod["status"]["resourceClaimStatuses"].push_back(
        Json{{"name", entry["name"].View()}, {"resourceClaimName", name}});
  }
}

void Rehearsal::Start(const Booking& place) {
  const std::string key = place.pod->meta.Key();
  if (cluster_.ledger.dra().MayAllocateFor(*place.pod) && place.grants.empty()) {
    // kube-scheduler chooses its devices. The books keep some for it until the pod shows which.
    cluster_.ledger.Commit(place);
    cluster_.ledger.MarkBound(place);
  } else {
    StartAtOnce(cluster_, place, snapshot_.now);
  }
  SeenPod seen = *snapshot_.pods.at(key);
  Pod pod = *cluster_.ledger.Find(seen.meta.uid)->pod;
  pod.node = place.node;
  seen.pod = std::make_shared<const Pod>(std::move(pod));
  snapshot_.pods[key] = std::make_shared<const SeenPod>(std::move(seen));
  Part& part = parts_.at(key);
  part.started = true;
  if (part.evictions > 0) AdjustBudgets(*place.pod, +1);
  shares_ = nullptr;
}

void Rehearsal::Remove(const std::string& key) {
  const PodPtr pod = Find(key);
  EndAtOnce(cluster_, *pod);
  FreeClaimsOf(cluster_, *pod);
  snapshot_.pods.erase(key);
  parts_.erase(key);
  shares_ = nullptr;
}

void Rehearsal::AdjustBudgets(const Pod& pod, int change) {
  for (const DisruptionBudget* budget : cluster_.BudgetsOf(pod)) {
    DisruptionBudget next = *budget;
    next.allowed += change;
    cluster_.Observe(std::make_shared<const DisruptionBudget>(std::move(next)));
  }
}

void Rehearsal::Delete(const std::string& key, std::string why) {
  const PodPtr pod = Find(key);
  if (!pod) return;
  if (const Part& part = parts_.at(key); !part.made)
    so_far_.ended.push_back({.pod = key, .node = part.started ? "" : pod->node, .detail = std::move(why)});
  Remove(key);
}

void Rehearsal::Evict(const std::string& key, std::string why, bool for_good) {
  const PodPtr pod = Find(key);
  const Part part = parts_.at(key);
  const bool remade = !for_good && !pod->meta.deleting && ControllerOf(part.json["metadata"]);
  if (!remade && !pod->meta.deleting) why += " Nothing makes it again.";
  // One that has only just started here, and comes back, is told by how it ends up.
  if (!part.started || !remade)
    so_far_.evicted.push_back({.pod = key, .node = pod->node, .detail = std::move(why)});
  if (pod->MayBeInGang()) hurt_gangs_.insert(pod->group_key);
  AdjustBudgets(*pod, -1);
  Remove(key);
  if (!remade) return;
  const Result<std::string> next = gate_.Admit(std::vector{RemadePod(part.json)}, {}).front();
  if (next && held_back_) return void(held_back_->emplace_back(*next, part.evictions + 1));
  if (next) return Enter(*next, part.evictions + 1);
  so_far_.waiting.push_back({.pod = key,
                             .cause = "BadRequest",
                             .detail = "It would be refused: " + next.error() + ".",
                             .replacement = true});
}

std::optional<PendingPod> Rehearsal::AsPending(const PodPtr& pod) const {
  if (!pod->scheduling || parts_.at(pod->meta.Key()).stuck) return std::nullopt;
  return PendingPod{.pod = pod, .nodes = cluster_.ReachOf(*pod).nodes, .vouched = false};
}

// A gang is there once.
std::vector<Request> Rehearsal::Requests() const {
  const auto lookup = [this](const PodPtr& member) { return AsPending(member); };
  RequestList requests;
  for (const auto& [uid, pod] : cluster_.pending()) {
    if (cluster_.ledger.Find(uid) != nullptr || requests.Covers(*pod)) continue;
    if (const std::optional<PendingPod> pending = AsPending(pod))
      requests.Add(*pod, RequestOf(cluster_, *pending, lookup));
  }
  return requests.Take();
}

// What one pod was refused, a younger one like it would be too.
std::size_t Rehearsal::LikenessOf(const Request& request) const {
  return request.is_gang ? StringHash()(request.key) : parts_.at(request.first().meta.Key()).likeness;
}

std::shared_ptr<const FairShares> Rehearsal::Shares() {
  if (!shares_) shares_ = std::make_shared<const FairShares>(cluster_);
  return shares_;
}

bool Rehearsal::TryToStart(const Request& request) {
  const Decision decision = guard_.DecideFor(request);
  const Place* place = std::get_if<Place>(&decision);
  if (place == nullptr) return false;
  for (const Booking& booking : place->bookings) Start(booking);
  return true;
}

// Their scheduler may choose another node, and Allot evicts nobody for them.
bool Rehearsal::PlaceOthersPods() {
  std::set<std::size_t> refused;
  bool started = false;
  std::erase_if(of_others_, [&](const std::string& key) {
    const PodPtr pod = Find(key);
    if (!pod || pod->bound()) return true;
    if (pod->gated || refused.contains(parts_.at(key).likeness)) return false;
    const Request request{pod->meta.uid,
                          {{.pod = pod, .nodes = NodesOpenTo(snapshot_, *pod), .vouched = false}}};
    const Decision decision = Decide(cluster_, request, snapshot_.packer);
    const Place* place = std::get_if<Place>(&decision);
    if (place == nullptr) {
      refused.insert(parts_.at(key).likeness);
      return false;
    }
    Start(place->bookings.front());
    started = true;
    return true;
  });
  return started;
}

bool Rehearsal::Offer() {
  bool started = PlaceOthersPods();
  std::set<std::size_t> refused;
  Line line(cluster_, Shares(), Requests());
  while (const std::optional<Request> request = line.Next()) {
    if (refused.contains(LikenessOf(*request))) continue;
    if (TryToStart(*request)) {
      started = true;
    } else {
      refused.insert(LikenessOf(*request));
    }
  }
  return started;
}

bool Rehearsal::Step() {
  return Offer() || KeepRoom() || MakeRoom(/*after_a_wait=*/false) ||
         (snapshot_.settings.defrag.enabled && MakeRoom(/*after_a_wait=*/true)) || EvictBrokenGangs();
}

std::string Rehearsal::ComeToRest() {
  while (Step()) {
  }
  std::vector<std::string> started;
  for (auto& [key, part] : parts_) {
    if (part.started) started.push_back(key);
    part = {.json = part.json, .likeness = part.likeness, .stuck = part.stuck};
  }
  std::vector<std::string> evicted;
  evicted.reserve(so_far_.evicted.size());
  for (const Fate& fate : so_far_.evicted) evicted.push_back(fate.pod);
  so_far_ = {};
  if (started.empty()) return {};
  return fmt::format("Not listed: with or without the change, {} would start first{}.", SomeOf(started),
                     evicted.empty() ? "" : ", evicting " + SomeOf(evicted));
}

// True if room that was kept may be had now.
bool Rehearsal::KeepRoom() {
  if (std::exchange(reviewed_, cluster_.ledger.revision()) == cluster_.ledger.revision()) return false;
  std::vector<Request> overdue = Requests();
  std::erase_if(overdue, [this](const Request& request) { return !guard_.IsOverdue(request); });
  StarvationGuard::Review review;
  Line line(cluster_, Shares(), std::move(overdue));
  while (const std::optional<Request> request = line.Next()) guard_.Consider(review, *request);
  return guard_.Adopt(std::move(review));
}

// As the operator does, it makes several plans, each counting on those before it, and then checks each again.
// No victim's replacement comes before all of that.
bool Rehearsal::MakeRoom(bool after_a_wait) {
  const std::vector<Plan> plans = MakePlans(after_a_wait);
  std::vector<const Plan*> sound;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    if (plans.size() == 1 || IsSound(std::span(plans).subspan(i))) {
      sound.push_back(&plans[i]);
    } else {
      Withdraw(plans[i]);
    }
  }
  for (const Plan* plan : sound) Withdraw(*plan);
  if (sound.empty() && !plans.empty()) sound.push_back(&plans.front());  // It counted on no other.
  held_back_.emplace();
  for (const Plan* plan : sound) EvictFor(*plan);
  for (const Plan* plan : sound) {
    for (const Booking& place : plan->places) Start(place);
  }
  const auto replacements = *std::exchange(held_back_, std::nullopt);
  for (const auto& [pod, evictions] : replacements) Enter(pod, evictions);
  return !sound.empty();
}

// Their places are left nominated, and their victims condemned. A plan of moves comes alone.
std::vector<Plan> Rehearsal::MakePlans(bool after_a_wait) {
  const auto& defrag = snapshot_.settings.defrag;
  const WallTime now = snapshot_.now;
  const auto worn_out = [this](const Victim& victim) {
    return parts_.at(victim.pod->meta.Key()).evictions >= kMostEvictionsOfAPod;
  };
  std::vector<Plan> plans;
  std::set<std::size_t> refused;
  Line line(cluster_, Shares(), Requests());
  while (const std::optional<Request> request = line.Next()) {
    if (refused.contains(LikenessOf(*request))) continue;
    const bool due = defrag.enabled && (after_a_wait || now - request->first().meta.created >= defrag.after);
    std::optional<Plan> plan = PlanRoom(cluster_, *Shares(), guard_, *request,
                                        due ? moves_.Allowance(now) : 0, snapshot_.packer, now);
    const bool endless = plan && std::ranges::any_of(plan->victims, worn_out);
    goes_round_ |= endless;
    if (!plan || endless || (plans.empty() ? plan->victims.empty() : plan->IsOfMoves())) {
      refused.insert(LikenessOf(*request));
      continue;
    }
    for (const Booking& place : plan->places) cluster_.ledger.Nominate(place);
    for (const Victim& victim : plan->victims) cluster_.condemned.insert(victim.pod->meta.uid);
    if (plans.emplace_back(*std::move(plan)).IsOfMoves() || plans.size() == kPlansAtOnce) break;
  }
  return plans;
}

// Of the first, beside the later ones or else without them.
bool Rehearsal::IsSound(std::span<const Plan> plans) {
  const Plan& plan = plans.front();
  std::vector<PendingPod> preemptors;
  {
    const Ledger::Transaction trial(cluster_.ledger);
    for (const Booking& place : plan.places) {
      cluster_.ledger.Release(place.pod->meta.uid);
      preemptors.push_back(*AsPending(place.pod));
    }
    preemptors = guard_.Narrow({.members = preemptors, .needed = preemptors.size()}).members;
  }
  if (StillSound(cluster_, plan, preemptors, snapshot_.packer, snapshot_.now)) return true;
  const Ledger::Transaction trial(cluster_.ledger);
  for (const Plan& later : plans.subspan(1)) {
    for (const Booking& place : later.places) cluster_.ledger.Release(place.pod->meta.uid);
  }
  return StillSound(cluster_, plan, preemptors, snapshot_.packer, snapshot_.now);
}

void Rehearsal::Withdraw(const Plan& plan) {
  for (const Booking& place : plan.places) cluster_.ledger.Release(place.pod->meta.uid);
  for (const Victim& victim : plan.victims) cluster_.condemned.erase(victim.pod->meta.uid);
}

void Rehearsal::EvictFor(const Plan& plan) {
  for (const Victim& victim : plan.victims) {
    const std::string key = victim.pod->meta.Key();
    const std::size_t before = held_back_->size();
    if (Find(key)) Evict(key, WhyEvicted(plan, victim));
    if (!victim.room || held_back_->size() == before) continue;
    Enter(held_back_->back().first, held_back_->back().second);
    held_back_->pop_back();
    moves_.Note(snapshot_.now);
    Start({Find(key), victim.room->node, Stage::kHeld, victim.room->grants});
  }
}

bool Rehearsal::EvictBrokenGangs() {
  bool evicted = false;
  for (const std::string& key : std::exchange(hurt_gangs_, {})) {
    const std::optional<Gang> gang = cluster_.FindGang(key);
    if (!gang || !gang->Partial()) continue;
    const std::string why = fmt::format("Gang {} is left with fewer than its {} members for {} s.", key,
                                        gang->min_member, snapshot_.settings.gang.deadline / 1s);
    for (const PodPtr& member : std::vector(gang->members->begin(), gang->members->end())) {
      if (!member->scheduling || !Runs(member->meta.Key()) || member->meta.deleting ||
          !BudgetsAllow(cluster_, std::span(&member, 1)))
        continue;
      Evict(member->meta.Key(), why);
      evicted = true;
    }
  }
  return evicted;
}

// `why` sees neither the room that is kept, nor the devices of claims that have yet to be allocated.
Explanation Rehearsal::WhyItWaits(const SeenPod& seen) {
  Explanation why = Explain(snapshot_, seen, Depth::kAnswer);
  if (why.cause != "Fits" || parts_.at(seen.meta.Key()).stuck) return why;
  if (!seen.pod->claims.empty())
    return {.cause = "NoRoom", .answer = "No node has enough devices left for its claims."};
  return {.cause = "RoomKept", .answer = "There is room, but it is kept for work that has waited long."};
}

void Rehearsal::Report(Preview& preview, bool all_waiting) {
  std::vector<std::pair<std::size_t, std::string>> in_order;
  in_order.reserve(parts_.size());
  for (const auto& [key, part] : parts_) in_order.emplace_back(part.order, key);
  std::ranges::sort(in_order);
  preview = std::move(so_far_);
  std::set<std::string_view> evicted;
  for (const Fate& fate : preview.evicted) evicted.insert(fate.pod);
  std::map<std::size_t, Explanation> answers;
  std::map<std::string, std::vector<std::string>> by_scheduler;
  std::int64_t unchanged = 0;
  bool unjudged = false;
  for (const auto& [order, key] : in_order) {
    const Part& part = parts_.at(key);
    const SeenPod& seen = *snapshot_.pods.at(key);
    const PodPtr pod = snapshot_.BookedForm(seen);
    if (part.made && !pod->scheduling) by_scheduler[seen.scheduler].push_back(key);
    unjudged |= part.started && (pod->has_volume_claims || !pod->claims.empty());
    if (part.started)
      preview.placed.push_back({key, pod->node, "", RequestText(*pod), evicted.contains(key)});
    if (pod->bound() || !pod->alive() || (!part.made && !pod->scheduling)) continue;
    if (!part.made && !all_waiting) {
      ++unchanged;
      continue;
    }
    const auto [known, first] = answers.try_emplace(part.likeness);
    if (first) known->second = WhyItWaits(seen);
    preview.waiting.emplace_back(key, "", known->second.cause, known->second.answer, evicted.contains(key));
  }
  if (unchanged > 0)
    preview.notes.push_back(
        fmt::format("Not listed: {} waiting already, which would go on waiting.", Counted(unchanged, "pod")));
  for (const auto& [scheduler, pods] : by_scheduler) {
    preview.notes.push_back(fmt::format("{} schedules {}, outside all queues, and may choose other nodes.",
                                        scheduler, SomeOf(pods)));
  }
  if (unjudged)
    preview.notes.emplace_back(
        "Volumes, and the selectors of a pod's own claims, are not judged, and may rule a node out.");
  if (goes_round_)
    preview.notes.emplace_back(
        "Some pods would be evicted again and again. This is how things stand after a few turns.");
}

}  // namespace allot::inspect
