#include "operator/ledger/cluster.h"

namespace allot {

void Cluster::Observe(const PodPtr& pod) {
  if (pod->scheduling && pod->scheduling->under_kueue) ledger.ImplyQueue(kKueueQueue);
  ledger.Observe(pod);
  LeaveGroup(*pod);  // Its earlier version.
  gangs_.Join(pod);
  if (pod->scheduling && pod->bindable()) {
    pending_[pod->meta.uid] = pod;
  } else {
    pending_.erase(pod->meta.uid);
  }
}

void Cluster::Forget(const Pod& pod) {
  ledger.Forget(pod);
  pending_.erase(pod.meta.uid);
  LeaveGroup(pod);
}

void Cluster::Observe(const DisruptionBudgetPtr& budget) {
  budgets[budget->meta.ns][budget->meta.name] = budget;
  NoteShields(budget->meta.ns);
}

void Cluster::Forget(const DisruptionBudget& budget) {
  budgets[budget.meta.ns].erase(budget.meta.name);
  NoteShields(budget.meta.ns);
}

void Cluster::NoteShields(const std::string& ns) {
  std::vector<Shield> shields;
  for (const auto& [name, budget] : budgets[ns]) {
    if (budget->selector) shields.push_back({*budget->selector, budget->absolute});
  }
  ledger.SetShields(ns, std::move(shields));
}

std::optional<Gang> Cluster::GangOf(const Pod& pod) const {
  return pod.MayBeInGang() ? FindGang(pod.group_key) : std::nullopt;
}

std::optional<Gang> Cluster::FindGang(const std::string& key) const {
  std::optional<Gang> group = FindGroup(key);
  if (group && group->min_member <= 1 && !group->spec_missing) group.reset();
  return group;
}

}  // namespace allot
