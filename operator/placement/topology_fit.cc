#include "operator/placement/topology_fit.h"

#include <numeric>

namespace allot {

// The oldest member decides, and one that is only nominated does so only if no other can.
TopologyFit::TopologyFit(const Cluster& cluster, const Pod& pod, std::string Topology::* level) {
  const std::string& own = cluster.TopologyOf(pod).*level;
  if (own.empty()) return;
  domains_ = cluster.DomainsAt(own);
  const Ledger::Progress progress = cluster.ledger.ProgressOf(pod.group_key);
  const int placed = std::reduce(progress.at.begin(), progress.at.end());
  const auto* members = cluster.MembersOf(pod.group_key);
  if (members == nullptr || placed == 0) return;
  for (const PodPtr& member : *members) {
    const Booking* entry = cluster.ledger.Find(member->meta.uid);
    if (entry == nullptr || member->meta.deleting || member->meta.uid == pod.meta.uid ||
        cluster.TopologyOf(*member).*level != own)
      continue;
    const int domain = domains_->Of(*cluster.ledger.FindNode(entry->node));
    if (domain == Domains::kNone) continue;
    const bool final = entry->stage != Stage::kNominated || placed == progress.At(Stage::kNominated);
    if (final || home_ == Domains::kNone) home_ = domain;
    if (final) return;
  }
}

}  // namespace allot
