#include "operator/placement/domains.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kDomainsToPlaceIn = 200;
constexpr std::size_t kMembersToTry = 4000;  // Over all those domains.
constexpr std::size_t kDomainsToClear = 8;

using Members = std::vector<PendingPod>;

struct Domain {
  std::int64_t room = 0;
  std::vector<std::size_t> nodes;  // By NodeBook::index.
  auto operator<=>(const Domain&) const = default;

  void Add(std::int64_t more, std::span<const std::size_t> others) {
    room += more;
    nodes.insert(nodes.end(), others.begin(), others.end());
  }
};

bool IsRoomier(const Domain& a, const Domain& b) {
  return std::tie(b.room, a.nodes) < std::tie(a.room, b.nodes);
}

// In millionths, and never too few.
std::int64_t UnusedGpus(const NodeBook& book) {
  std::int64_t unused = (std::max<std::int64_t>(book.FreeGpus(), 0) + std::ssize(book.dra_gpus)) * kMillion;
  for (const Gpu& gpu : book.gpus)
    unused += kMillion - GpuCharge({.memory = gpu.used.memory}, gpu.device) + 1;
  return unused + UnsharedGpus({.extended = book.node->allocatable.extended});
}

std::int64_t AllGpus(const NodeBook& book) {
  return UnsharedGpus(book.reported->allocatable) + kMillion * std::ssize(book.node->devices);
}

// How many such pods the node could take at most, once idle reservations are gone.
std::int64_t SeatsFor(const Pod& pod, const NodeBook& book) {
  const Node& node = *book.node;
  std::int64_t seats = book.FreeSlots() + book.idle_reservations;
  const auto limit = [&seats](std::int64_t free, std::int64_t each) {
    if (each > 0) seats = std::min(seats, free / each);
  };
  const std::int64_t empty = node.backend->uses_groups ? book.FreeGpus() + book.idle_reservations : 0;
  limit(node.allocatable.cpu_milli - book.used.cpu_milli, pod.requests.cpu_milli);
  limit(node.allocatable.memory - book.used.memory + book.idle_memory, pod.requests.memory);
  limit(book.FreeGpus() + book.idle_reservations, pod.requests.gpus);
  if (pod.sharing && !pod.sharing->request.asks.empty()) {
    const Ask& ask = pod.sharing->request.asks.front();
    const auto shares_in = [&](GpuMemory free, const Device& device) {
      return std::min(free / std::max<GpuMemory>(device.Size(ask.memory), 1), node.pod_slots);
    };
    std::int64_t shares = empty > 0 ? empty * shares_in(node.typical.Capacity(), node.typical) : 0;
    for (const Gpu& gpu : book.gpus) shares += gpu.Idle() ? 0 : shares_in(gpu.Free(), gpu.device);
    limit(pod.Uses(node.backend) ? shares : 0, ask.count);
  }
  return std::max<std::int64_t>(seats, 0);
}

// Those that are `chosen`. Members that had the same nodes still share them.
Members ConfinedTo(Members members, const Domain& domain, const std::function<bool(const Pod&)>& chosen) {
  NodeSetPtr whole;
  NodeSetPtr confined;
  for (PendingPod& member : members) {
    if (!chosen(*member.pod)) continue;
    if (std::exchange(whole, member.nodes) != member.nodes) {
      NodeSet nodes{std::vector<bool>(whole->members.size()), whole->revision};
      for (const std::size_t index : domain.nodes) {
        if (whole->Contains(index)) nodes.members[index] = true;
      }
      confined = std::make_shared<const NodeSet>(std::move(nodes));
    }
    member.nodes = confined;
  }
  return members;
}

// Domains with fewer `gpus` than the gang costs are passed over.
bool ForEachAffinityDomain(const Cluster& cluster, const Members& members, std::size_t needed,
                           std::int64_t (*gpus)(const NodeBook&), std::size_t most,
                           const DomainVisitor& visit) {
  const Pod& first = *members.front().pod;
  const std::string_view key = needed > 1 && first.peers ? PeerFit(cluster, first).OpenDomainKey() : "";
  if (key.empty()) return visit(members);

  std::int64_t cost = 0;
  for (const PendingPod& member : std::span(members).last(needed))
    cost += member.pod->peers == first.peers ? LeastPrice(cluster, *member.pod).Of("gpu") : 0;
  std::map<std::string_view, Domain> by_value;
  for (const auto& book : cluster.ledger.nodes()) {
    const auto value = book && book->node ? book->node->traits.labels.Find(key) : std::nullopt;
    if (value) by_value[*value].Add(gpus(*book), {&book->index, 1});
  }
  const auto offered = [&members](std::size_t index) {
    return members.front().nodes->Contains(index) || members.back().nodes->Contains(index);
  };
  // Cores may make a share cost more than the room that it takes.
  std::vector<Domain> domains;
  for (auto& [value, domain] : by_value) {
    if ((domain.room >= cost || first.backend() != kReservationBackend) &&
        std::ranges::any_of(domain.nodes, offered))
      domains.push_back(std::move(domain));
  }
  // A JobSet's jobs, for one, each have an affinity to themselves alone, and go to domains of their own.
  const auto follows_first = [&](const Pod& pod) {
    return pod.peers && std::ranges::any_of(pod.peers->affinity, [&](const PeerTerm& term) {
             return cluster.ledger.peers().Selects(term, first);
           });
  };
  std::ranges::sort(domains);  // If not all can be tried, the roomiest are.
  return std::ranges::any_of(
      std::span(domains).last(std::min(most, domains.size())),
      [&](const Domain& domain) { return visit(ConfinedTo(members, domain, follows_first)); });
}

// The domains of one topology, measured in seats for the largest member that has it. Members that name
// another are left to TopologyFit.
class DomainSurvey {
 public:
  DomainSurvey(const Cluster& cluster, const Members& members, std::size_t needed, const PendingPod& lead)
      : cluster_(cluster),
        members_(members),
        lead_(lead),
        topology_(cluster.TopologyOf(*lead.pod)),
        required_(cluster, *lead.pod),
        preferred_(cluster, *lead.pod, &Topology::preferred),
        sized_(needed > 1),
        all_(std::ranges::count_if(members,
                                   [&](const PendingPod& member) {
                                     return BulkOf(*member.pod) == BulkOf(*lead.pod) && Shares(*member.pod) &&
                                            (member.nodes == lead.nodes ||
                                             member.nodes->members == lead.nodes->members);
                                   })),
        least_(static_cast<std::int64_t>(needed) - (std::ssize(members) - all_)) {
    for (const auto& book : cluster.ledger.nodes()) {
      if (!book || !book->node || required_.Check(*book) != Reason::kFits) continue;
      const std::int64_t seats = lead.nodes->Contains(*book) ? SeatsFor(*lead.pod, *book) : 0;
      parts_[required_.DomainOf(*book)][preferred_.DomainOf(*book)].Add(seats, {&book->index, 1});
    }
  }

  // Of the preferred level, each within one of the required. That in which the group is already comes first.
  [[nodiscard]] std::vector<Domain> Preferred(std::size_t most) const {
    std::vector<Domain> home;
    std::vector<Domain> others;
    for (const auto& [outer, parts] : parts_) {
      for (const auto& [inner, part] : parts) {
        if (!topology_.preferred.empty() && inner != Domains::kNone && part.room >= least_)
          (inner == preferred_.home() ? home : others).push_back(part);
      }
    }
    std::ranges::move(Best(std::move(others), most), std::back_inserter(home));
    return home;
  }

  [[nodiscard]] std::vector<Domain> Required(std::size_t most) const {
    std::vector<Domain> domains = Wholes();
    std::erase_if(domains, [this](const Domain& domain) { return domain.room < least_; });
    return Best(std::move(domains), most);
  }

  // The roomiest of the preferred domains in that required one, as many as the members take.
  [[nodiscard]] Domain FewestWithin(const Domain& whole) const {
    std::vector<const Domain*> parts;
    for (const auto& [inner, part] :
         parts_.at(required_.DomainOf(*cluster_.ledger.nodes()[whole.nodes.front()]))) {
      if (inner != Domains::kNone) parts.push_back(&part);
    }
    std::ranges::sort(parts, [](const Domain* a, const Domain* b) { return IsRoomier(*a, *b); });
    Domain fewest;
    for (const Domain* part : parts) {
      if (fewest.room < least_) fewest.Add(part->room, part->nodes);
    }
    return fewest;
  }

  [[nodiscard]] std::vector<Domain> ToClear(const std::function<bool(const Booking&)>& could_go,
                                            std::size_t turn) const {
    std::vector<Domain> domains = Wholes();
    const std::int64_t cost = least_ * LeastPrice(cluster_, *lead_.pod).Of("gpu");
    // Cores may make a share cost more than the room that it takes.
    const bool by_room = lead_.pod->backend() == kReservationBackend;
    std::erase_if(domains, [&](const Domain& domain) {
      std::int64_t gpus = 0;
      bool helped = domain.room >= least_;
      for (const std::size_t index : domain.nodes) {
        const NodeBook& book = *cluster_.ledger.nodes()[index];
        if (!lead_.nodes->Contains(book)) continue;
        const bool clears =
            std::ranges::any_of(book.bookings, [&](const Booking* one) { return could_go(*one); });
        gpus += clears ? AllGpus(book) : UnusedGpus(book);
        helped = helped || clears;
      }
      return !helped || (by_room && gpus < cost);
    });
    std::ranges::sort(domains, IsRoomier);
    if (domains.size() <= kDomainsToClear) return domains;
    const auto rest = std::span(domains).subspan(kDomainsToClear / 2);
    std::ranges::rotate(rest, rest.begin() + static_cast<std::ptrdiff_t>(turn % rest.size()));
    domains.resize(kDomainsToClear);
    return domains;
  }

  [[nodiscard]] Members Confine(const Domain& domain) const {
    return ConfinedTo(members_, domain, [this](const Pod& pod) { return Shares(pod); });
  }

 private:
  [[nodiscard]] bool Shares(const Pod& pod) const { return cluster_.TopologyOf(pod) == topology_; }

  [[nodiscard]] std::vector<Domain> Wholes() const {
    std::vector<Domain> wholes;
    for (const auto& [outer, parts] : parts_) {
      Domain& whole = wholes.emplace_back();
      for (const auto& [inner, part] : parts) whole.Add(part.room, part.nodes);
    }
    return wholes;
  }

  // Those with seats for the spares too come before the others. Seats do not count all that keeps a pod off a
  // node, so where not all can be tried, half of the tries go to the roomiest.
  [[nodiscard]] std::vector<Domain> Best(std::vector<Domain> domains, std::size_t most) const {
    std::ranges::sort(domains, {}, [this](const Domain& domain) {
      const bool ample = sized_ && domain.room >= all_;
      return std::tuple(!ample, ample ? domain.room : -domain.room, domain.nodes.front());
    });
    if (domains.size() <= most) return domains;
    std::ranges::sort(std::span(domains).subspan(most / 2), IsRoomier);
    domains.resize(most);
    return domains;
  }

  const Cluster& cluster_;
  const Members& members_;
  const PendingPod& lead_;
  const Topology& topology_;
  const TopologyFit required_;
  const TopologyFit preferred_;
  const bool sized_;
  const std::int64_t all_;                      // How many members are like the lead,
  const std::int64_t least_;                    // and how many of those it takes.
  std::map<int, std::map<int, Domain>> parts_;  // By required and preferred domain.
};

}  // namespace

void ForEachDomainWithRoom(const Cluster& cluster, const Members& members, std::size_t needed,
                           const DomainVisitor& visit) {
  const auto within = [&](const Members& confined) {
    return ForEachAffinityDomain(cluster, confined, needed, UnusedGpus, kDomainsToPlaceIn, visit);
  };
  const auto lead = std::ranges::find_if(
      members, [&cluster](const PendingPod& member) { return !cluster.TopologyOf(*member.pod).empty(); });
  if (lead == members.end()) return void(within(members));

  const DomainSurvey survey(cluster, members, needed, *lead);
  const std::size_t most = std::clamp<std::size_t>(kMembersToTry / needed, 4, kDomainsToPlaceIn);
  for (const Domain& domain : survey.Preferred(most)) {
    if (within(survey.Confine(domain))) return;
  }
  for (const Domain& domain : survey.Required(most)) {
    const Domain fewest =
        cluster.TopologyOf(*lead->pod).preferred.empty() ? Domain() : survey.FewestWithin(domain);
    const bool narrower = !fewest.nodes.empty() && fewest.nodes.size() < domain.nodes.size();
    if ((narrower && within(survey.Confine(fewest))) || within(survey.Confine(domain))) return;
  }
}

void ForEachDomainToClear(const Cluster& cluster, const Members& members, std::size_t needed,
                          const std::function<bool(const Booking&)>& could_go, std::size_t turn,
                          const DomainVisitor& visit) {
  const auto within = [&](const Members& confined) {
    return ForEachAffinityDomain(cluster, confined, needed, AllGpus, kDomainsToClear, visit);
  };
  const auto lead = std::ranges::find_if(members, [&cluster](const PendingPod& member) {
    return !cluster.TopologyOf(*member.pod).required.empty();
  });
  if (lead == members.end() || needed == 1 || TopologyFit(cluster, *lead->pod).home() != Domains::kNone)
    return void(within(members));

  const DomainSurvey survey(cluster, members, needed, *lead);
  for (const Domain& domain : survey.ToClear(could_go, turn)) {
    if (within(survey.Confine(domain))) return;
  }
}

}  // namespace allot
