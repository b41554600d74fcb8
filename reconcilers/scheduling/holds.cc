#include "reconcilers/scheduling/holds.h"

#include "operator/placement/decide.h"

namespace allot {
namespace {

// Twice kube-scheduler's longest backoff, which a woken pod may have to sit out.
constexpr Duration kHoldTime = 20s;
// kube-scheduler waits for volumes to be provisioned between its filter call and its bind call.
constexpr Duration kHoldTimeWithVolumes = 5min;

}  // namespace

Holds::Holds(Context& context, Waker& waker)
    : gang_changed(context.loop),
      context_(context),
      waker_(waker),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (after && after->bindable()) return;
        const Pod& pod = Latest(before, after);
        if (deadlines_.erase(pod.meta.uid) > 0 && !pod.bound()) Withdraw(pod);
      })) {}

Result<> Holds::MoveTo(const PodPtr& pod, const std::string& node) {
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
  Take(fitter.Take(Stage::kHeld));
  move.Commit();
  return {};
}

void Holds::Take(Booking booking) {
  const std::string uid = booking.pod->meta.uid;
  if (const PodPtr current = context_.Current(booking.pod->meta)) booking.pod = current;
  context_.ledger.Hold(std::move(booking));
  Renew(uid);
}

void Holds::Renew(const std::string& uid) {
  const Booking* entry = context_.ledger.Find(uid);
  if (entry == nullptr || entry->stage != Stage::kHeld) return;
  deadlines_[uid] = context_.loop.Now() + (entry->pod->has_volume_claims ? kHoldTimeWithVolumes : kHoldTime);
}

void Holds::Withdraw(const Pod& pod) {
  const auto release = [this](const Pod& holder) {
    if (!context_.ledger.IsAt(holder.meta.uid, Stage::kHeld)) return;
    waker_.Wake(holder);
    deadlines_.erase(holder.meta.uid);
    context_.ledger.Release(holder.meta.uid);
  };
  release(pod);
  const std::optional<Gang> gang = context_.cluster.GangOf(pod);
  if (!gang || gang->Missing() == 0) return;
  for (const PodPtr& member : gang->members) release(*member);
  gang_changed.Notify();
}

void Holds::WithdrawLapsed() {
  std::vector<std::string> lapsed;
  for (const auto& [uid, deadline] : deadlines_) {
    if (deadline <= context_.loop.Now()) lapsed.push_back(uid);
  }
  for (const std::string& uid : lapsed) {
    deadlines_.erase(uid);
    if (const Booking* entry = context_.ledger.Find(uid)) Withdraw(*PodPtr(entry->pod));
  }
}

}  // namespace allot
