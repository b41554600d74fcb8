#include "operator/placement/enqueue.h"

#include <algorithm>

#include "operator/placement/quota.h"

namespace allot {
namespace {

class Gatekeeper {
 public:
  Gatekeeper(const Cluster& cluster, const Settings& settings, WallTime now)
      : cluster_(cluster), settings_(settings), now_(now) {
    for (const auto& book : cluster.ledger.nodes()) {
      if (!book || !book->node) continue;
      all_nodes_.AddRequests(book->reported->allocatable, {});
      all_nodes_.AddGpus({}, kMillion * std::ssize(book->node->devices));
    }
  }

  // A group counts for its minResources, whether its pods hold more or have yet to come.
  void Count(const Applicant& applicant) {
    if (applicant.stalled) return;
    const VolcanoGroup& group = *applicant.group;
    for (const Account* account = cluster_.queues.LeafOf(group.queue); account != nullptr;
         account = account->parent) {
      for (const auto& [resource, wanted] : group.min_resources) {
        const std::int64_t to_come = wanted - applicant.held.Of(resource);
        std::int64_t& promised = promised_[account][resource];
        promised =
            std::min(promised + (group.status.succeeded > 0 ? std::min<std::int64_t>(to_come, 0) : to_come),
                     2 * kMaxAmount);
      }
    }
  }

  [[nodiscard]] std::string Judge(const Applicant& applicant) {
    const VolcanoGroup& group = *applicant.group;
    if (!cluster_.unreadable.empty()) return "Allot cannot read its rules: " + cluster_.unreadable;
    const Account* leaf = cluster_.queues.LeafOf(group.queue);
    if (!cluster_.queues.empty() && (leaf == nullptr || !leaf->rooted))
      return fmt::format("queue {}, or a parent of it, does not exist", group.queue);
    for (const Account* account = leaf; account != nullptr; account = account->parent) {
      if (account->queue->closed) return fmt::format("queue {} is closed", account->name);
      for (const auto& [resource, limit] : account->queue->limit) {
        const std::int64_t wanted = AmountOf(group.min_resources, resource);
        if (wanted == 0 || (wanted <= limit && MayMakeRoom(applicant, *leaf, *account, resource))) continue;
        // One that has waited long goes in as soon as the limit is not overdrawn, and keeps later ones out.
        const bool overdue = wanted <= limit && now_ - group.meta.created >= settings_.starvation_after;
        if (Taken(*account, resource) + (overdue ? 0 : wanted) <= limit) continue;
        return fmt::format("minResources has {} {}, which does not fit under queue {}'s limit of {}{}",
                           FormatAmount(resource, wanted), resource, account->name,
                           FormatAmount(resource, limit),
                           wanted <= limit ? " beside the work that came before" : "");
      }
    }
    return settings_.autoscaling.enabled ? "" : CompareWithCluster(group);
  }

 private:
  std::int64_t Taken(const Account& account, const std::string& resource) {
    return account.used.Of(resource) + promised_[&account][resource];
  }

  // Only pods can evict, so a group that might must get its pods.
  bool MayMakeRoom(const Applicant& applicant, const Account& leaf, const Account& capped,
                   const std::string& resource) {
    const auto own = cluster_.queues.holdings().find(applicant.group->queue);
    if (own != cluster_.queues.holdings().end() && !own->second.priorities.empty() &&
        own->second.priorities.begin()->first < applicant.priority)
      return true;
    return &capped != &leaf && Taken(leaf, resource) + AmountOf(applicant.group->min_resources, resource) <=
                                   AmountOf(leaf.quota, resource);
  }

  // With the same allowance as Volcano's overcommit plugin.
  [[nodiscard]] std::string CompareWithCluster(const VolcanoGroup& group) const {
    for (const char* resource : {"gpu", "cpu", "memory"}) {
      const std::int64_t wanted = AmountOf(group.min_resources, resource);
      const std::int64_t capacity = all_nodes_.Of(resource);
      if (wanted > capacity + capacity / 5)
        return fmt::format("minResources has {} {}, which is more than the cluster has",
                           FormatAmount(resource, wanted), resource);
    }
    return {};
  }

  const Cluster& cluster_;
  const Settings& settings_;
  const WallTime now_;
  Usage all_nodes_;                             // Cordoned ones too, since a drain passes.
  std::map<const Account*, Amounts> promised_;  // Beyond what is used.
};

}  // namespace

std::map<std::string, std::string> Enqueue(const Cluster& cluster, std::vector<Applicant> applicants,
                                           const Settings& settings, WallTime now) {
  std::ranges::sort(applicants, {}, [](const Applicant& applicant) {
    const VolcanoGroup& group = *applicant.group;
    return std::tuple(!group.status.admitted(), -std::int64_t{applicant.priority}, group.meta.created,
                      std::string_view(group.meta.name), std::string_view(group.meta.ns));
  });
  Gatekeeper gatekeeper(cluster, settings, now);
  std::map<std::string, std::string> verdicts;
  for (const Applicant& applicant : applicants) {
    const VolcanoGroup& group = *applicant.group;
    const std::string verdict = group.status.admitted() ? "" : gatekeeper.Judge(applicant);
    if (!group.status.admitted()) verdicts[group.meta.Key()] = verdict;
    if (verdict.empty()) gatekeeper.Count(applicant);
  }
  return verdicts;
}

}  // namespace allot
