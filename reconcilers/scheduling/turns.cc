// Whose turn it is: giving out freed room, planning evictions, and keeping big gangs from starving.
#include <algorithm>
#include <tuple>

#include "reconcilers/scheduling/scheduler.h"

namespace allot {
namespace {

constexpr Duration kTick = 200ms;
constexpr Duration kReplanAfter = 2s;
constexpr int kPlansPerTick = 8;  // Filter calls wait while the loop plans.
constexpr Duration kDrainReview = 30s;

}  // namespace

Task<> Scheduler::Tick() {
  for (;;) {
    co_await Sleep(context_.loop, waiting_.empty() ? 5 * kTick : kTick);
    const auto kinds = context_.cluster.gang_kinds;
    context_.caches.NoteGangKinds(context_.cluster);
    if (kinds != context_.cluster.gang_kinds) rules_changed_ = true;
    ExpireHolds();
    WakeUnheard();
    ProtectStarvingGang();
    GiveOutRoom("");
    PlanEvictions();
  }
}

void Scheduler::ExpireHolds() {
  std::vector<std::string> lapsed;
  for (const auto& [uid, deadline] : holds_) {
    if (deadline <= context_.loop.Now()) lapsed.push_back(uid);
  }
  for (const std::string& uid : lapsed) {
    holds_.erase(uid);
    if (const Booking* entry = context_.ledger.Find(uid)) Withdraw(*PodPtr(entry->pod));
  }
  if (waiting_.empty()) gang_failures_.clear();
}

// A deposed leader may have turned a pod away after we woke it, and then nobody would ever hold room for it.
// More often no node passes kube-scheduler's own filters, hence the backoff.
void Scheduler::WakeUnheard() {
  const Instant now = context_.loop.Now();
  const auto& pending = context_.cluster.pending();
  std::erase_if(unheard_, [&](const auto& entry) {
    return !pending.contains(entry.first) || waiting_.contains(entry.first);
  });
  for (const auto& [uid, pod] : pending) {
    if (waiting_.contains(uid) || context_.ledger.Find(uid) != nullptr) continue;
    auto& [due, pause] = unheard_.try_emplace(uid, now + 15s, 15s).first->second;
    if (due > now) continue;
    Wake(*pod);
    pause *= 2;
    due = now + pause;
  }
}

void Scheduler::GiveOutRoom(const std::string& asking) {
  if (!context_.ledger.has_freed_nodes() && !rules_changed_) return;
  const std::set<std::size_t> freed = context_.ledger.TakeFreedNodes();
  const bool anywhere = std::exchange(rules_changed_, false);
  if (anywhere) gang_failures_.clear();
  std::vector<Contender> contenders = Contenders();
  std::erase_if(contenders,
                [&](const Contender& contender) { return !MayHaveRoom(contender, freed) && !anywhere; });

  // Every start changes how well its queue is served, and so the order of the rest.
  bool ranked = false;
  for (std::span<Contender> rest = contenders; !rest.empty(); rest = rest.subspan(1)) {
    if (!ranked && rest.size() > 1) Rank(rest);
    ranked = !Start(rest.front(), asking) || context_.cluster.queues.empty();
  }
}

bool Scheduler::MayHaveRoom(const Contender& contender, const std::set<std::size_t>& freed) {
  bool may = contender.is_gang || evictor_.Find(contender.key) != nullptr;
  for (const PendingPod& member : contender.members) {
    may = may || waiting_.at(member.pod->meta.uid).anywhere;
    Fitter fitter(context_.cluster, member.pod, context_.packer);
    for (const std::size_t index : freed) {
      const NodeBook* book = context_.ledger.nodes()[index].get();
      if (book == nullptr) continue;
      // The node is new or changed since the pod was last filtered. kube-scheduler may have tried it already,
      // before we had heard, and will not again by itself.
      const bool unasked = book->constraints_revision > member.nodes->revision;
      if (unasked &&
          (fitter.Try(*book) == Reason::kFits || (member.nodes->Contains(*book) && CouldEvict(*member.pod))))
        Wake(*member.pod);
      may = may || (member.nodes->StillContains(*book) && fitter.Try(*book) == Reason::kFits);
    }
  }
  return may;
}

bool Scheduler::Start(const Contender& contender, const std::string& asking) {
  std::vector<Booking> places;
  {
    const Ledger::Transaction trial(context_.ledger);
    if (const Plan* plan = evictor_.Find(contender.key)) {
      const auto claimed = [this](Booking place) {
        const Booking* entry = context_.ledger.Find(place.pod->meta.uid);
        if (entry == nullptr || entry->stage != Stage::kNominated ||
            VerifyBooking(context_.cluster, place, context_.packer) != Reason::kFits)
          return false;
        context_.ledger.Hold(std::move(place));
        return true;
      };
      if (plan->places.size() >= contender.needed && VictimsAreGone(*plan) &&
          std::ranges::all_of(plan->places, claimed)) {
        places = plan->places;
      }
    }
    // Room that has come up anywhere spares the victims that are left.
    std::vector<PendingPod> members;
    for (const PendingPod& member : contender.members) {
      context_.ledger.Release(member.pod->meta.uid);
      members.push_back(OutsideDrain(member));
    }
    if (places.empty())
      places = PlaceGang(context_.cluster, std::move(members), contender.needed, context_.packer);
  }
  if (places.empty()) return false;
  for (Booking& place : places) {
    if (place.pod->meta.uid != asking) Wake(*place.pod);
    Hold(std::move(place));
  }
  evictor_.Drop(contender.key);
  // Members beyond the minimum were waiting for the gang, not for room.
  if (contender.is_gang && contender.members.size() > contender.needed) rules_changed_ = true;
  return true;
}

bool Scheduler::CouldEvict(const Pod& pod) const {
  return pod.scheduling->may_preempt &&
         (!context_.cluster.queues.empty() || context_.ledger.HasPriorityBelow(pod.priority));
}

bool Scheduler::VictimsAreGone(const Plan& plan) const {
  return std::ranges::none_of(plan.victims, [this](const Victim& victim) {
    return context_.ledger.Find(victim.pod->meta.uid) != nullptr;
  });
}

void Scheduler::PlanEvictions() {
  const Instant now = context_.loop.Now();
  std::vector<Contender> contenders = Contenders();
  std::erase_if(contenders, [&](const Contender& contender) {
    // The room may have come free before its preemptor asked, as when the plan is an earlier leader's.
    if (const Plan* plan = evictor_.Find(contender.key)) {
      if (VictimsAreGone(*plan)) Start(contender, "");
      return true;
    }
    const Pod& pod = contender.first();

    const auto booked = [this](const PendingPod& member) {
      return context_.ledger.Find(member.pod->meta.uid) != nullptr;
    };
    return !CouldEvict(pod) || waiting_.at(pod.meta.uid).next_plan > now ||
           std::ranges::any_of(contender.members, booked);
  });
  if (contenders.empty()) return;
  Rank(contenders);
  // The longer the list, the rarer each one's turn, so that those at its end get theirs.
  const Duration pause = std::max<Duration>(kReplanAfter, 2 * kTick * std::ssize(waiting_) / kPlansPerTick);
  for (Contender& contender :
       std::span(contenders).first(std::min<std::size_t>(contenders.size(), kPlansPerTick))) {
    waiting_.at(contender.first().meta.uid).next_plan = now + pause;
    for (PendingPod& member : contender.members) member = OutsideDrain(member);
    std::optional<Plan> plan = PlanReclaim(context_.cluster, contender.members, contender.needed,
                                           context_.packer, context_.loop.WallNow());
    if (plan) evictor_.Start(contender.key, std::move(*plan));
  }
}

// Small pods can take every GPU as it frees, so that a big gang never sees enough at once. The nodes that the
// first such gang would need are closed to others until it has started.
void Scheduler::ProtectStarvingGang() {
  std::vector<Contender> gangs = Contenders();
  const WallTime overdue = context_.loop.WallNow() - context_.settings.gang.starvation_after;
  std::erase_if(gangs, [&](const Contender& contender) {
    return !contender.is_gang || contender.first().meta.created > overdue;
  });
  const bool still_waits = drain_ && std::ranges::count(gangs, drain_->gang, &Contender::key) > 0;
  if (still_waits && context_.loop.Now() - drain_->chosen < kDrainReview) return;
  if (drain_ && !drain_->nodes.members.empty()) rules_changed_ = true;
  drain_.reset();
  if (gangs.empty()) return;

  Rank(gangs);
  drain_ = {gangs.front().key, gangs.front().members.front().pod, {}, context_.loop.Now()};
  for (const Contender& gang : gangs) {
    NodeSet nodes = NodesToDrainFor(context_.cluster, gang.members, gang.needed, context_.packer);
    if (nodes.members.empty()) continue;  // It can never run, and must not block those that can.
    drain_ = {gang.key, gang.members.front().pod, std::move(nodes), context_.loop.Now()};
    return;
  }
}

PendingPod Scheduler::OutsideDrain(PendingPod pending) const {
  if (!drain_ || drain_->nodes.members.empty()) return pending;
  const Pod& pod = *pending.pod;
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  if (pod.group_key == drain_->gang || pod.priority > drain_->member->priority || (gang && gang->Partial()))
    return pending;
  if (pod.scheduling->queue != drain_->member->scheduling->queue) {
    QueueTree queues(context_.cluster);
    queues.ShareOut();
    if (queues.WithinQuota(pod)) return pending;  // A quota is a promise too.
  }
  auto nodes = std::make_shared<NodeSet>(*pending.nodes);
  for (std::size_t i = 0; i < std::min(nodes->members.size(), drain_->nodes.members.size()); ++i) {
    if (drain_->nodes.members[i]) nodes->members[i] = false;
  }
  pending.nodes = std::move(nodes);
  return pending;
}

std::vector<Scheduler::Contender> Scheduler::Contenders() {
  std::vector<Contender> contenders;
  if (waiting_.empty()) return contenders;
  const QueueTree queues(context_.cluster);
  std::map<std::string_view, bool> starts_alone;  // By group key.
  for (const auto& [uid, waiter] : waiting_) {
    const Pod& pod = *waiter.pending.pod;
    const Booking* entry = context_.ledger.Find(uid);
    if (entry != nullptr && entry->stage != Stage::kNominated) continue;
    if ((pod.sharing && !pod.sharing->wired) || queues.Admit(pod) != Reason::kFits) continue;
    if (pod.MayBeInGang()) {
      const auto [alone, first] = starts_alone.try_emplace(pod.group_key, true);
      if (const std::optional<Gang> gang = first ? context_.cluster.GangOf(pod) : std::nullopt;
          gang && (gang->spec_missing || gang->Missing() > 0)) {
        alone->second = false;
        if (std::optional<Contender> members = ContenderOf(*gang)) contenders.push_back(std::move(*members));
      }
      if (!alone->second) continue;
    }
    contenders.push_back({uid, {waiter.pending}});
  }
  return contenders;
}

std::optional<Scheduler::Contender> Scheduler::ContenderOf(const Gang& gang) const {
  const QueueTree queues(context_.cluster);
  Contender contender{.key = gang.key,
                      .needed = static_cast<std::size_t>(gang.Missing()),
                      .is_gang = true,
                      .partial = gang.Partial()};
  for (const PodPtr& member : gang.members) {
    const auto waiter = waiting_.find(member->meta.uid);
    const Booking* entry = context_.ledger.Find(member->meta.uid);
    if (waiter == waiting_.end() || (entry != nullptr && entry->stage != Stage::kNominated)) continue;
    if ((!member->sharing || member->sharing->wired) && queues.Admit(*member) == Reason::kFits)
      contender.members.push_back(waiter->second.pending);
  }
  if (gang.spec_missing || contender.members.size() < contender.needed) return std::nullopt;
  return contender;
}

// First those that room was freed for, then replacements for partial gangs, then the queue that is worst
// served, then priority and age.
void Scheduler::Rank(std::span<Contender> contenders) const {
  QueueTree queues(context_.cluster);
  queues.ShareOut();
  std::map<std::string_view, double> served;
  for (const Contender& contender : contenders) {
    const std::string& queue = contender.first().scheduling->queue;
    if (!served.contains(queue)) served[queue] = queues.Satisfaction(queue);
  }
  std::ranges::sort(contenders, {}, [&](const Contender& contender) {
    const Pod& pod = contender.first();
    return std::tuple(evictor_.Find(contender.key) == nullptr, !contender.partial,
                      served.at(pod.scheduling->queue), -std::int64_t{pod.priority}, pod.meta.created,
                      std::string_view(pod.meta.name), std::string_view(pod.meta.ns));
  });
}

}  // namespace allot
