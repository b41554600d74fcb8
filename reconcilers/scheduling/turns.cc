#include "reconcilers/scheduling/turns.h"

#include <algorithm>

namespace allot {
namespace {

constexpr Duration kTick = 200ms;
constexpr Duration kReplanAfter = 2s;
constexpr int kPlansPerTick = 8;  // Filter calls wait while the loop plans.

}  // namespace

Turns::Turns(Context& context, WaitingList& waiting, Holds& holds, Waker& waker)
    : context_(context),
      waiting_(waiting),
      holds_(holds),
      waker_(waker),
      reclaimer_(context,
                 [this](const PodPtr& pod) {
                   const std::optional<PendingPod> pending = waiting_.Find(pod->meta.uid);
                   return pending ? std::optional(Narrow(*pending)) : std::nullopt;
                 }),
      scope_(context.loop) {
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    const Pod& pod = Latest(before, after);
    // Members that we bind were counted as booked already.
    const bool bound_by_other = !pod.scheduling && pod.bound() && (!before || !before->bound());
    if (pod.MayBeInGang() && (bound_by_other || !after)) rules_changed_ = true;
  }));
  const auto note_change = [this](const auto&, const auto&) { rules_changed_ = true; };
  subscriptions_.push_back(
      context.caches.queues.Subscribe([this](const QueuePtr& before, const QueuePtr& after) {
        if (!before || !after || !before->HasSameSpec(*after)) rules_changed_ = true;
      }));
  subscriptions_.push_back(
      context.caches.claims.Subscribe([this](const ResourceClaimPtr& before, const ResourceClaimPtr&) {
        if (!before && !context_.cluster.queues.empty()) rules_changed_ = true;  // Its price was not known.
      }));
  for (Cache<GangSpec>& specs : context.caches.gang_specs)
    subscriptions_.push_back(specs.Subscribe(note_change));
  scope_.Spawn(Tick());
}

Task<> Turns::Tick() {
  for (;;) {
    co_await Sleep(context_.loop, waiting_.size() == 0 ? 5 * kTick : kTick);
    const auto kinds = context_.cluster.gang_kinds;
    context_.caches.NoteGangKinds(context_.cluster);
    if (kinds != context_.cluster.gang_kinds) rules_changed_ = true;
    holds_.WithdrawLapsed();
    if (waiting_.size() == 0) gang_failures_.clear();
    waker_.WakeUnheard([this](const std::string& uid) { return waiting_.Find(uid).has_value(); });
    if (starvation_.Review()) rules_changed_ = true;
    GiveOutRoom("");
    PlanEvictions();
  }
}

void Turns::GiveOutRoom(const std::string& asking) {
  if (!context_.ledger.has_freed_nodes() && !rules_changed_) return;
  const std::set<std::size_t> freed = context_.ledger.TakeFreedNodes();
  const bool anywhere = std::exchange(rules_changed_, false);
  if (anywhere) gang_failures_.clear();
  std::vector<Request> requests = waiting_.Requests();
  std::erase_if(requests, [&](const Request& request) { return !MayHaveRoom(request, freed) && !anywhere; });

  // Every start changes how well its queue is served, and so the order of the rest.
  bool ranked = false;
  for (std::span<Request> rest = requests; !rest.empty(); rest = rest.subspan(1)) {
    if (!ranked && rest.size() > 1) waiting_.Rank(rest);
    ranked = Start(rest.front(), asking).has_value() || context_.cluster.queues.empty();
  }
}

bool Turns::MayHaveRoom(const Request& request, const std::set<std::size_t>& freed) {
  bool may = request.is_gang || reclaimer_.Find(request.key) != nullptr;
  for (const PendingPod& member : request.members) {
    may = may || waiting_.At(*member.pod).anywhere;
    Fitter fitter(context_.cluster, member.pod, context_.packer);
    for (const std::size_t index : freed) {
      const NodeBook* book = context_.ledger.nodes()[index].get();
      if (book == nullptr) continue;
      // The node is new or changed since the pod was last filtered. kube-scheduler may have tried it already,
      // before we had heard, and will not again by itself.
      const bool unasked = book->constraints_revision > member.nodes->revision;
      if (unasked &&
          (fitter.Try(*book) == Reason::kFits || (member.nodes->Contains(*book) && CouldEvict(*member.pod))))
        waker_.Wake(*member.pod);
      may = may || (member.nodes->StillContains(*book) && fitter.Try(*book) == Reason::kFits);
    }
  }
  return may;
}

std::optional<Wait> Turns::Start(const Request& request, const std::string& asking) {
  Decision decision = Choose(request);
  if (Wait* wait = std::get_if<Wait>(&decision)) return std::move(*wait);
  for (Booking& place : std::get<Place>(decision).bookings) {
    if (place.pod->meta.uid != asking) waker_.Wake(*place.pod);
    waiting_.Remove(place.pod->meta.uid);
    holds_.Take(std::move(place));
  }
  reclaimer_.Drop(request.key);
  // Members beyond the minimum were waiting for the gang, not for room.
  if (request.members.size() > request.needed) rules_changed_ = true;
  return std::nullopt;
}

std::optional<Wait> Turns::StartGang(const Request& request, const Pod& asking) {
  if (reclaimer_.Find(request.key) != nullptr) return Wait{Reason::kReclaiming};
  const auto failure = gang_failures_.find(request.key);
  const bool failed_before = failure != gang_failures_.end() && failure->second == context_.ledger.revision();
  std::optional<Wait> wait = failed_before ? Wait{Reason::kGangDoesNotFit} : Start(request, asking.meta.uid);
  if (!wait) return std::nullopt;
  holds_.Withdraw(asking);
  gang_failures_[request.key] = context_.ledger.revision();
  return wait;
}

// The places of the request's plan if those are free by now, or else any.
Decision Turns::Choose(const Request& request) {
  const Ledger::Transaction trial(context_.ledger);
  if (const Plan* plan = reclaimer_.Find(request.key)) {
    const auto claimed = [this](const Booking& place) {
      if (!context_.ledger.IsAt(place.pod->meta.uid, Stage::kNominated) ||
          VerifyBooking(context_.cluster, place, context_.packer) != Reason::kFits)
        return false;
      context_.ledger.Hold(place);
      return true;
    };
    if (plan->places.size() >= request.needed && VictimsAreGone(*plan) &&
        std::ranges::all_of(plan->places, claimed))
      return Place{plan->places};
  }
  // Room that has come up anywhere spares the victims that are left.
  for (const PendingPod& member : request.members) context_.ledger.Release(member.pod->meta.uid);
  return Decide(context_.cluster, starvation_.Narrow(request), context_.packer);
}

bool Turns::CouldEvict(const Pod& pod) const {
  return pod.scheduling->may_preempt &&
         (!context_.cluster.queues.empty() || context_.ledger.HasPriorityBelow(pod.priority));
}

bool Turns::VictimsAreGone(const Plan& plan) const {
  return std::ranges::none_of(plan.victims, [this](const Victim& victim) {
    return context_.ledger.Find(victim.pod->meta.uid) != nullptr;
  });
}

void Turns::PlanEvictions() {
  const Instant now = context_.loop.Now();
  std::vector<Request> requests = waiting_.Requests();
  std::erase_if(requests, [&](const Request& request) {
    // The room may have come free before its preemptor asked, as when the plan is an earlier leader's.
    if (const Plan* plan = reclaimer_.Find(request.key)) {
      if (VictimsAreGone(*plan)) Start(request, "");
      return true;
    }
    const auto booked = [this](const PendingPod& member) {
      return context_.ledger.Find(member.pod->meta.uid) != nullptr;
    };
    return !CouldEvict(request.first()) || waiting_.At(request.first()).next_plan > now ||
           std::ranges::any_of(request.members, booked);
  });
  if (requests.empty()) return;
  waiting_.Rank(requests);
  // The longer the list, the rarer each one's turn, so that those at its end get theirs.
  const Duration pause = std::max<Duration>(kReplanAfter, 2 * kTick * std::ssize(waiting_) / kPlansPerTick);
  for (const Request& request :
       std::span(requests).first(std::min<std::size_t>(requests.size(), kPlansPerTick))) {
    waiting_.At(request.first()).next_plan = now + pause;
    std::optional<Plan> plan = PlanReclaim(context_.cluster, starvation_.Narrow(request).members,
                                           request.needed, context_.packer, context_.loop.WallNow());
    if (plan) reclaimer_.Start(request.key, std::move(*plan));
  }
}

}  // namespace allot
