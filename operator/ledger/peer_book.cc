#include "operator/ledger/peer_book.h"

#include <algorithm>

namespace allot {
namespace {

constexpr std::size_t kMostTallies = 256;  // Each one makes every change to the ledger a little dearer.

void AddTo(PeerBook::Tally& tally, std::size_t node, int sign) {
  ++tally.revision;
  const int on_node = tally.by_node[node] += sign;
  if (on_node == 0) tally.by_node.erase(node);
}

}  // namespace

void PeerBook::Observe(const NamespacePtr& ns) {
  NamespacePtr& known = namespaces_[ns->meta.name];
  if (!known || known->labels != ns->labels) selected_.clear();
  known = ns;
}

void PeerBook::Forget(const Namespace& ns) {
  namespaces_.erase(ns.meta.name);
  selected_.clear();
}

void PeerBook::Count(const Pod& pod, std::size_t node, int sign) {
  for (const auto& [digest, tally] : selected_) CountIfSelected(*tally, pod, node, sign);
  if (!pod.peers) return;
  for (const PeerTerm& term : pod.peers->anti_affinity) {
    std::shared_ptr<Tally>& tally = repelling_[term.digest];
    if (!tally) tally = std::make_shared<Tally>(Tally{{term}});
    AddTo(*tally, node, sign);
  }
}

void PeerBook::DropUnused() {
  std::erase_if(repelling_, [](const auto& entry) { return entry.second->by_node.empty(); });
}

bool PeerBook::Selects(const PeerTerm& term, const Pod& pod) const {
  const auto by_labels = [&] {
    const auto ns = namespaces_.find(pod.meta.ns);
    return term.namespace_labels->Matches(ns == namespaces_.end() ? Labels() : ns->second->labels);
  };
  return term.labels &&
         (std::ranges::count(term.namespaces, pod.meta.ns) > 0 || (term.namespace_labels && by_labels())) &&
         term.labels->Matches(pod.labels);
}

PeerBook::TallyPtr PeerBook::Selected(std::span<const PeerTerm> terms, bool skips_terminating,
                                      const std::vector<std::unique_ptr<NodeBook>>& books) const {
  std::size_t digest = skips_terminating ? 1 : 0;
  for (const PeerTerm& term : terms) digest = 31 * digest + term.digest;
  if (const auto known = selected_.find(digest); known != selected_.end()) return known->second;
  if (selected_.size() >= kMostTallies)
    std::erase_if(selected_, [](const auto& entry) { return entry.second.use_count() == 1; });

  const auto tally = std::make_shared<Tally>(Tally{{terms.begin(), terms.end()}, skips_terminating});
  for (const auto& book : books) {
    if (!book) continue;
    for (const Booking* booking : book->bookings) CountIfSelected(*tally, *booking->pod, book->index, +1);
  }
  return selected_[digest] = tally;
}

std::vector<PeerBook::TallyPtr> PeerBook::Repelling(const Pod& pod) const {
  std::vector<TallyPtr> tallies;
  for (const auto& [digest, tally] : repelling_) {
    if (Selects(tally->terms.front(), pod)) tallies.push_back(tally);
  }
  return tallies;
}

void PeerBook::CountIfSelected(Tally& tally, const Pod& pod, std::size_t node, int sign) const {
  if (tally.skips_terminating && pod.meta.deleting) return;
  if (std::ranges::all_of(tally.terms, [&](const PeerTerm& term) { return Selects(term, pod); }))
    AddTo(tally, node, sign);
}

}  // namespace allot
