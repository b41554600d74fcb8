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

// Leaves just the members that the gang needs, the oldest of each role, since a search would take any.
tl::expected<Request, Wait> CastRoles(const Gang& gang, Request request) {
  std::map<std::string_view, int> wanted;
  int any = static_cast<int>(request.needed);
  for (const Gang::Part& part : gang.parts) any -= wanted[part.role] = part.Short(Stage::kHeld);
  std::vector<PendingPod> cast;
  for (const PendingPod& member : request.members) {
    int& of_role = wanted[member.pod->role()];
    if (of_role == 0 && any == 0) continue;
    --(of_role > 0 ? of_role : any);
    cast.push_back(member);
  }
  for (const Gang::Part& part : gang.parts) {
    if (wanted[part.role] == 0) continue;
    return tl::unexpected(Wait{.reason = Reason::kGangIncomplete,
                               .gang_size = part.min_member,
                               .gang_present = part.min_member - wanted[part.role],
                               .role = part.role});
  }
  request.members = std::move(cast);
  return request;
}

}  // namespace

tl::expected<Request, Wait> RequestOf(const Cluster& cluster, const PendingPod& pending,
                                      const MemberLookup& lookup, int most_known) {
  const Pod& pod = *pending.pod;
  if (const Reason reason = CheckPod(cluster, pod); reason != Reason::kFits)
    return tl::unexpected(Wait{reason});
  const std::optional<Gang> gang = cluster.GangOf(pod);
  if (gang && gang->spec_missing) return tl::unexpected(Wait{Reason::kGangSpecMissing});
  // Members are counted on their way in, and a spare must not pass for one of another role.
  if (gang && (gang->Defers(pod) || (!gang->parts.empty() && gang->Missing() == 0 && !gang->Started())))
    return tl::unexpected(Wait{Reason::kInLine});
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
    if (!member->bindable() || gang->Defers(*member) ||
        (entry != nullptr && entry->stage != Stage::kNominated))
      continue;
    std::optional<PendingPod> known = lookup(member);
    if (!known || CheckPod(cluster, *member) != Reason::kFits) continue;
    // kube-scheduler has judged its rules as if the other members were nowhere.
    if (member->peers && !cluster.ledger.dra().MayAllocateFor(*member))
      known = Widen(cluster, *std::move(known));
    request.members.push_back(*std::move(known));
  }
  if (request.members.size() < request.needed) return incomplete(static_cast<int>(request.members.size()));
  if (gang->parts.empty()) return request;
  return CastRoles(*gang, std::move(request));
}

Decision Decide(Cluster& cluster, const Request& request, Packer& packer, When when) {
  if (request.is_gang) {
    std::vector<Booking> places = PlaceGang(cluster, request.members, request.needed, packer, when);
    if (places.empty()) return Wait{Reason::kGangDoesNotFit};
    return Place{std::move(places)};
  }
  if (!cluster.TopologyOf(request.first()).empty()) {
    std::vector<Booking> places = PlaceGang(cluster, {request.members.front()}, 1, packer, when);
    if (!places.empty()) return Place{std::move(places)};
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
