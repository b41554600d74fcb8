#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "operator/ledger/cluster.h"
#include "operator/placement/reason.h"

namespace allot {

// kube-scheduler's filters for host ports, pod affinity and topology spread, against the ledger. So it counts
// what kube-scheduler cannot see: holds, the rest of a gang, and evictions that are only planned. It follows
// changes to the ledger's entries, but not to its nodes.
class PeerFit {
 public:
  PeerFit(const Cluster& cluster, const Pod& pod);

  // Whether there is no rule to check, the pod's own or another's against it.
  [[nodiscard]] bool empty() const { return !pod_.peers && repelling_.empty(); }
  [[nodiscard]] Reason Check(const NodeBook& book);
  // Whether that other pod, on its node, counts against this one on `target`.
  [[nodiscard]] bool Opposes(const Pod& other, const NodeBook& book, const NodeBook& target) const;
  // The label of which the first such pod is free to pick any value, and thereby picks it for the others.
  // Empty unless the pod's affinity is to its own kind, and none of those has a place yet.
  [[nodiscard]] std::string_view OpenDomainKey() const;

 private:
  // A tally, by the values of one node label.
  struct Domains {
    PeerBook::TallyPtr tally;
    std::string_view key;
    std::vector<bool> counted;  // The nodes that count, if not all do.
    std::uint64_t revision = 0;
    std::unordered_map<std::string_view, int> pods;
    int fewest = 0;
  };

  [[nodiscard]] Domains SpreadDomains(const SpreadRule& rule) const;
  // How many are in the node's domain. Nothing if it lacks the label.
  [[nodiscard]] std::optional<int> Count(Domains& domains, const NodeBook& book) const;

  const Ledger& ledger_;
  const Pod& pod_;
  std::vector<Domains> repelling_;  // Whether it is the pod or the others that object.
  std::vector<Domains> attracting_;
  std::vector<Domains> spread_;  // In the order of its rules.
  bool attracts_itself_ = false;
};

}  // namespace allot
