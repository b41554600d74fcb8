#include "operator/placement/place.h"

#include <algorithm>

#include "operator/placement/device_fit.h"

namespace allot {
namespace {

// Given floors, it tries only the nodes that could beat the best so far.
std::optional<Booking> TakeCheapest(const Ledger& ledger, const NodeSet& offered, Fitter& fitter,
                                    std::span<const Floor> floors, const VerdictListener& listener) {
  const NodeBook* best = nullptr;
  double best_cost = kNoRoom;
  for (std::size_t index = 0; const auto& book : ledger.nodes()) {
    if (!floors.empty() && floors[index++].cost >= best_cost) continue;
    if (!book || !offered.StillContains(*book)) continue;
    const Reason reason = fitter.Try(*book);
    const double cost = reason == Reason::kFits ? fitter.Cost() : 0;
    if (listener) listener(*book, reason, cost);
    if (reason == Reason::kFits && cost < best_cost) {
      best = book.get();
      best_cost = cost;
    }
  }
  if (best == nullptr || fitter.Try(*best) != Reason::kFits) return std::nullopt;
  return fitter.Take(Stage::kHeld);
}

}  // namespace

std::optional<Booking> PlacePod(const Cluster& cluster, const PendingPod& pending, Packer& packer, When when,
                                const VerdictListener& listener) {
  Fitter fitter(cluster, pending, packer, when);
  packer.Survey(cluster.ledger);
  const std::span<const Floor> floors =
      listener ? std::span<const Floor>() : packer.CostFloors(cluster.ledger, *pending.pod);
  return TakeCheapest(cluster.ledger, *pending.nodes, fitter, floors, listener);
}

tl::expected<Booking, std::vector<Reason>> PlaceOrRefuse(const Cluster& cluster, const PendingPod& pending,
                                                         Packer& packer, When when) {
  Fitter fitter(cluster, pending, packer, when);
  packer.Survey(cluster.ledger);
  const std::span<const Floor> floors = packer.CostFloors(cluster.ledger, *pending.pod);
  std::vector<Reason> reasons(floors.size(), Reason::kKept);
  const auto note = [&reasons](const NodeBook& book, Reason reason, double) { reasons[book.index] = reason; };
  if (std::optional<Booking> place = TakeCheapest(cluster.ledger, *pending.nodes, fitter, floors, note))
    return *std::move(place);

  for (std::size_t index = 0; index < floors.size(); ++index) {
    if (floors[index].cost != kNoRoom || !pending.nodes->Contains(index)) continue;
    const NodeBook* book = cluster.ledger.nodes()[index].get();
    if (const std::optional<Reason> plain = floors[index].refusal) {
      reasons[index] = *plain;
    } else if (book != nullptr) {
      reasons[index] = fitter.Try(*book);
    }
  }
  return tl::unexpected(std::move(reasons));
}

Reason VerifyBooking(Cluster& cluster, const Booking& booking, Packer& packer, When when) {
  const NodeBook* book = cluster.ledger.FindNode(booking.node);
  if (book == nullptr) return Reason::kUnknownNode;
  const Ledger::Transaction trial(cluster.ledger);
  cluster.ledger.Release(booking.pod->meta.uid);
  cluster.ledger.ReleaseIf(*book, [](const Booking& other) { return other.stage == Stage::kNominated; });
  return Fitter(cluster, booking.pod, packer, when).Verify(*book, booking.grants);
}

PendingPod Widen(const Cluster& cluster, PendingPod pending) {
  const Pod& pod = *pending.pod;
  const Ledger& ledger = cluster.ledger;
  pending.vouched = false;
  if (!pod.scheduling || pod.has_volume_claims) return pending;
  if (pod.claims.empty()) {
    if (pod.peers || !ledger.peers().Repelling(pod).empty() || ledger.dra().MayAllocateFor(pod))
      pending.nodes = cluster.ReachOf(pod).nodes;
    return pending;
  }
  NodeSet wider = *cluster.ReachOf(pod).nodes;
  for (const auto& book : ledger.nodes()) {
    if (book && wider.Contains(*book) && !pending.nodes->StillContains(*book) &&
        (book->dra_gpus.empty() || !CanCountDevices(ledger, *book, pod)))
      wider.Remove(book->index);
  }
  pending.nodes = std::make_shared<const NodeSet>(std::move(wider));
  return pending;
}

}  // namespace allot
