#include "operator/placement/moves.h"

#include <algorithm>

namespace allot {
namespace {

constexpr Duration kMoveMemory = 60min;
constexpr int kPlacesPerPod = 6;  // That are tried, when a later pod finds none.

Pod Unplaced(Pod pod) {
  pod.meta = {.ns = pod.meta.ns, .name = pod.meta.name, .uid = StandInUid(pod)};
  pod.node.clear();
  pod.phase = Phase::kPending;
  if (pod.sharing) {
    Sharing sharing = *pod.sharing;
    sharing.claim.clear();
    pod.sharing = std::make_shared<const Sharing>(std::move(sharing));
  }
  return pod;
}

bool ReplacementIsWithinCaps(const Cluster& cluster, const Booking& booking) {
  return FirstPassed(CapsOf(cluster, *booking.pod), cluster.ledger.ChargeOf(booking)) == nullptr;
}

}  // namespace

std::string StandInUid(const Pod& pod) { return "after " + pod.meta.uid; }

Victim MoveTo(const PodPtr& pod, std::string node, std::vector<Grant> grants) {
  Pod stand_in = Unplaced(*pod);
  stand_in.meta.ns.clear();
  stand_in.scheduling = nullptr;
  stand_in.minimum = nullptr;
  Booking room{std::make_shared<const Pod>(std::move(stand_in)), std::move(node), Stage::kHeld,
               std::move(grants)};
  return {
      .pod = pod, .cause = Victim::Cause::kMove, .room = std::make_shared<const Booking>(std::move(room))};
}

bool Replaces(const Pod& next, const Pod& moved) {
  return next.run == moved.run && next.group_key == moved.group_key && next.requests == moved.requests &&
         (next.sharing ? moved.sharing && next.sharing->request == moved.sharing->request : !moved.sharing);
}

std::string_view MoveObstacle(const Cluster& cluster, const Booking& booking, WallTime now) {
  const Pod& pod = *booking.pod;
  if (booking.stage != Stage::kBound || !pod.scheduling || pod.scheduling->foreign || !pod.alive())
    return "is not running under Allot's scheduler";
  const Account* leaf = cluster.queues.LeafOf(pod.scheduling->queue);
  for (const Account* account = leaf; account != nullptr; account = account->parent) {
    if (!account->queue->reclaimable) return "is in a queue that is not reclaimable";
  }
  if (!pod.scheduling->preemptible) return "is not preemptible";
  if (pod.MayBeInGang()) return "is part of a gang";
  if (!pod.scheduling->replaceable || pod.scheduling->under_kueue)
    return "has no controller that would replace it wherever there is room";
  if (pod.peers || pod.has_volume_claims || !pod.claims.empty() ||
      (pod.sharing && !pod.sharing->request.pinned_group.empty()))
    return "is tied to its place by a volume, a claim or another pod";
  if (pod.scheduling->moved && now - pod.started < kMoveMemory) return "has been moved within the hour";
  if (const Protection standing = StandingProtection(cluster, pod, now); standing != Protection::kNone)
    return standing == Protection::kMinRuntime ? "is within its queue's minRuntime"
                                               : "could not be evicted a moment ago";
  if (!BudgetsAllow(cluster, {&booking.pod, 1}))
    return "is under a disruption budget that allows no eviction";
  return Admit(cluster, pod) == Reason::kFits ? "" : "could not be replaced in its queue";
}

bool MovesHold(Cluster& cluster, std::span<const Victim> moves, Packer& packer, WallTime now) {
  std::vector<PodPtr> pods;
  for (const Victim& move : moves) {
    const Booking* entry = cluster.ledger.Find(move.pod->meta.uid);
    if (entry == nullptr || entry->pod->meta.deleting) continue;
    if (!MoveObstacle(cluster, *entry, now).empty() || !ReplacementIsWithinCaps(cluster, *entry))
      return false;
    pods.push_back(entry->pod);
    const NodeBook* book = cluster.ledger.FindNode(move.room->node);
    if (cluster.ledger.Find(move.room->pod->meta.uid) == nullptr || !book->node || book->node->closed ||
        !cluster.ReachOf(*entry->pod).nodes->Contains(*book) ||
        VerifyBooking(cluster, *move.room, packer) != Reason::kFits)
      return false;
  }
  return BudgetsAllow(cluster, pods);
}

std::size_t MoveLog::Allowance(WallTime now, std::size_t planned) {
  std::erase_if(evictions_, [now](WallTime then) { return now - then >= kMoveMemory; });
  return per_hour_ - std::min(per_hour_, evictions_.size() + planned);
}

std::optional<Victim> AssumeMove(Cluster& cluster, const PodPtr& pod, const std::string& node,
                                 const GpuVeto& veto, Packer& packer) {
  const NodeBook* book = cluster.ledger.FindNode(node);
  Fitter fitter(
      cluster, {.pod = std::make_shared<const Pod>(Unplaced(*pod)), .vouched = false, .veto = &veto}, packer);
  if (book == nullptr || fitter.Try(*book) != Reason::kFits) return std::nullopt;
  const Booking place = fitter.Take(Stage::kHeld);
  cluster.ledger.Assume(place);
  return MoveTo(pod, node, place.grants);
}

std::optional<std::vector<Victim>> Rehousing::Find(std::vector<PodPtr> pods, const GpuVeto& veto) {
  if (!BudgetsAllow(cluster_, pods)) return std::nullopt;
  std::ranges::sort(pods, std::greater(), [](const PodPtr& pod) {
    return std::pair(BulkOf(*pod), std::string_view(pod->meta.uid));
  });
  std::vector<Victim> moves;
  return Extend(pods, veto, moves) ? std::optional(std::move(moves)) : std::nullopt;
}

bool Rehousing::Extend(std::span<const PodPtr> pods, const GpuVeto& veto, std::vector<Victim>& moves) {
  if (pods.empty()) return true;
  std::set<std::pair<std::string, std::string>> tried;  // Nodes, and GPUs on them.
  const GpuVeto untried = [&](const NodeBook& book, const Gpu* gpu) {
    return veto(book, gpu) || (!tried.empty() && tried.contains({book.name, gpu != nullptr ? gpu->id : ""}));
  };
  PendingPod replacement = ReplacementOf(*pods.front());
  replacement.veto = &untried;
  for (int tries = 0; tries < kPlacesPerPod; ++tries) {
    const std::optional<Booking> place =
        Spend(StepsToPlace()) ? PlacePod(cluster_, replacement, packer_) : std::nullopt;
    if (!place) return false;
    {
      Ledger::Transaction taken(cluster_.ledger);
      cluster_.ledger.Assume(*place);
      moves.push_back(MoveTo(pods.front(), place->node, place->grants));
      if (Extend(pods.subspan(1), veto, moves)) {
        taken.Commit();
        return true;
      }
      moves.pop_back();
    }
    const NodeBook& book = *cluster_.ledger.FindNode(place->node);
    if (place->grants.empty()) {
      auto others = std::make_shared<NodeSet>(*replacement.nodes);
      others->Remove(book.index);
      replacement.nodes = std::move(others);
    } else {
      const std::string& gpu = place->grants.front().device;
      tried.emplace(book.name, book.Find(gpu) != nullptr ? gpu : "");
    }
  }
  return false;
}

bool Rehousing::MightFind(const PodPtr& pod) {
  const Scheduling& scheduling = *pod->scheduling;
  // What few pods have is not worth a place in the key.
  if (pod->spread || !scheduling.topology.empty() || (pod->sharing && !pod->sharing->request.uuids.empty()))
    return true;
  const StringHash hash;
  std::size_t digest = scheduling.wishes.digest + hash(pod->backend()->name) + 3 * hash(scheduling.queue);
  for (const std::string& model : scheduling.models.allowed) digest += 5 * hash(model);
  for (const std::string& model : scheduling.models.denied) digest += 7 * hash(model);
  const auto [known, fresh] = placeable_.try_emplace({digest, BulkOf(*pod)});
  if (fresh)
    known->second =
        (steps_to_survey_ -= StepsToPlace()) < 0 || PlacePod(cluster_, ReplacementOf(*pod), packer_);
  return known->second;
}

PendingPod Rehousing::ReplacementOf(const Pod& pod) const {
  NodeSetPtr nodes = cluster_.ReachOf(pod).nodes;
  if (!barred_.empty()) {
    auto open = std::make_shared<NodeSet>(*nodes);
    for (const std::size_t index : barred_) open->Remove(index);
    nodes = std::move(open);
  }
  return {.pod = std::make_shared<const Pod>(Unplaced(pod)), .nodes = std::move(nodes), .vouched = false};
}

}  // namespace allot
