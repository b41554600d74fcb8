#include "operator/ledger/cluster.h"

namespace allot {

void Cluster::Observe(const PodPtr& pod) {
  if (pod->scheduling && pod->scheduling->under_kueue) ledger.ImplyQueue(kKueueQueue);
  ledger.Observe(pod);
  LeaveGroup(*pod);  // Its earlier version.
  gangs_.Join(pod);
  if (!pod->bindable()) Settle(*pod, !pod->finished());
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
  Settle(pod, false);
}

void Cluster::Settle(const Pod& pod, bool lasts) {
  loans.erase(pod.meta.uid);
  replacements.erase(pod.meta.uid);
  if (!lasts) emptying.erase(pod.meta.uid);
  if (!pod.scheduling || pod.scheduling->lender.empty()) return;
  std::set<std::string>& borrowers = borrowers_[pod.scheduling->lender];
  if (lasts) {
    borrowers.insert(pod.meta.uid);
  } else {
    borrowers.erase(pod.meta.uid);
  }
  if (borrowers.empty()) borrowers_.erase(pod.scheduling->lender);
}

std::string_view Cluster::LenderOf(const Booking& booking) const {
  const Pod& pod = *booking.pod;
  if (pod.bound()) return pod.scheduling ? pod.scheduling->lender : std::string_view();
  const auto loan = loans.find(pod.meta.uid);
  return loan != loans.end() && loan->second.node == booking.node ? loan->second.lender : std::string_view();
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

std::vector<const DisruptionBudget*> Cluster::BudgetsOf(const Pod& pod) const {
  std::vector<const DisruptionBudget*> matching;
  const auto in_namespace = budgets.find(pod.meta.ns);
  if (in_namespace == budgets.end()) return matching;
  for (const auto& [name, budget] : in_namespace->second) {
    if (budget->selector && budget->selector->Matches(pod.labels)) matching.push_back(budget.get());
  }
  return matching;
}

const Topology& Cluster::TopologyOf(const Pod& pod) const {
  static const Topology kNone;
  if (!pod.scheduling) return kNone;
  const GangShape* shape = pod.minimum ? gangs_.ShapeOf(pod.minimum->source) : nullptr;
  return shape != nullptr && !shape->topology.empty() ? shape->topology : pod.scheduling->topology;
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
