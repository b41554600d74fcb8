#include "reconcilers/scheduling/scheduler.h"

#include <algorithm>

namespace allot {
namespace {

Verdict Refuse(Reason reason) { return tl::unexpected(Wait{reason}); }

}  // namespace

Scheduler::Scheduler(Context& context, Rooms& rooms)
    : context_(context),
      turns_(context, waiting_, holds_, rooms, requests_, waker_),
      subscription_(context.caches.pods.Subscribe([this](const PodPtr& before, const PodPtr& after) {
        if (!before && after->scheduling) context_.packer.Learn(*after);
      })) {}

Verdict Scheduler::Filter(const PendingPod& pending) {
  const Pod& pod = *pending.pod;
  const std::string& uid = pod.meta.uid;
  if (!pod.scheduling) return Refuse(Reason::kWholeGpus);  // A placeholder, which must stay unschedulable.
  if (const Booking* entry = context_.ledger.Find(uid);
      entry != nullptr && entry->stage != Stage::kNominated) {
    const NodeBook& book = *context_.ledger.FindNode(entry->node);
    if (entry->stage != Stage::kHeld || pending.nodes->Contains(book) || IsTooEarlyFor(pending, book))
      return PassHeld(pending, *context_.ledger.Find(uid));
    context_.ledger.Release(uid);
  }
  if (!pod.bindable()) return Refuse(Reason::kPlacedElsewhere);

  if (waiting_.Add(pending)) turns_.NoteOffer(pod);
  if (waiting_.size() > 1) turns_.GiveOutRoom(uid);
  return Admit(pending);
}

// Whether kube-scheduler may yet come round to the node that is held for the pod: the rules between a gang's
// members may only want others to go first, and an evicted pod's claim is freed a moment after the pod has
// gone.
bool Scheduler::IsTooEarlyFor(const PendingPod& pending, const NodeBook& book) {
  const Pod& pod = *pending.pod;
  const bool by_peers = pod.peers && context_.cluster.GangOf(pod);
  const bool by_claims = !book.dra_gpus.empty() && context_.ledger.dra().MayAllocateFor(pod);
  if (!book.node || (!by_peers && !by_claims) || !context_.cluster.ReachOf(pod).nodes->Contains(book))
    return false;
  const Ledger::Transaction trial(context_.ledger);
  context_.ledger.Release(pod.meta.uid);
  return by_peers || !PlacePod(context_.cluster, pending, context_.packer);
}

// A member beyond its gang's minimum goes round twice: for the gang, and then for itself.
Verdict Scheduler::Admit(const PendingPod& pending) {
  const Pod& pod = *pending.pod;
  for (;;) {
    if (const Booking* entry = context_.ledger.Find(pod.meta.uid))
      return entry->stage == Stage::kNominated ? Refuse(Reason::kReclaiming) : PassHeld(pending, *entry);
    const std::optional<Gang> gang = context_.cluster.GangOf(pod);
    if (std::optional<Wait> standing = gang ? turns_.StandingRefusal(*gang) : std::nullopt)
      return tl::unexpected(*std::move(standing));
    const auto request = waiting_.RequestOf(waiting_.Find(pod.meta.uid)->pending);
    if (!request) return tl::unexpected(request.error());
    if (std::optional<Wait> wait = turns_.Start(*request, pod)) return tl::unexpected(*std::move(wait));
  }
}

Verdict Scheduler::PassHeld(const PendingPod& pending, const Booking& entry) {
  const NodeBook* book = context_.ledger.FindNode(entry.node);
  // The reason that it has had so far, so that kube-scheduler writes nothing to it while the binder does.
  if (entry.stage != Stage::kBound && !pending.pod->has_attempt && requests_.NeedsNoCall(*pending.pod))
    return Refuse(Reason::kGangIncomplete);
  if (!pending.nodes->Contains(*book)) {
    waiting_.Add(pending);  // Should its request fail, it will need waking.
    return Refuse(Reason::kPlacedElsewhere);
  }
  holds_.Renew(pending.pod->meta.uid);
  std::vector passed{book};
  const Pod& pod = *pending.pod;
  if (entry.stage != Stage::kHeld || !pod.scheduling->soft_preferences || pod.MayBeInGang() ||
      !context_.cluster.TopologyOf(pod).empty() || context_.cluster.replacements.contains(pod.meta.uid))
    return passed;

  const Ledger::Transaction trial(context_.ledger);
  context_.ledger.Release(pending.pod->meta.uid);
  std::ignore = PlacePod(context_.cluster, turns_.Narrow(pending), context_.packer, When::kNow,
                         [&](const NodeBook& other, Reason reason, double) {
                           if (reason == Reason::kFits && &other != book) passed.push_back(&other);
                         });
  return passed;
}

}  // namespace allot
