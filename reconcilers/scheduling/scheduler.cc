// Answering kube-scheduler. What happens between its calls is in turns.cc.
#include "reconcilers/scheduling/scheduler.h"

#include <algorithm>

#include "operator/codec/writes.h"
#include "operator/model/keys.h"

namespace allot {
namespace {

// Twice kube-scheduler's longest backoff, which a woken pod may have to sit out.
constexpr Duration kHoldTime = 20s;
// kube-scheduler waits for volumes to be provisioned between its filter call and its bind call.
constexpr Duration kHoldTimeWithVolumes = 5min;

Verdict Refuse(Reason reason) { return {.for_all = reason}; }

}  // namespace

Scheduler::Scheduler(Context& context)
    : gang_changed(context.loop),
      context_(context),
      evictor_(context,
               [this](const std::string& uid) {
                 const auto waiter = waiting_.find(uid);
                 return waiter == waiting_.end() ? std::nullopt
                                                 : std::optional(OutsideDrain(waiter->second.pending));
               }),
      wakes_(context.loop, "wake", 16, [this](std::string key) { return WriteWake(std::move(key)); }),
      scope_(context.loop) {
  subscriptions_.push_back(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
    const Pod& pod = Latest(before, after);
    if (!before && pod.scheduling) context_.packer.Learn(pod);
    // Members that we bind were counted as booked already.
    const bool bound_by_other = !pod.scheduling && pod.bound() && (!before || !before->bound());
    if (pod.MayBeInGang() && (bound_by_other || !after)) rules_changed_ = true;
    if (after && after->bindable()) return;
    waiting_.erase(pod.meta.uid);
    if (holds_.contains(pod.meta.uid) && !pod.bound()) Withdraw(pod);
    holds_.erase(pod.meta.uid);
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
  // Whom the last leader turned away, and from which nodes, went with it.
  for (const auto& [uid, pod] : context.cluster.pending()) Wake(*pod);
  scope_.Spawn(Tick());
}

Verdict Scheduler::Filter(const PendingPod& pending) {
  const Pod& pod = *pending.pod;
  const std::string& uid = pod.meta.uid;
  if (!pod.scheduling) return Refuse(Reason::kWholeGpus);  // A placeholder, which must stay unschedulable.
  if (const Booking* entry = context_.ledger.Find(uid);
      entry != nullptr && entry->stage != Stage::kNominated) {
    if (entry->stage != Stage::kHeld || pending.nodes->Contains(*context_.ledger.FindNode(entry->node)))
      return PassHeld(pending, *entry);
    context_.ledger.Release(uid);
  }
  if (!pod.bindable()) return Refuse(Reason::kPlacedElsewhere);

  Waiter& waiter = waiting_[uid];
  if (!waiter.pending.nodes || waiter.pending.nodes->members != pending.nodes->members)
    gang_failures_.erase(pod.group_key);
  waiter.pending = pending;
  waiter.anywhere = true;
  if (waiting_.size() > 1) GiveOutRoom(uid);
  if (const Booking* entry = context_.ledger.Find(uid)) {
    return entry->stage == Stage::kNominated ? Refuse(Reason::kReclaiming) : PassHeld(pending, *entry);
  }
  if (pod.sharing && (!pod.sharing->error.empty() || !pod.sharing->wired)) return Refuse(Reason::kBadRequest);
  if (const Reason reason = QueueTree(context_.cluster).Admit(pod); reason != Reason::kFits)
    return Refuse(reason);
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  return gang && (gang->spec_missing || gang->Missing() > 0) ? FilterMember(pending, *gang)
                                                             : FilterPod(pending);
}

Verdict Scheduler::PassHeld(const PendingPod& pending, const Booking& entry) {
  const NodeBook* book = context_.ledger.FindNode(entry.node);
  if (!pending.nodes->Contains(*book)) {
    waiting_[pending.pod->meta.uid] = {pending, true};  // Should its request fail, it will need waking.
    return Refuse(Reason::kPlacedElsewhere);
  }
  Renew(pending.pod->meta.uid);
  if (entry.stage != Stage::kHeld || !pending.pod->scheduling->soft_preferences || pending.pod->MayBeInGang())
    return {.passed = {book}};

  Verdict verdict{.passed = {book}};
  const Ledger::Transaction trial(context_.ledger);
  context_.ledger.Release(pending.pod->meta.uid);
  std::ignore = PlacePod(context_.cluster, OutsideDrain(pending), context_.packer, When::kNow,
                         [&](const NodeBook& other, Reason reason, double) {
                           if (reason == Reason::kFits && &other != book) verdict.passed.push_back(&other);
                         });
  return verdict;
}

Verdict Scheduler::FilterPod(const PendingPod& pending) {
  auto place = PlaceOrRefuse(context_.cluster, OutsideDrain(pending), context_.packer);
  if (!place) {
    waiting_.at(pending.pod->meta.uid).anywhere = std::ranges::any_of(place.error(), [](Reason reason) {
      return reason == Reason::kQueueLimit || reason == Reason::kGroupElsewhere;
    });
    return {.by_node = std::move(place.error())};
  }
  Hold(std::move(*place));
  return PassHeld(pending, *context_.ledger.Find(pending.pod->meta.uid));
}

Verdict Scheduler::FilterMember(const PendingPod& pending, const Gang& gang) {
  if (gang.spec_missing) return Refuse(Reason::kGangSpecMissing);
  const std::optional<Contender> contender = ContenderOf(gang);
  if (!contender) return Refuse(Reason::kGangIncomplete);
  if (evictor_.Find(gang.key) != nullptr) return Refuse(Reason::kReclaiming);
  // Each member is retried at every event. One plan answers for them all, until something changes.
  const auto failure = gang_failures_.find(gang.key);
  if ((failure != gang_failures_.end() && failure->second == context_.ledger.revision()) ||
      !Start(*contender, pending.pod->meta.uid)) {
    Withdraw(*pending.pod);
    gang_failures_[gang.key] = context_.ledger.revision();
    return Refuse(Reason::kGangDoesNotFit);
  }
  const Booking* entry = context_.ledger.Find(pending.pod->meta.uid);
  return entry != nullptr ? PassHeld(pending, *entry) : FilterPod(pending);  // It is one beyond the minimum.
}

Result<> Scheduler::HoldOn(const PodPtr& pod, const std::string& node) {
  const Booking* entry = context_.ledger.Find(pod->meta.uid);
  if (entry != nullptr &&
      (entry->stage > Stage::kHeld || (entry->stage == Stage::kHeld && entry->node == node)))
    return {};
  // A pod with soft preferences was offered several nodes. Any other has lost its hold, or got it from an
  // earlier leader.
  const bool alone = pod->scheduling && !context_.cluster.GangOf(*pod) &&
                     QueueTree(context_.cluster).Admit(*pod) == Reason::kFits;
  if (!alone || (entry != nullptr && entry->stage != Stage::kHeld) ||
      context_.ledger.FindNode(node) == nullptr)
    return Fail("the pod's hold has lapsed");

  Ledger::Transaction move(context_.ledger);
  context_.ledger.Release(pod->meta.uid);
  Fitter fitter = FitterWithinLimits(context_.cluster, pod, context_.packer);
  if (const Reason reason = fitter.Try(*context_.ledger.FindNode(node)); reason != Reason::kFits)
    return Fail("node {}: {}", node, TextOf(reason));
  Hold(fitter.Take(Stage::kHeld));
  move.Commit();
  return {};
}

void Scheduler::Hold(Booking booking) {
  const std::string uid = booking.pod->meta.uid;
  if (const PodPtr current = context_.Current(booking.pod->meta)) booking.pod = current;
  context_.ledger.Hold(std::move(booking));
  waiting_.erase(uid);
  Renew(uid);
}

void Scheduler::Renew(const std::string& uid) {
  const Booking* entry = context_.ledger.Find(uid);
  if (entry == nullptr || entry->stage != Stage::kHeld) return;
  holds_[uid] = context_.loop.Now() + (entry->pod->has_volume_claims ? kHoldTimeWithVolumes : kHoldTime);
}

void Scheduler::Withdraw(const Pod& pod) {
  const auto release = [this](const Pod& holder) {
    const Booking* entry = context_.ledger.Find(holder.meta.uid);
    if (entry == nullptr || entry->stage != Stage::kHeld) return;
    Wake(holder);
    holds_.erase(holder.meta.uid);
    context_.ledger.Release(holder.meta.uid);
  };
  release(pod);
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  if (!gang || gang->Missing() == 0) return;
  for (const PodPtr& member : gang->members) release(*member);
  gang_changed.Notify();
}

Task<Reconciled> Scheduler::WriteWake(std::string key) {
  const PodPtr pod = context_.caches.pods.Find(key);
  if (!pod || !pod->bindable()) co_return Next::OnChange();
  // A write now would void the binder's attempt. If that fails, the pod is woken after all.
  if (const Booking* entry = context_.ledger.Find(pod->meta.uid);
      entry != nullptr && entry->stage > Stage::kHeld)
    co_return Next::After(1s);
  const ApiResponse reply = co_await context_.api.Patch(
      kPods.Path(pod->meta.ns, pod->meta.name),
      MetadataPatch::For(pod->meta).Annotate(keys::kWake, FreshToken(context_.loop)).Json());
  if (context_.caches.pods.Offer(reply) == 0 && !reply.not_found())
    co_return Fail("waking pod {}: {}", key, reply.Message());
  co_return Next::OnChange();
}

}  // namespace allot
