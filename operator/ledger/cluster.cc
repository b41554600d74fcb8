#include "operator/ledger/cluster.h"

#include <algorithm>

namespace allot {

void Cluster::Observe(const PodPtr& pod) {
  ledger.Observe(pod);
  LeaveGroup(*pod);  // Its earlier version.
  if (!pod->group_key.empty() && pod->phase != Phase::kFailed) {
    Group& group = groups_[pod->group_key];
    (pod->finished() ? group.succeeded : group.unfinished).insert(pod);
    if (!pod->finished()) group.Count(*pod, +1);
  }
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

void Cluster::LeaveGroup(const Pod& pod) {
  const auto found = groups_.find(pod.group_key);
  if (found == groups_.end()) return;
  Group& group = found->second;
  if (const auto member = group.unfinished.find(&pod); member != group.unfinished.end())
    group.Count(*group.unfinished.extract(member).value(), -1);
  if (const auto member = group.succeeded.find(&pod); member != group.succeeded.end())
    group.succeeded.erase(member);
  if (group.unfinished.empty() && group.succeeded.empty()) groups_.erase(found);
}

void Cluster::Group::Count(const Pod& pod, int sign) {
  with_claims += pod.has_volume_claims || !pod.claims.empty() ? sign : 0;
  if (!pod.minimum) return;
  const int saying_so = minimums[*pod.minimum] += sign;
  if (saying_so == 0) minimums.erase(*pod.minimum);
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
  const auto found = groups_.find(key);
  if (found == groups_.end()) return std::nullopt;
  const Group& group = found->second;
  const Ledger::Progress progress = ledger.ProgressOf(key);
  Gang gang{.key = key,
            .members = &group.unfinished,
            .finishing = progress.finishing > 0,
            .has_claims = group.with_claims > 0,
            .bound = progress.At(Stage::kBound),
            .held = progress.At(Stage::kHeld),
            .requested = progress.At(Stage::kRequested)};
  for (const auto& [minimum, count] : group.minimums) RaiseMinimum(gang, minimum);

  // A rerun may reuse the name while the last run's finished pods are still there. Those were bound before
  // any of this run's existed, and have another owner.
  const Pod* oldest = group.unfinished.empty() ? nullptr : group.unfinished.begin()->get();
  for (const PodPtr& pod : group.succeeded) {
    if (oldest != nullptr && pod->started < oldest->meta.created &&
        (pod->owner == 0 || pod->owner != oldest->owner))
      continue;
    if (pod->minimum) RaiseMinimum(gang, *pod->minimum);
    // A terminating pod that exits cleanly reads as Succeeded too, but its work is not done.
    gang.succeeded += pod->meta.deleting ? 0 : 1;
  }
  if (gang.min_member <= 1 && !gang.spec_missing) return std::nullopt;
  return gang;
}

void Cluster::RaiseMinimum(Gang& gang, const GangMinimum& minimum) const {
  const auto& [count, source] = minimum;
  gang.min_member = std::max(gang.min_member, count);
  if (count > 0) return;
  if (const auto spec = gang_specs_.find(source); spec != gang_specs_.end()) {
    gang.min_member = std::max(gang.min_member, spec->second->min_member);
  } else if (gang_kinds.contains(Split(source, '/').front())) {
    gang.spec_missing = true;
  }
}

}  // namespace allot
