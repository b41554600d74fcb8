#include "reconcilers/scheduling/turns.h"

#include <algorithm>

#include "operator/placement/make_room.h"

namespace allot {
namespace {

constexpr Duration kTick = 200ms;
constexpr Duration kReplanAfter = 2s;
constexpr int kPlansPerTick = 8;
// In estimated microseconds. Counted and not timed, so that a simulation replays.
constexpr std::int64_t kSlice = 5000;
constexpr std::size_t kMostFreedToTry = 64;  // With more, a search of all nodes is no dearer.
constexpr int kMostTold = 200;
constexpr int kOverduePerTurn = 200;
constexpr std::size_t kCrowd = 200;  // Of nodes and pending pods.

}  // namespace

Turns::Turns(Context& context, WaitingList& waiting, Holds& holds, Rooms& rooms, RequestWriter& requests,
             Waker& waker)
    : context_(context),
      waiting_(waiting),
      holds_(holds),
      rooms_(rooms),
      requests_(requests),
      waker_(waker),
      starvation_(
          context.cluster, context.packer, context.settings, [this] { return shares_.Get(); },
          [this] { return context_.loop.WallNow(); }),
      reclaimer_(context, rooms, std::bind_front(&Turns::PreemptorsOf, this)),
      scope_(context.loop) {
  Subscribe();
  scope_.Spawn(Tick());
}

void Turns::Subscribe() {
  Caches& caches = context_.caches;
  subscriptions_ = {
      caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        const Pod& pod = Latest(before, after);
        if (pod.MayBeInGang() && (!after || MayLetMembersStart(before.get(), *after))) rules_changed_ = true;
      }),
      caches.hyper_nodes.Subscribe([this](const HyperNodePtr& before, const HyperNodePtr& after) {
        if (!before || !after || before->digest != after->digest) rules_changed_ = true;
      }),
      caches.quotas.Subscribe([this](const NamespaceQuotaPtr& before, const NamespaceQuotaPtr& after) {
        if (before && (!after || before->hard != after->hard || before->scopes != after->scopes))
          rules_changed_ = true;
      }),
      caches.budgets.Subscribe([this](const DisruptionBudgetPtr& before, const DisruptionBudgetPtr& after) {
        if (before && (!after || before->absolute != after->absolute || before->selector != after->selector))
          rules_changed_ = true;
      })};
  for (const auto& [origin, source] : caches.queue_sources) {
    subscriptions_.push_back(source->Subscribe([this](const QueuePtr& before, const QueuePtr& after) {
      if (before && after && before->HasSameSpec(*after)) return;
      rules_changed_ = true;
      queues_changed_ = true;
    }));
  }
  for (Cache<GangSpec>& specs : caches.gang_specs) {
    subscriptions_.push_back(specs.Subscribe([this](const GangSpecPtr& before, const GangSpecPtr& after) {
      if (!before || !after || before->shape != after->shape) rules_changed_ = true;
    }));
  }
}

bool Turns::MayLetMembersStart(const Pod* before, const Pod& member) const {
  if (before == nullptr) return !member.scheduling && member.bound();
  // With it may go the last of a wave, or the last that remembers an earlier minimum.
  if (before->alive() && !member.alive())
    return !member.minimum->source.empty() || !member.minimum->workload.empty();
  if (before->bound() || !member.bound()) return false;
  // One that we bind was counted as booked already, but the spares of a gang with roles wait until it has
  // started.
  const std::optional<Gang> gang = member.role().empty() ? std::nullopt : context_.cluster.GangOf(member);
  return !member.scheduling || (gang && gang->Started() && std::ssize(*gang->members) > gang->bound);
}

Task<> Turns::Tick() {
  for (;;) {
    const auto pending = std::ssize(context_.cluster.pending());
    co_await Sleep(context_.loop, pending == 0 ? 5 * kTick : kTick + 1ms * pending / 20);
    NoteStanding();
    holds_.Review();
    rooms_.Review();
    if (waiting_.size() == 0) failed_gangs_.clear();
    waiting_.AdoptUnheard();
    co_await Pause();
    waker_.WakeUnheard([this](const std::string& uid) {
      const WaitingList::Waiter* waiter = waiting_.Find(uid);
      return waiter != nullptr && waiter->heard;
    });
    rules_changed_ = std::exchange(gangs_changed_, false) || rules_changed_;
    co_await Pause();
    shares_.Refresh();
    co_await Pause();
    GiveOutRoom("");
    for (const std::uint64_t round = rounds_begun_; round_ && rounds_begun_ == round; GiveOutRoom(""))
      co_await Sleep(context_.loop, 0s);
    co_await LookAfterWaiters();
  }
}

void Turns::NoteStanding() {
  Cluster& cluster = context_.cluster;
  const std::pair before(cluster.gang_kinds, cluster.unreadable);
  context_.caches.NoteStanding(cluster);
  if (before != std::pair(cluster.gang_kinds, cluster.unreadable)) rules_changed_ = true;
  if (cluster.unreadable.empty()) return;
  for (int told = 0; const auto& [uid, pod] : cluster.pending()) {
    if (++told > kMostTold) break;
    context_.events.Warning("Pod", pod->meta, "RulesUnreadable",
                            "Allot places and evicts nothing for now: " + cluster.unreadable);
  }
}

void Turns::GiveOutRoom(const std::string& asking) {
  for (std::int64_t spent = 0; spent < kSlice;) {
    if (round_) {
      spent += Advance(*round_, asking);
      continue;
    }
    if (!context_.ledger.has_freed_nodes() && !rules_changed_) return;
    const std::set<std::size_t> freed = context_.ledger.TakeFreedNodes();
    rules_changed_ = false;
    failed_gangs_.clear();
    round_.emplace(Round{{freed.begin(), freed.end()}, waiting_.Requests()});
    ++rounds_begun_;
    spent += 1 + std::ssize(waiting_);
  }
}

std::int64_t Turns::Advance(Round& round, const std::string& asking) {
  const auto trying = static_cast<std::int64_t>(2 + round.freed.size() / 4);
  if (!round.unsifted.empty()) {
    Request request = std::move(round.unsifted.back());
    round.unsifted.pop_back();
    for (const PendingPod& member : request.members) WakeForChangedNodes(member, round.freed);
    const auto members = std::ssize(request.members);
    if (MayHaveRoom(request, round.freed)) round.hopeful.push_back(std::move(request));
    return members * std::min<std::int64_t>(trying, 20);
  }
  if (!round.line && !round.hopeful.empty()) {
    const auto count = std::ssize(round.hopeful);
    round.line.emplace(context_.cluster, shares_.Get(), std::exchange(round.hopeful, {}));
    return count;
  }
  const std::optional<Request> next = round.line ? round.line->Next() : std::nullopt;
  if (!next) {
    round_.reset();
    return 1;
  }
  // Those before it may have taken all that was freed.
  const std::optional<Request> request = AsItIsNow(*next);
  if (!request || !MayHaveRoom(*request, round.freed)) return std::min<std::int64_t>(trying, 20);
  Offer(*request, asking);
  return std::ssize(request->members) * (10 + std::ssize(context_.ledger.nodes()) / 8);
}

bool Turns::MayHaveRoom(const Request& request, std::span<const std::size_t> freed) {
  const WaitingList::Waiter* waiter = waiting_.Find(request.first().meta.uid);
  if (waiter == nullptr) return false;
  if (request.is_gang || reclaimer_.Find(request.key) != nullptr) return true;
  if (!waiter->heard) return false;
  if (waiter->anywhere || rooms_.Awaits(request.first()))
    return QueueObstacle(context_.cluster, request.first()) == Reason::kFits;
  if (freed.size() > kMostFreedToTry) return true;
  Fitter fitter(context_.cluster, waiter->pending.pod, context_.packer);
  return std::ranges::any_of(freed, [&](std::size_t index) {
    const NodeBook* book = context_.ledger.nodes()[index].get();
    return book != nullptr && waiter->pending.nodes->StillContains(*book) &&
           fitter.Try(*book) == Reason::kFits;
  });
}

// A node is new or changed since the pod was last filtered. kube-scheduler may have tried it already, before
// we had heard, and will not again by itself.
void Turns::WakeForChangedNodes(const PendingPod& member, std::span<const std::size_t> freed) {
  if (member.nodes->revision >= context_.ledger.nodes_revision() || member.nodes->members.empty()) return;
  Fitter fitter(context_.cluster, member.pod, context_.packer);
  const auto worth_asking = [&](std::size_t index) {
    const NodeBook* book = context_.ledger.nodes()[index].get();
    return book != nullptr && book->constraints_revision > member.nodes->revision &&
           (fitter.Try(*book) == Reason::kFits ||
            (member.nodes->Contains(*book) && MayHaveVictims(context_.cluster, *shares_.Get(), *member.pod)));
  };
  if (freed.size() > kMostFreedToTry || std::ranges::any_of(freed, worth_asking)) waker_.Wake(*member.pod);
}

std::optional<Request> Turns::AsItIsNow(const Request& request) const {
  for (const PendingPod& member : request.members) {
    const WaitingList::Waiter* waiter = waiting_.Find(member.pod->meta.uid);
    const Booking* entry = context_.ledger.Find(member.pod->meta.uid);
    if (waiter == nullptr || (entry != nullptr && entry->stage != Stage::kNominated)) continue;
    tl::expected<Request, Wait> now = waiting_.RequestOf(waiter->pending);
    return now ? std::optional(*std::move(now)) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<Wait> Turns::StandingRefusal(const Gang& gang) const {
  if (gang.Missing() == 0 || !context_.cluster.unreadable.empty()) return std::nullopt;
  if (reclaimer_.Find(gang.key) != nullptr) return Wait{Reason::kReclaiming};
  const auto failure = failed_gangs_.find(gang.key);
  return failure == failed_gangs_.end() ? std::nullopt : std::optional(Wait{failure->second});
}

// Each member of a large gang would otherwise have the whole gang tried again.
void Turns::NoteOffer(const Pod& member) {
  const std::optional<Gang> gang = context_.cluster.GangOf(member);
  if (!gang || !failed_gangs_.contains(gang->key)) return;
  gangs_changed_ = true;
  if (std::cmp_less_equal(gang->min_member, kLargeGang)) failed_gangs_.erase(gang->key);
}

std::optional<Wait> Turns::Start(const Request& request, const Pod& asking) {
  std::optional<Wait> wait = Offer(request, asking.meta.uid, /*in_turn=*/!round_);
  if (wait && request.is_gang) holds_.Withdraw(asking);
  return wait;
}

std::optional<Wait> Turns::Offer(const Request& request, const std::string& asking, bool in_turn) {
  Decision decision = Choose(request);
  if (Wait* wait = std::get_if<Wait>(&decision)) {
    if (request.is_gang) failed_gangs_[request.key] = wait->reason;
    const NodeSet& offered = *request.members.front().nodes;
    bool anywhere = false;
    for (std::size_t i = 0; i < wait->by_node.size(); ++i)
      anywhere = anywhere || (offered.Contains(i) && !IsAboutNode(wait->by_node[i]));
    waiting_.Find(request.first().meta.uid)->anywhere = anywhere || request.is_gang;
    return std::move(*wait);
  }
  if (!in_turn) {
    rules_changed_ = true;  // For the next round.
    if (request.is_gang) failed_gangs_[request.key] = Reason::kInLine;
    return Wait{Reason::kInLine};
  }
  for (Booking& place : std::get<Place>(decision).bookings) {
    const PodPtr pod = place.pod;
    waiting_.Remove(pod->meta.uid);
    rooms_.HandOver(*pod);
    holds_.Take(std::move(place));
    if (requests_.NeedsNoCall(*pod)) {
      requests_.WriteUnasked(*pod);
    } else if (pod->meta.uid != asking) {
      waker_.Wake(*pod);
    }
  }
  reclaimer_.Drop(request.key);
  failed_gangs_.erase(request.key);
  // Members beyond the minimum were waiting for the gang, not for room.
  if (request.members.size() > request.needed) rules_changed_ = true;
  return std::nullopt;
}

// The places of the request's plan if those are free by now, or the room that a move has held for it, or else
// any.
Decision Turns::Choose(const Request& request) {
  context_.cluster.loans.erase(request.key);
  const Plan* plan = reclaimer_.Find(request.key);
  if (plan != nullptr && plan->places.size() >= request.needed &&
      IsRipe(context_.cluster, *plan, context_.packer))
    return Place{plan->places};
  const Ledger::Transaction trial(context_.ledger);
  // Room that has come up anywhere spares the victims that are left.
  for (const PendingPod& member : request.members) context_.ledger.Release(member.pod->meta.uid);
  if (std::optional<Booking> room = request.is_gang ? std::nullopt : rooms_.Vacate(request.members.front()))
    return Place{{*std::move(room)}};
  return starvation_.DecideFor(request);
}

// Keeps room for those that have waited long, and plans evictions.
Task<> Turns::LookAfterWaiters() {
  co_await Pause();
  const std::vector<Request> requests = waiting_.Requests();
  const auto is_overdue = [this](const Request& request) { return starvation_.IsOverdue(request); };
  co_await KeepRoom(co_await LineOf(requests, is_overdue));

  // What a change of quota gives goes to the first in line, not to whoever's turn to plan is next.
  if (std::exchange(queues_changed_, false)) waiting_.MakePlansDue();
  const auto may_evict = [this](const Request& request) {
    const WaitingList::Waiter* waiter = waiting_.Find(request.first().meta.uid);
    if (waiter == nullptr) return false;
    if (reclaimer_.Find(request.key) != nullptr || starvation_.ShouldRecall(request)) return true;
    return waiter->next_plan <= context_.loop.Now() &&
           (MovesAllowedFor(request) > 0 ||
            MayHaveVictims(context_.cluster, *shares_.Get(), request.first()));
  };
  std::optional<Line> preemptors = co_await LineOf(requests, may_evict);
  for (int plans = 0; plans < kPlansPerTick && preemptors;) {
    const std::optional<Request> next = preemptors->Next();
    if (!next) break;
    const Plan* plan = reclaimer_.Find(next->key);
    if (plan != nullptr && !IsRipe(context_.cluster, *plan, context_.packer)) continue;
    plans += plan == nullptr ? 1 : 0;
    co_await Pause();
    if (const std::optional<Request> request = AsItIsNow(*next)) PlanEvictions(*request);
  }
}

Task<> Turns::KeepRoom(std::optional<Line> overdue) {
  StarvationGuard::Review review;
  for (int count = 1; const std::optional<Request> request = overdue ? overdue->Next() : std::nullopt;
       ++count) {
    if (starvation_.Consider(review, *request) || count % kOverduePerTurn == 0)
      co_await Sleep(context_.loop, 0s);
  }
  if (starvation_.Adopt(std::move(review))) rules_changed_ = true;
}

std::size_t Turns::MovesAllowedFor(const Request& request) const {
  const auto& defrag = context_.settings.defrag;
  const bool due = defrag.enabled && context_.loop.WallNow() - request.first().meta.created >= defrag.after;
  return due ? rooms_.Allowance() : 0;
}

Task<std::optional<Line>> Turns::LineOf(std::span<const Request> requests,
                                        std::function<bool(const Request&)> chosen) {
  std::vector<Request> some;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (i % 2000 == 0) co_await Pause();
    if (chosen(requests[i])) some.push_back(requests[i]);
  }
  if (some.empty()) co_return std::nullopt;
  co_await Pause();
  Line line(context_.cluster, shares_.Get(), std::move(some));
  co_await Pause();
  co_return line;
}

// Between two steps that take long in a large cluster, the loop does whatever else is due.
Task<> Turns::Pause() {
  if (context_.cluster.pending().size() + context_.ledger.nodes().size() > kCrowd)
    co_await Sleep(context_.loop, 0s);
}

// As the planner saw them, which was without their nominations.
std::optional<std::vector<PendingPod>> Turns::PreemptorsOf(const Plan& plan) {
  const Ledger::Transaction trial(context_.ledger);
  Request request{.needed = plan.places.size()};
  for (const Booking& place : plan.places) {
    const WaitingList::Waiter* waiter = waiting_.Find(place.pod->meta.uid);
    if (waiter == nullptr) return std::nullopt;
    context_.ledger.Release(place.pod->meta.uid);
    request.members.push_back(Widen(context_.cluster, waiter->pending));
  }
  return starvation_.Narrow(std::move(request)).members;
}

void Turns::PlanEvictions(const Request& request) {
  // The room may have come free before its preemptor asked, as when the plan is an earlier leader's.
  if (reclaimer_.Find(request.key) != nullptr) return void(Offer(request, ""));
  const auto booked = [this](const PendingPod& member) {
    return context_.ledger.Find(member.pod->meta.uid) != nullptr;
  };
  if (std::ranges::any_of(request.members, booked)) return;
  // The longer the list, the rarer each one's turn, so that those at its end get theirs.
  const Duration tick = kTick + 1ms * std::ssize(waiting_) / 20;
  WaitingList::Waiter& waiter = *waiting_.Find(request.first().meta.uid);
  waiter.next_plan =
      context_.loop.Now() + std::max<Duration>(kReplanAfter, 2 * tick * std::ssize(waiting_) / kPlansPerTick);
  // Two plans of one tick may each make the other unsound, so they must not keep coming together.
  waiter.next_plan += tick * static_cast<int>(context_.loop.Random() % 4);

  std::optional<Plan> plan = PlanRoom(context_.cluster, *shares_.Get(), starvation_, request,
                                      MovesAllowedFor(request), context_.packer, context_.loop.WallNow());
  if (!plan) return;
  // With nobody to evict, Allot has no reason to think that it knows better than kube-scheduler.
  const auto offered = [this](const Booking& place) {
    return waiting_.Find(place.pod->meta.uid)->pending.nodes->Contains(*context_.ledger.FindNode(place.node));
  };
  if (!plan->victims.empty() || std::ranges::all_of(plan->places, offered))
    reclaimer_.Start(request.key, *std::move(plan));
}

}  // namespace allot
