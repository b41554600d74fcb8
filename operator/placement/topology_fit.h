#pragma once

#include "operator/ledger/cluster.h"
#include "operator/placement/reason.h"

namespace allot {

// Keeps a pod in the domain where the members of its group are that name the same level. It judges by the
// ledger as it was at construction.
class TopologyFit {
 public:
  TopologyFit() = default;
  TopologyFit(const Cluster& cluster, const Pod& pod, std::string Topology::* level = &Topology::required);

  [[nodiscard]] Reason Check(const NodeBook& book) const {
    if (!domains_) return Reason::kFits;
    if (DomainOf(book) == Domains::kNone) return Reason::kNoDomain;
    return home_ == Domains::kNone || DomainOf(book) == home_ ? Reason::kFits : Reason::kOtherDomain;
  }
  // With no level, all nodes are in one.
  [[nodiscard]] int DomainOf(const NodeBook& book) const { return domains_ ? domains_->Of(book) : 0; }
  // Domains::kNone until one of those members has a place.
  [[nodiscard]] int home() const { return home_; }

 private:
  std::shared_ptr<const Domains> domains_;
  int home_ = Domains::kNone;
};

}  // namespace allot
