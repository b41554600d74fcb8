#include "reconcilers/eviction/reclaimer.h"

#include <algorithm>

#include "operator/codec/plan_codec.h"
#include "operator/model/keys.h"
#include "reconcilers/eviction/executor.h"
#include "reconcilers/fence.h"

namespace allot {
namespace {

// How long a stored plan waits for kube-scheduler to ask about its preemptors again.
constexpr Duration kRestoredPlanPatience = 20s;
constexpr Duration kRefusalMemory = 15s;

std::string ExplainEviction(const Plan& plan, const Victim& victim) {
  const Pod& preemptor = *plan.places.front().pod;
  const std::string whom =
      plan.places.size() > 1 ? "gang " + preemptor.group_key : "pod " + preemptor.meta.Key();
  const std::string why =
      victim.cause == Victim::Cause::kPriority
          ? fmt::format("its priority is {} and this pod's is {}", preemptor.priority, victim.pod->priority)
          : fmt::format("queue {} takes back what queue {} had borrowed", Quote(preemptor.scheduling->queue),
                        Quote(victim.pod->scheduling->queue));
  return fmt::format("Evicted to make room for {}: {}{}", whom, why,
                     victim.with_gang ? ", and this pod's gang leaves as a whole" : "");
}

}  // namespace

Reclaimer::Reclaimer(Context& context, MemberLookup lookup)
    : context_(context),
      lookup_(std::move(lookup)),
      queue_(context.loop, "eviction", 8, [this](std::string key) { return Reconcile(std::move(key)); }),
      scope_(context.loop) {
  DeclareEvictionMetrics(context.metrics);
  const auto find = [this](const std::string& key, std::string_view uid) {
    const PodPtr pod = context_.caches.pods.Find(key);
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
    if (plan && !cases_.contains(key) && std::ranges::none_of(plan->places, booked))
      Start(key, std::move(*plan));
  }
}

std::string Reclaimer::PlanKeyOf(const Pod& pod) const {
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  return gang && !gang->Started() ? gang->key : pod.meta.uid;
}

void Reclaimer::Start(const std::string& key, Plan plan) {
  for (const Booking& place : plan.places) context_.ledger.Nominate(place);
  for (const Victim& victim : plan.victims) context_.cluster.condemned.insert(victim.pod->meta.uid);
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
  if (verdict != Verdict::kSound || !NextVictim(current.plan)) co_return Next::After(1s);

  stored_on_[key] = current.plan.places.front().pod->meta;
  bool evicting = false;
  const Result<> outcome =
      co_await ExecutePlan(context_, StoreAndCatchUp(key, current), [&]() -> std::vector<Eviction> {
        const std::optional<Victim> victim = NextVictim(current.plan);
        evicting = victim && IsCurrent(key, current) && Check(current) == Verdict::kSound;
        if (!evicting) return {};
        return {{victim->pod->meta, victim->cause == Victim::Cause::kPriority ? "priority" : "reclaim",
                 ExplainEviction(current.plan, *victim)}};
      });
  if (outcome || !IsCurrent(key, current)) co_return Next::After(0s);
  if (evicting || Check(current) == Verdict::kUnsound) Drop(key);
  co_return Fail(outcome);
}

bool Reclaimer::IsCurrent(const std::string& key, const Case& current) const {
  return cases_.contains(key) && cases_.at(key).serial == current.serial;
}

// A dry run of each eviction before the first real one, so that a webhook's or a budget's refusal of the last
// victim does not come after the others have left for nothing.
Task<Result<>> Reclaimer::Rehearse(std::string key, Case current) {
  for (const Victim& victim : current.plan.victims) {
    const Meta& pod = victim.pod->meta;
    const ApiResponse reply =
        co_await context_.api.CallOnce({.method = "POST",
                                        .path = kPods.Path(pod.ns, pod.name) + "/eviction?dryRun=All",
                                        .body = EvictionJson(pod)});
    if (reply.ok() || reply.not_found()) continue;
    if (reply.status != 0) {
      context_.cluster.immovable.insert(pod.uid);
      scope_.Post([this, uid = pod.uid] { context_.cluster.immovable.erase(uid); }, kRefusalMemory);
    }
    co_return Fail("pod {} cannot be evicted: {}", pod.Key(), reply.Message());
  }
  if (IsCurrent(key, current)) cases_.at(key).rehearsed = true;
  co_return Result<>();
}

// After this, nothing that the check reads is older than the decision to evict.
Task<Result<>> Reclaimer::StoreAndCatchUp(std::string key, Case current) {
  if (!current.rehearsed) {
    if (Result<> allowed = co_await Rehearse(key, current); !allowed) co_return allowed;
  }
  const Plan& plan = current.plan;
  Caches& caches = context_.caches;
  co_await caches.queues.Refresh();
  co_await caches.budgets.Refresh();
  std::set<std::string> nodes;
  for (const Booking& place : plan.places) nodes.insert(place.node);
  for (const std::string& node : nodes) {
    if (Result<> read = co_await caches.nodes.Fetch("", node); !read) co_return read;
  }
  const Meta& preemptor = plan.places.front().pod->meta;
  co_return co_await SyncThrough(context_,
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

Reclaimer::Verdict Reclaimer::Check(const Case& current) {
  const QueueTree queues(context_.cluster);
  std::vector<PendingPod> preemptors;
  for (const Booking& place : current.plan.places) {
    const Booking* entry = context_.ledger.Find(place.pod->meta.uid);
    if (entry == nullptr || entry->stage != Stage::kNominated || !entry->pod->bindable())
      return Verdict::kUnsound;
    const std::optional<PendingPod> preemptor = lookup_(place.pod);
    if (!preemptor)
      return context_.loop.Now() - current.began < kRestoredPlanPatience ? Verdict::kTooEarly
                                                                         : Verdict::kUnsound;
    if (!preemptor->nodes->StillContains(*context_.ledger.FindNode(place.node))) return Verdict::kUnsound;
    if (const Reason admitted = queues.Admit(*entry->pod);
        admitted != Reason::kFits && admitted != Reason::kQueueLimit)
      return Verdict::kUnsound;
    preemptors.push_back(*preemptor);
  }
  const std::optional<Gang> gang = context_.cluster.GangOf(*preemptors.front().pod);
  if (gang && (gang->spec_missing || gang->Missing() > std::ssize(preemptors))) return Verdict::kUnsound;
  return StillSound(context_.cluster, current.plan, preemptors, context_.packer, context_.loop.WallNow())
             ? Verdict::kSound
             : Verdict::kUnsound;
}

std::optional<Victim> Reclaimer::NextVictim(const Plan& plan) const {
  for (const Victim& victim : plan.victims) {
    const Booking* entry = context_.ledger.Find(victim.pod->meta.uid);
    if (entry != nullptr && !entry->pod->meta.deleting) return victim;
  }
  return std::nullopt;
}

}  // namespace allot
