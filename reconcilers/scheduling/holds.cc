#include "reconcilers/scheduling/holds.h"

#include <algorithm>

#include "operator/placement/decide.h"

namespace allot {
namespace {

// Twice kube-scheduler's longest backoff, which a woken pod may have to sit out.
constexpr Duration kHoldTime = 20s;
// kube-scheduler waits for volumes to be provisioned between its filter call and its bind call.
constexpr Duration kHoldTimeWithVolumes = 5min;

// Such a hold would keep that reservation from being cleaned up.
bool AwaitsAFailedReservation(const Ledger& ledger, const Booking& hold) {
  const NodeBook& book = *ledger.FindNode(hold.node);
  return book.refuses_reservations && std::ranges::any_of(hold.grants, [&book](const Grant& grant) {
           return book.Find(grant.device)->state == GpuState::kStarting;
         });
}

}  // namespace

Holds::Holds(Context& context, Waker& waker)
    : gang_changed(context.loop),
      context_(context),
      waker_(waker),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (after && after->bindable()) return;
        const Pod& pod = Latest(before, after);
        if (terms_.erase(pod.meta.uid) > 0 && !pod.bound()) Withdraw(pod);
      })) {}

Result<> Holds::MoveTo(const PodPtr& pod, const std::string& node) {
  const Booking* entry = context_.ledger.Find(pod->meta.uid);
  if (entry != nullptr &&
      (entry->stage > Stage::kHeld || (entry->stage == Stage::kHeld && entry->node == node)))
    return {};
  // A pod with soft preferences was offered several nodes. Any other has lost its hold, or got it from an
  // earlier leader.
  const bool alone =
      pod->scheduling && !context_.cluster.GangOf(*pod) && Admit(context_.cluster, *pod) == Reason::kFits;
  if (!alone || (entry != nullptr && entry->stage != Stage::kHeld) ||
      context_.ledger.FindNode(node) == nullptr)
    return Fail("the pod's hold has lapsed");

  Ledger::Transaction move(context_.ledger);
  context_.ledger.Release(pod->meta.uid);
  Fitter fitter(context_.cluster, PendingPod{pod}, context_.packer);
  if (const Reason reason = fitter.Try(*context_.ledger.FindNode(node)); reason != Reason::kFits)
    return Fail("node {}: {}", node, TextOf(reason));
  Take(fitter.Take(Stage::kHeld));
  move.Commit();
  return {};
}

void Holds::Take(Booking booking) {
  const std::string uid = booking.pod->meta.uid;
  if (const PodPtr current = context_.Current(booking.pod->meta)) booking.pod = current;
  context_.ledger.Hold(std::move(booking));
  terms_[uid] = {context_.loop.Now(), context_.loop.Now()};
}

void Holds::Renew(const std::string& uid) {
  if (context_.ledger.IsAt(uid, Stage::kHeld)) terms_[uid] = {context_.loop.Now()};
}

void Holds::Withdraw(const Pod& pod) {
  const auto release = [this](const Pod& holder) {
    if (!context_.ledger.IsAt(holder.meta.uid, Stage::kHeld)) return;
    waker_.Wake(holder);
    terms_.erase(holder.meta.uid);
    context_.ledger.Release(holder.meta.uid);
  };
  release(pod);
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  if (!gang || gang->Missing() == 0) return;
  if (gang->held > 0) {
    for (const PodPtr& member : *gang->members) release(*member);
  }
  gang_changed.Notify();
}

void Holds::Review() {
  const Instant now = context_.loop.Now();
  std::erase_if(gangs_renewed_, [now](const auto& gang) { return gang.second + kHoldTimeWithVolumes < now; });
  std::erase_if(terms_, [this](const auto& term) { return !context_.ledger.IsAt(term.first, Stage::kHeld); });
  std::vector<PodPtr> lapsed;
  for (auto& [uid, term] : terms_) {
    const Booking& hold = *context_.ledger.Find(uid);
    const PodPtr& pod = hold.pod;
    const auto gang = gangs_renewed_.find(pod->group_key);
    const Instant renewed =
        gang == gangs_renewed_.end() ? term.renewed : std::max(term.renewed, gang->second);
    if (renewed + (pod->has_volume_claims ? kHoldTimeWithVolumes : kHoldTime) <= now ||
        AwaitsAFailedReservation(context_.ledger, hold))
      lapsed.push_back(pod);
    // Its affinity or spread may have wanted the member that has come since, of which no event tells.
    if (pod->peers && term.woken && *term.woken < renewed) {
      term.woken = now;
      waker_.Wake(*pod);
    }
  }
  for (const PodPtr& pod : lapsed) Withdraw(*pod);
}

}  // namespace allot
