#pragma once

#include <map>
#include <memory>
#include <span>
#include <unordered_map>

#include "operator/ledger/node_book.h"
#include "operator/model/queue.h"

namespace allot {

// Where the pods are that rules between pods speak of. Counting them takes a look at every pod, so a count
// that has been asked for once is kept up from then on.
class PeerBook {
 public:
  struct Tally {
    std::vector<PeerTerm> terms;
    bool skips_terminating = false;
    std::map<std::size_t, int> by_node;  // By NodeBook::index. None is zero.
    std::uint64_t revision = 1;          // Rises with each change to that.
  };
  using TallyPtr = std::shared_ptr<const Tally>;

  void Observe(const NamespacePtr& ns);
  void Forget(const Namespace& ns);
  void Count(const Pod& pod, std::size_t node, int sign);
  // Not during a trial, whose pods may come back.
  void DropUnused();

  [[nodiscard]] bool Selects(const PeerTerm& term, const Pod& pod) const;
  // Of the pods that all the terms select.
  [[nodiscard]] TallyPtr Selected(std::span<const PeerTerm> terms, bool skips_terminating,
                                  const std::vector<std::unique_ptr<NodeBook>>& books) const;
  // For each anti-affinity term that selects the pod, the pods that have this term.
  [[nodiscard]] std::vector<TallyPtr> Repelling(const Pod& pod) const;

 private:
  void CountIfSelected(Tally& tally, const Pod& pod, std::size_t node, int sign) const;

  std::unordered_map<std::string, NamespacePtr> namespaces_;
  // Both by the digest of their terms.
  std::map<std::size_t, std::shared_ptr<Tally>> repelling_;
  mutable std::map<std::size_t, std::shared_ptr<Tally>> selected_;
};

}  // namespace allot
