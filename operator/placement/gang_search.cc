#include "operator/placement/gang_search.h"

#include <algorithm>
#include <tuple>

namespace allot {
namespace {

constexpr int kGangRetries = 200;
constexpr std::size_t kDomainsToPlaceIn = 200;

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
    if (needed_ > kLargeGang && !placed_.empty() && !packer_.Spreads(*member.pod)) {
      const NodeBook& last = *cluster_.ledger.FindNode(placed_.back().node);
      Fitter fitter(cluster_, member, packer_, when_);
      if (member.nodes->StillContains(last) && fitter.Try(last) == Reason::kFits)
        return fitter.Take(Stage::kHeld);
    }
    return PlacePod(cluster_, member, packer_, when_);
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
  std::vector<Booking> placed_;
  std::vector<std::pair<std::size_t, PendingPod>> steps_;  // Who has each of those places.
};

// In millionths, and never too few.
std::int64_t UnusedGpus(const NodeBook& book) {
  std::int64_t unused = (std::max<std::int64_t>(book.FreeGpus(), 0) + std::ssize(book.dra_gpus)) * kMillion;
  for (const Gpu& gpu : book.gpus)
    unused += kMillion - GpuCharge({.memory = gpu.used.memory}, gpu.device) + 1;
  return unused + UnsharedGpus({.extended = book.node->allocatable.extended});
}

// A JobSet's jobs, for one, each have an affinity to themselves alone, and go to domains of their own.
std::vector<PendingPod> ConfinedTo(const PeerBook& book, std::vector<PendingPod> members,
                                   std::span<const std::size_t> domain) {
  const PodPtr first = members.front().pod;
  const auto selects_first = [&](const PeerTerm& term) { return book.Selects(term, *first); };
  NodeSetPtr whole;
  NodeSetPtr confined;
  for (PendingPod& member : members) {
    if (!member.pod->peers || std::ranges::none_of(member.pod->peers->affinity, selects_first)) continue;
    if (std::exchange(whole, member.nodes) != member.nodes) {
      NodeSet nodes{std::vector<bool>(whole->members.size()), whole->revision};
      for (const std::size_t index : domain) {
        if (whole->Contains(index)) nodes.members[index] = true;
      }
      confined = std::make_shared<const NodeSet>(std::move(nodes));
    }
    member.nodes = confined;
  }
  return members;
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

void ForEachDomain(const Cluster& cluster, const std::vector<PendingPod>& members, std::size_t needed,
                   const std::function<std::int64_t(const NodeBook&)>& gpus, std::size_t most,
                   const std::function<bool(const std::vector<PendingPod>&)>& visit) {
  const Pod& first = *members.front().pod;
  const std::string_view key = needed > 1 && first.peers ? PeerFit(cluster, first).OpenDomainKey() : "";
  if (key.empty()) return void(visit(members));

  std::int64_t cost = 0;
  for (const PendingPod& member : std::span(members).last(needed))
    cost += member.pod->peers == first.peers ? LeastPrice(cluster, *member.pod).Of("gpu") : 0;
  std::map<std::string_view, std::pair<std::int64_t, std::vector<std::size_t>>> by_value;
  for (const auto& book : cluster.ledger.nodes()) {
    const auto value = book && book->node ? book->node->traits.labels.Find(key) : std::nullopt;
    if (!value) continue;
    by_value[*value].first += gpus(*book);
    by_value[*value].second.push_back(book->index);
  }
  // Cores may make a share cost more than the room that it takes.
  std::vector<std::pair<std::int64_t, std::vector<std::size_t>>> domains;
  for (auto& [value, domain] : by_value) {
    if (domain.first >= cost || first.backend() != kReservationBackend) domains.push_back(std::move(domain));
  }
  // The tightest, which leaves the roomy ones to larger gangs; but if not all can be tried, the roomiest.
  std::ranges::sort(domains);
  for (const auto& [room, nodes] : std::span(domains).last(std::min(most, domains.size()))) {
    if (visit(ConfinedTo(cluster.ledger.peers(), members, nodes))) return;
  }
}

std::vector<Booking> PlaceGang(Cluster& cluster, std::vector<PendingPod> members, std::size_t needed,
                               Packer& packer, When when) {
  std::vector<Booking> places;
  if (members.size() < needed || needed == 0) return places;
  SortForPlacing(members);
  ForEachDomain(cluster, members, needed, UnusedGpus, kDomainsToPlaceIn, [&](const auto& confined) {
    places = GangSearch(cluster, confined, needed, packer, when).Run();
    return !places.empty();
  });
  return places;
}

std::vector<std::size_t> NodesToDrainFor(Cluster& cluster, const std::vector<PendingPod>& members,
                                         std::size_t needed, Packer& packer) {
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

  const Pod& first = *members.front().pod;
  const auto could_end = [&](const Booking& booking) {
    return booking.pod->scheduling && (needed == 1 || booking.pod->group_key != first.group_key);
  };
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

}  // namespace allot
