#include "operator/placement/gang_search.h"

#include <algorithm>
#include <tuple>

namespace allot {
namespace {

constexpr int kGangRetries = 200;

class GangSearch {
 public:
  GangSearch(Cluster& cluster, std::span<const PendingPod> members, std::size_t needed, Packer& packer,
             When when)
      : cluster_(cluster), members_(members), needed_(needed), packer_(packer), when_(when) {
    const auto differs = [](const PendingPod& a, const PendingPod& b) {
      return BulkOf(*a.pod) != BulkOf(*b.pod) || a.pod->peers || b.pod->peers ||
             (a.nodes != b.nodes && a.nodes->members != b.nodes->members);
    };
    if (std::ranges::adjacent_find(members, differs) != members.end()) retries_ = kGangRetries;
  }

  // Depth first, with a stack of its own: a gang may have thousands of members.
  std::vector<Booking> Run() {
    const Ledger::Transaction trial(cluster_.ledger);
    PendingPod member = members_.front();
    for (std::size_t next = 0; placed_.size() < needed_;) {
      if (members_.size() - next < needed_ - placed_.size()) {
        if (placed_.empty() || --retries_ < 0) return {};
        std::tie(next, member) = TakeBackLast();
        continue;
      }
      if (std::optional<Booking> place = Place(member)) {
        cluster_.ledger.Assume(*place);
        placed_.push_back(*std::move(place));
        steps_.emplace_back(next, member);
      }
      if (++next < members_.size()) member = members_[next];
    }
    return std::move(placed_);
  }

 private:
  std::optional<Booking> Place(const PendingPod& member) {
    if (needed_ <= kLargeGang || packer_.Spreads(*member.pod))
      return PlacePod(cluster_, member, packer_, when_);
    Fitter fitter(cluster_, member, packer_, when_);
    const auto fits = [&](const NodeBook& book) {
      return member.nodes->StillContains(book) && fitter.Try(book) == Reason::kFits;
    };
    if (!placed_.empty() && fits(*cluster_.ledger.FindNode(placed_.back().node)))
      return fitter.Take(Stage::kHeld);
    if (member.pod->peers) return PlacePod(cluster_, member, packer_, when_);

    // A place changes the cost of no other node, so one ranking serves all the members of a kind.
    const bool ranked = ranked_for_.pod && BulkOf(*ranked_for_.pod) == BulkOf(*member.pod) &&
                        ranked_for_.nodes == member.nodes;
    for (; ranked && !ranking_.empty(); ranking_.pop_back()) {
      if (fits(*cluster_.ledger.nodes()[ranking_.back().second])) return fitter.Take(Stage::kHeld);
    }
    if (rankings_left_-- <= 0) return PlacePod(cluster_, member, packer_, when_);
    ranked_for_ = member;
    ranking_.clear();
    std::optional<Booking> place =
        PlacePod(cluster_, member, packer_, when_, [this](const NodeBook& book, Reason reason, double cost) {
          if (reason == Reason::kFits) ranking_.emplace_back(cost, book.index);
        });
    std::ranges::sort(ranking_, std::greater());
    return place;
  }

  // Returns that member, less the node that it had.
  std::pair<std::size_t, PendingPod> TakeBackLast() {
    auto step = std::move(steps_.back());
    auto others = std::make_shared<NodeSet>(*step.second.nodes);
    others->Remove(cluster_.ledger.FindNode(placed_.back().node)->index);
    step.second.nodes = std::move(others);
    cluster_.ledger.Release(placed_.back().pod->meta.uid);
    placed_.pop_back();
    steps_.pop_back();
    return step;
  }

  Cluster& cluster_;
  const std::span<const PendingPod> members_;
  const std::size_t needed_;
  Packer& packer_;
  const When when_;
  int retries_ = 0;
  PendingPod ranked_for_;
  std::vector<std::pair<double, std::size_t>> ranking_;  // Nodes by their cost, the cheapest last.
  int rankings_left_ = 8;                                // One takes as long as many single searches.
  std::vector<Booking> placed_;
  std::vector<std::pair<std::size_t, PendingPod>> steps_;  // Who has each of those places.
};

// The fewest-used nodes that would take the members if the pods that `could_end` did.
std::vector<std::size_t> DrainWithin(Cluster& cluster, const std::vector<PendingPod>& members,
                                     std::size_t needed, Packer& packer,
                                     const std::function<bool(const Booking&)>& could_end) {
  std::vector<const PendingPod*> unlike;
  for (const PendingPod& member : members) {
    if (unlike.empty() || unlike.back()->nodes != member.nodes ||
        BulkOf(*unlike.back()->pod) != BulkOf(*member.pod))
      unlike.push_back(&member);
  }
  std::vector<std::pair<std::size_t, const NodeBook*>> books;  // With how many pods would have to end.
  for (const auto& book : cluster.ledger.nodes()) {
    const auto suits = [&](const PendingPod* member) {
      return member->nodes->Contains(*book) && CouldEverFit(cluster, *member->pod, NodeSize::Of(*book));
    };
    if (book && book->node && std::ranges::any_of(unlike, suits))
      books.emplace_back(book->bookings.size(), book.get());
  }
  std::ranges::sort(books, {}, [](const auto& book) { return std::pair(book.first, book.second->index); });
  books.resize(std::min(books.size(), 64 + 2 * needed));

  const Ledger::Transaction trial(cluster.ledger);
  for (std::size_t emptied = 0; emptied < books.size();) {
    for (const std::size_t end = std::min(2 * emptied + 1, books.size()); emptied < end; ++emptied)
      cluster.ledger.ReleaseIf(*books[emptied].second, could_end);
    std::set<std::size_t> nodes;
    for (const Booking& place : PlaceGang(cluster, members, needed, packer, When::kAfterCleanup))
      nodes.insert(cluster.ledger.FindNode(place.node)->index);
    if (!nodes.empty()) return {nodes.begin(), nodes.end()};
  }
  return {};
}

}  // namespace

void SortForPlacing(std::vector<PendingPod>& members) {
  const auto follows = [](const Pod& pod) {
    const auto to_others = [&pod](const PeerTerm& term) {
      return !term.labels || !term.labels->Matches(pod.labels);
    };
    return pod.peers && std::ranges::any_of(pod.peers->affinity, to_others);
  };
  std::ranges::sort(members, [&](const PendingPod& a, const PendingPod& b) {
    return std::tuple(follows(*a.pod), BulkOf(*b.pod), a.pod->meta.created,
                      std::string_view(a.pod->meta.name)) < std::tuple(follows(*b.pod), BulkOf(*a.pod),
                                                                       b.pod->meta.created,
                                                                       std::string_view(b.pod->meta.name));
  });
}

std::vector<Booking> PlaceGang(Cluster& cluster, std::vector<PendingPod> members, std::size_t needed,
                               Packer& packer, When when) {
  std::vector<Booking> places;
  if (members.size() < needed || needed == 0) return places;
  SortForPlacing(members);
  ForEachDomainWithRoom(cluster, members, needed, [&](const auto& confined) {
    places = GangSearch(cluster, confined, needed, packer, when).Run();
    return !places.empty();
  });
  return places;
}

std::vector<std::size_t> NodesToDrainFor(Cluster& cluster, const std::vector<PendingPod>& members,
                                         std::size_t needed, Packer& packer) {
  const Pod& first = *members.front().pod;
  const auto could_end = [&](const Booking& booking) {
    return booking.pod->scheduling && (needed == 1 || booking.pod->group_key != first.group_key);
  };
  const auto confined = [&cluster](const PendingPod& member) {
    return !cluster.TopologyOf(*member.pod).required.empty();
  };
  if (std::ranges::none_of(members, confined))
    return DrainWithin(cluster, members, needed, packer, could_end);
  std::vector<PendingPod> sorted = members;
  SortForPlacing(sorted);
  std::vector<std::size_t> nodes;
  ForEachDomainToClear(cluster, sorted, needed, could_end, cluster.ledger.revision(),
                       [&](const auto& within) {
                         nodes = DrainWithin(cluster, within, needed, packer, could_end);
                         return !nodes.empty();
                       });
  return nodes;
}

}  // namespace allot
