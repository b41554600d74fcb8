#include "operator/ledger/cluster.h"

#include <algorithm>

namespace allot {

void Cluster::Observe(const PodPtr& pod) {
  ledger.Observe(pod);
  if (!pod->group_key.empty()) {
    auto& members = members_[pod->group_key];
    members.erase(pod);  // Its earlier version.
    members.insert(pod);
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
  if (const auto group = members_.find(pod.group_key); group != members_.end()) {
    if (const auto member = group->second.find(&pod); member != group->second.end())
      group->second.erase(member);
    if (group->second.empty()) members_.erase(group);
  }
}

std::optional<Gang> Cluster::GangOf(const Pod& pod) const {
  return pod.MayBeInGang() ? FindGang(pod.group_key) : std::nullopt;
}

std::optional<Gang> Cluster::FindGang(const std::string& key) const {
  const auto group = members_.find(key);
  if (group == members_.end()) return std::nullopt;
  // A rerun may reuse the name while the last run's finished pods are still there. Those were bound before
  // any of this run's existed, and have another owner.
  const Pod* oldest = nullptr;
  for (const PodPtr& pod : group->second) {
    if (!pod->finished() && (oldest == nullptr || pod->meta.created < oldest->meta.created))
      oldest = pod.get();
  }
  const auto of_earlier_run = [oldest](const Pod& pod) {
    return oldest != nullptr && pod.started < oldest->meta.created &&
           (pod.owner == 0 || pod.owner != oldest->owner);
  };
  Gang gang{.key = key};
  for (const PodPtr& pod : group->second) {
    if (pod->phase == Phase::kFailed || (pod->finished() && of_earlier_run(*pod))) continue;
    gang.members.push_back(pod);
    gang.min_member = std::max(gang.min_member, pod->min_member);
    if (pod->min_member == 0 && !pod->gang_source.empty()) {
      if (const auto spec = gang_specs_.find(pod->gang_source); spec != gang_specs_.end()) {
        gang.min_member = std::max(gang.min_member, spec->second->min_member);
      } else if (gang_kinds.contains(Split(pod->gang_source, '/').front())) {
        gang.spec_missing = true;
      }
    }

    const Booking* entry = ledger.Find(pod->meta.uid);
    if (pod->phase == Phase::kSucceeded) {
      // A terminating pod that exits cleanly reads as Succeeded too, but its work is not done.
      gang.succeeded += pod->meta.deleting ? 0 : 1;
    } else if (entry != nullptr && !pod->meta.deleting && entry->stage != Stage::kNominated) {
      ++(entry->stage == Stage::kBound ? gang.bound : gang.booked);
      gang.finishing = gang.finishing || pod->gang_finishing;
    }
  }
  if (gang.min_member <= 1 && !gang.spec_missing) return std::nullopt;
  std::ranges::sort(gang.members, {},
                    [](const PodPtr& pod) { return std::tie(pod->meta.created, pod->meta.name); });
  return gang;
}

}  // namespace allot
