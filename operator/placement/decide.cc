#include "operator/placement/decide.h"

#include <algorithm>

namespace allot {
namespace {

Reason CheckPod(const Cluster& cluster, const Pod& pod) {
  if (pod.sharing) {
    const bool needs_wiring = pod.scheduling && !pod.scheduling->foreign;
    if (!pod.sharing->error.empty() || (needs_wiring && !pod.sharing->wired)) return Reason::kBadRequest;
  }
  return Admit(cluster, pod);
}

}  // namespace

tl::expected<Request, Wait> RequestOf(const Cluster& cluster, const PendingPod& pending,
                                      const MemberLookup& lookup, int most_known) {
  const Pod& pod = *pending.pod;
  if (const Reason reason = CheckPod(cluster, pod); reason != Reason::kFits)
    return tl::unexpected(Wait{reason});
  const std::optional<Gang> gang = cluster.GangOf(pod);
  if (gang && gang->spec_missing) return tl::unexpected(Wait{Reason::kGangSpecMissing});
  if (!gang || gang->Missing() == 0) return Request{pod.meta.uid, {pending}};
  if (gang->min_member > kLargestGang) return tl::unexpected(Wait{Reason::kGangTooLarge});
  const auto incomplete = [&gang](int known) {
    return tl::unexpected(Wait{.reason = Reason::kGangIncomplete,
                               .gang_size = gang->min_member,
                               .gang_present = gang->min_member - gang->Missing() + known});
  };
  if (most_known < gang->Missing()) return incomplete(most_known);

  Request request{.key = gang->key,
                  .needed = static_cast<std::size_t>(gang->Missing()),
                  .is_gang = true,
                  .partial = gang->Partial()};
  for (const PodPtr& member : *gang->members) {
    const Booking* entry = cluster.ledger.Find(member->meta.uid);
    if (!member->bindable() || (entry != nullptr && entry->stage != Stage::kNominated)) continue;
    std::optional<PendingPod> known = lookup(member);
    if (!known || CheckPod(cluster, *member) != Reason::kFits) continue;
    // kube-scheduler has judged its rules as if the other members were nowhere.
    if (member->peers && member->claims.empty()) known = Widen(cluster, *std::move(known));
    request.members.push_back(*std::move(known));
  }
  if (request.members.size() >= request.needed) return request;
  return incomplete(static_cast<int>(request.members.size()));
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
  if (const Reason reason = Admit(cluster, pod); reason != Reason::kFits) return reason;
  std::vector<Cap> caps = CapsOf(cluster, pod);
  // What other queues' quotas leave grows with the cluster.
  std::erase_if(caps, [](const Cap& cap) { return cap.reason == Reason::kQuotaOfOthers; });
  const Cap* passed = caps.empty() ? nullptr : FirstPassed(caps, LeastPrice(cluster, pod));
  return passed != nullptr ? passed->reason : Reason::kFits;
}

}  // namespace allot
