#include "operator/placement/peer_fit.h"

#include <algorithm>

namespace allot {
namespace {

bool SharePorts(const Pod& a, const Pod& b) {
  return a.peers && b.peers &&
         std::ranges::find_first_of(a.peers->ports, b.peers->ports, &PortUse::ClashesWith) !=
             a.peers->ports.end();
}

}  // namespace

PeerFit::PeerFit(const Cluster& cluster, const Pod& pod) : ledger_(cluster.ledger), pod_(pod) {
  const PeerBook& book = ledger_.peers();
  for (const PeerBook::TallyPtr& tally : book.Repelling(pod))
    repelling_.push_back({tally, tally->terms.front().topology_key});
  if (!pod.peers) return;
  for (const PeerTerm& term : pod.peers->anti_affinity)
    repelling_.push_back({book.Selected({&term, 1}, false, ledger_.nodes()), term.topology_key});
  // Only a pod that all the terms select attracts.
  const std::vector<PeerTerm>& affinity = pod.peers->affinity;
  for (const PeerTerm& term : affinity)
    attracting_.push_back({book.Selected(affinity, false, ledger_.nodes()), term.topology_key});
  attracts_itself_ =
      std::ranges::all_of(affinity, [&](const PeerTerm& term) { return book.Selects(term, pod); });
  for (const SpreadRule& rule : pod.peers->spread) spread_.push_back(SpreadDomains(rule));
}

Reason PeerFit::Check(const NodeBook& book) {
  const auto clashes = [this](const Booking* other) { return SharePorts(pod_, *other->pod); };
  if (pod_.peers && !pod_.peers->ports.empty() && std::ranges::any_of(book.bookings, clashes))
    return Reason::kHostPort;
  for (Domains& domains : repelling_) {
    if (Count(domains, book) > 0) return Reason::kPodAntiAffinity;
  }
  bool attracted = true;
  bool first = attracts_itself_;
  for (Domains& domains : attracting_) {
    const std::optional<int> count = Count(domains, book);
    if (!count) return Reason::kPodAffinity;
    attracted = attracted && count > 0;
    first = first && domains.pods.empty();
  }
  if (!attracted && !first) return Reason::kPodAffinity;
  for (std::size_t i = 0; i < spread_.size(); ++i) {
    const SpreadRule& rule = pod_.peers->spread[i];
    const std::optional<int> count = Count(spread_[i], book);
    const int fewest = std::ssize(spread_[i].pods) < rule.min_domains ? 0 : spread_[i].fewest;
    if (!count || *count + (ledger_.peers().Selects(rule.term, pod_) ? 1 : 0) - fewest > rule.max_skew)
      return Reason::kTopologySpread;
  }
  return Reason::kFits;
}

bool PeerFit::Opposes(const Pod& other, const NodeBook& book, const NodeBook& target) const {
  const auto sets_against = [&](const PeerTerm& term, const Pod& selected) {
    if (!book.node || !ledger_.peers().Selects(term, selected)) return false;
    const std::optional<std::string_view> value = target.node->traits.labels.Find(term.topology_key);
    return value && value == book.node->traits.labels.Find(term.topology_key);
  };
  const auto repels = [&](const Pod& owner, const Pod& selected) {
    return owner.peers && std::ranges::any_of(owner.peers->anti_affinity, [&](const PeerTerm& term) {
             return sets_against(term, selected);
           });
  };
  const auto skews = [&](const SpreadRule& rule) { return sets_against(rule.term, other); };
  return repels(pod_, other) || repels(other, pod_) ||
         (pod_.peers && std::ranges::any_of(pod_.peers->spread, skews)) ||
         (&book == &target && SharePorts(pod_, other));
}

std::string_view PeerFit::OpenDomainKey() const {
  const bool open = attracts_itself_ && !attracting_.empty() && attracting_.front().tally->by_node.empty();
  return open ? attracting_.front().key : std::string_view();
}

PeerFit::Domains PeerFit::SpreadDomains(const SpreadRule& rule) const {
  Domains domains{ledger_.peers().Selected({&rule.term, 1}, true, ledger_.nodes()), rule.term.topology_key,
                  std::vector<bool>(ledger_.nodes().size())};
  const NodeWishes none;
  const NodeWishes& wishes = pod_.scheduling ? pod_.scheduling->wishes : none;
  for (const auto& book : ledger_.nodes()) {
    if (!book || !book->node) continue;
    const NodeTraits& traits = book->node->traits;
    const auto labelled = [&traits](const SpreadRule& any) {
      return traits.labels.Find(any.term.topology_key).has_value();
    };
    if (!std::ranges::all_of(pod_.peers->spread, labelled) ||
        (rule.honors_affinity && !wishes.Selects(traits)) ||
        (rule.honors_taints && !wishes.Tolerates(traits)))
      continue;
    domains.counted[book->index] = true;
    domains.pods[*traits.labels.Find(domains.key)] = 0;
  }
  return domains;
}

std::optional<int> PeerFit::Count(Domains& domains, const NodeBook& book) const {
  if (std::exchange(domains.revision, domains.tally->revision) != domains.tally->revision) {
    if (domains.counted.empty()) domains.pods.clear();
    for (auto& [value, count] : domains.pods) count = 0;
    for (const auto& [index, count] : domains.tally->by_node) {
      const NodePtr& node = ledger_.nodes()[index]->node;
      if (!node || (!domains.counted.empty() && !domains.counted[index])) continue;
      if (const auto value = node->traits.labels.Find(domains.key)) domains.pods[*value] += count;
    }
    const auto fewest =
        std::ranges::min_element(domains.pods, {}, [](const auto& domain) { return domain.second; });
    domains.fewest = fewest == domains.pods.end() ? 0 : fewest->second;
  }
  const std::optional<std::string_view> value = book.node->traits.labels.Find(domains.key);
  if (!value) return std::nullopt;
  const auto found = domains.pods.find(*value);
  return found == domains.pods.end() ? 0 : found->second;
}

}  // namespace allot
