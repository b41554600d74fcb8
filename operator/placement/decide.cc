#include "operator/placement/decide.h"

#include <algorithm>

namespace allot {
namespace {

Reason CheckPod(const QueueTree& queues, const Pod& pod) {
  if (pod.sharing) {
    const bool needs_wiring = pod.scheduling && !pod.scheduling->foreign;
    if (!pod.sharing->error.empty() || (needs_wiring && !pod.sharing->wired)) return Reason::kBadRequest;
  }
  return queues.Admit(pod);
}

}  // namespace

tl::expected<Request, Wait> RequestOf(const Cluster& cluster, const QueueTree& queues,
                                      const PendingPod& pending, const MemberLookup& lookup) {
  const Pod& pod = *pending.pod;
  if (const Reason reason = CheckPod(queues, pod); reason != Reason::kFits)
    return tl::unexpected(Wait{reason});
  const std::optional<Gang> gang = cluster.GangOf(pod);
  if (gang && gang->spec_missing) return tl::unexpected(Wait{Reason::kGangSpecMissing});
  if (!gang || gang->Missing() == 0) return Request{pod.meta.uid, {pending}};

  Request request{.key = gang->key,
                  .needed = static_cast<std::size_t>(gang->Missing()),
                  .is_gang = true,
                  .partial = gang->Partial()};
  for (const PodPtr& member : gang->members) {
    const Booking* entry = cluster.ledger.Find(member->meta.uid);
    if (!member->bindable() || (entry != nullptr && entry->stage != Stage::kNominated)) continue;
    std::optional<PendingPod> known = lookup(member);
    if (known && CheckPod(queues, *member) == Reason::kFits) request.members.push_back(*std::move(known));
  }
  if (request.members.size() >= request.needed) return request;
  const int absent = static_cast<int>(request.needed - request.members.size());
  return tl::unexpected(Wait{.reason = Reason::kGangIncomplete,
                             .gang_size = gang->min_member,
                             .gang_present = gang->min_member - absent});
}

Decision Decide(Cluster& cluster, const Request& request, Packer& packer, When when) {
  if (request.is_gang) {
    std::vector<Booking> places = PlaceGang(cluster, request.members, request.needed, packer, when);
    if (places.empty()) return Wait{Reason::kGangDoesNotFit};
    return Place{std::move(places)};
  }
  auto place = PlaceOrRefuse(cluster, request.members.front(), packer, when);
  if (!place) return Wait{.by_node = std::move(place.error())};
  return Place{{*std::move(place)}};
}

std::vector<Reason> DecideEachNode(const Cluster& cluster, const PodPtr& pod, Packer& packer, When when) {
  std::vector<Reason> reasons(cluster.ledger.nodes().size(), Reason::kUnknownNode);
  std::ignore =
      PlacePod(cluster, {pod, std::make_shared<const NodeSet>(NodeSet::All(cluster.ledger))}, packer, when,
               [&reasons](const NodeBook& book, Reason reason, double) { reasons[book.index] = reason; });
  return reasons;
}

Reason QueueObstacle(const Cluster& cluster, const Pod& pod) {
  if (cluster.queues.empty()) return Reason::kFits;
  const QueueTree queues(cluster);
  if (const Reason reason = queues.Admit(pod); reason != Reason::kFits) return reason;
  const Amounts headroom = queues.Headroom(pod);
  // A share's price depends on the GPU that it gets, so it counts as the least there is.
  const Amounts least{{"gpu", pod.sharing ? 1 : pod.requests.gpus * kMillion},
                      {"cpu", pod.requests.cpu_milli},
                      {"memory", pod.requests.memory}};
  const auto exceeds = [&headroom](const auto& wanted) {
    const auto left = headroom.find(wanted.first);
    return left != headroom.end() && wanted.second > std::max<std::int64_t>(left->second, 0);
  };
  return std::ranges::any_of(least, exceeds) ? Reason::kQueueLimit : Reason::kFits;
}

}  // namespace allot
