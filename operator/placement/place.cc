#include "operator/placement/place.h"

#include <algorithm>
#include <tuple>

#include "operator/placement/quota.h"

namespace allot {
namespace {

auto BulkOf(const Pod& pod) {
  const Ask ask =
      pod.sharing && !pod.sharing->request.asks.empty() ? pod.sharing->request.asks.front() : Ask{.count = 0};
  return std::tuple(pod.requests.gpus, ask.count, ask.memory.millionths, ask.memory.mib,
                    pod.requests.cpu_milli, pod.requests.memory);
}

class GangSearch {
 public:
  GangSearch(Cluster& cluster, std::span<const PendingPod> members, std::size_t needed, Packer& packer,
             When when)
      : cluster_(cluster), members_(members), needed_(needed), packer_(packer), when_(when) {
    const auto differs = [](const PendingPod& a, const PendingPod& b) {
      return BulkOf(*a.pod) != BulkOf(*b.pod) || a.nodes->members != b.nodes->members;
    };
    if (std::ranges::adjacent_find(members, differs) != members.end()) retries_ = 200;
  }

  std::vector<Booking> Run() { return Place(0) ? std::move(placed_) : std::vector<Booking>(); }

 private:
  bool Place(std::size_t next) {
    if (placed_.size() == needed_) return true;
    if (members_.size() - next < needed_ - placed_.size()) return false;
    PendingPod member = members_[next];
    while (std::optional<Booking> booking = PlacePod(cluster_, member, packer_, when_)) {
      const std::size_t node = cluster_.ledger.FindNode(booking->node)->index;
      placed_.push_back(*booking);
      {
        const Ledger::Transaction trial(cluster_.ledger);
        cluster_.ledger.Assume(std::move(*booking));
        if (Place(next + 1)) return true;
      }
      placed_.pop_back();
      if (--retries_ < 0) return false;
      auto others = std::make_shared<NodeSet>(*member.nodes);
      others->members[node] = false;
      member.nodes = std::move(others);
    }
    return Place(next + 1);
  }

  Cluster& cluster_;
  const std::span<const PendingPod> members_;
  const std::size_t needed_;
  Packer& packer_;
  const When when_;
  int retries_ = 0;
  std::vector<Booking> placed_;
};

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

template <typename Predicate>
void ReleaseIf(Ledger& ledger, const NodeBook& book, Predicate chosen) {
  for (std::size_t i = book.bookings.size(); i-- > 0;) {
    if (chosen(*book.bookings[i])) ledger.Release(book.bookings[i]->pod->meta.uid);
  }
}

}  // namespace

Fitter FitterWithinLimits(const Cluster& cluster, const PodPtr& pod, Packer& packer, When when) {
  Fitter fitter(cluster, pod, packer, when);
  const auto has_limit = [](const auto& queue) { return !queue.second->limit.empty(); };
  if (std::ranges::any_of(cluster.queues, has_limit)) fitter.SetHeadroom(QueueTree(cluster).Headroom(*pod));
  return fitter;
}

std::optional<Booking> PlacePod(const Cluster& cluster, const PendingPod& pending, Packer& packer, When when,
                                const VerdictListener& listener) {
  Fitter fitter = FitterWithinLimits(cluster, pending.pod, packer, when);
  packer.Survey(cluster.ledger);
  const std::span<const Floor> floors =
      listener ? std::span<const Floor>() : packer.CostFloors(cluster.ledger, *pending.pod);
  return TakeCheapest(cluster.ledger, *pending.nodes, fitter, floors, listener);
}

tl::expected<Booking, std::vector<Reason>> PlaceOrRefuse(const Cluster& cluster, const PendingPod& pending,
                                                         Packer& packer, When when) {
  Fitter fitter = FitterWithinLimits(cluster, pending.pod, packer, when);
  packer.Survey(cluster.ledger);
  const std::span<const Floor> floors = packer.CostFloors(cluster.ledger, *pending.pod);
  std::vector<Reason> reasons(floors.size(), Reason::kKeptForGang);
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

std::vector<Booking> PlaceGang(Cluster& cluster, std::vector<PendingPod> members, std::size_t needed,
                               Packer& packer, When when) {
  std::ranges::sort(members, [](const PendingPod& a, const PendingPod& b) {
    return std::tuple(BulkOf(*b.pod), a.pod->meta.created, std::string_view(a.pod->meta.name)) <
           std::tuple(BulkOf(*a.pod), b.pod->meta.created, std::string_view(b.pod->meta.name));
  });
  return GangSearch(cluster, members, needed, packer, when).Run();
}

Reason VerifyBooking(Cluster& cluster, const Booking& booking, Packer& packer, When when) {
  const NodeBook* book = cluster.ledger.FindNode(booking.node);
  if (book == nullptr) return Reason::kUnknownNode;
  const Ledger::Transaction trial(cluster.ledger);
  cluster.ledger.Release(booking.pod->meta.uid);
  ReleaseIf(cluster.ledger, *book, [](const Booking& other) { return other.stage == Stage::kNominated; });
  return Fitter(cluster, booking.pod, packer, when).Verify(*book, booking.grants);
}

NodeSet NodesToDrainFor(Cluster& cluster, const std::vector<PendingPod>& members, std::size_t needed,
                        Packer& packer) {
  std::vector<const NodeBook*> books;
  for (const auto& book : cluster.ledger.nodes()) {
    const auto offered = [&book](const PendingPod& member) { return member.nodes->Contains(*book); };
    if (book && std::ranges::any_of(members, offered)) books.push_back(book.get());
  }
  std::ranges::sort(books, {},
                    [](const NodeBook* book) { return std::pair(book->bookings.size(), book->index); });

  const Ledger::Transaction trial(cluster.ledger);
  for (std::size_t emptied = 0; emptied < books.size();) {
    for (const std::size_t end = std::min(2 * emptied + 1, books.size()); emptied < end; ++emptied) {
      ReleaseIf(cluster.ledger, *books[emptied], [&members](const Booking& booking) {
        return booking.pod->scheduling && booking.pod->group_key != members.front().pod->group_key;
      });
    }
    const std::vector<Booking> places = PlaceGang(cluster, members, needed, packer, When::kAfterCleanup);
    if (places.empty()) continue;
    NodeSet nodes{std::vector<bool>(cluster.ledger.nodes().size()), cluster.ledger.revision()};
    for (const Booking& place : places) nodes.members[cluster.ledger.FindNode(place.node)->index] = true;
    return nodes;
  }
  return {};
}

}  // namespace allot
