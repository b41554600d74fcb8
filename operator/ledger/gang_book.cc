#include "operator/ledger/gang_book.h"

#include <algorithm>

namespace allot {
namespace {

using Waves = std::set<std::string_view>;

void Fill(Headcount& count, const Ledger::Progress& progress) {
  count.bound = progress.At(Stage::kBound);
  count.held = progress.At(Stage::kHeld);
  count.requested = progress.At(Stage::kRequested);
}

int Sum(const GangShape& shape, const Waves& waves, int Role::* field) {
  std::int64_t sum = 0;
  for (const Role& role : shape.roles) sum += waves.contains(role.wave) ? role.*field : 0;
  return static_cast<int>(std::min(sum, kMillion));
}

int MinimumOf(const GangShape& workload, const Waves& waves) {
  return std::max(Sum(workload, waves, &Role::least),
                  std::min(workload.min_member, Sum(workload, waves, &Role::most)));
}

}  // namespace

// Works out one group's Gang.
class GangBook::Reckoning {
 public:
  Reckoning(const GangBook& book, const Group& group, const Ledger& ledger,
            const std::set<std::string, std::less<>>& kinds)
      : book_(book), group_(group), ledger_(ledger), kinds_(kinds), workload_(FindWorkload()) {}

  Gang Run(const std::string& key) && {
    const Ledger::Progress progress = ledger_.ProgressOf(key);
    Fill(gang_, progress);
    gang_.key = key;
    gang_.members = &group_.unfinished;
    gang_.finishing = progress.finishing > 0;
    gang_.has_claims = group_.with_claims > 0;
    gang_.has_whole_gpus = group_.with_whole_gpus > 0;

    Waves present;
    Waves begun;
    Waves pending;
    int seen_bound = 0;
    for (const auto& [said, tally] : group_.minimums) {
      if (workload_ != nullptr && tally.alive > 0) present.insert(WaveOf(said));
      if (workload_ != nullptr && tally.bound > 0) begun.insert(WaveOf(said));
      if (workload_ != nullptr && tally.alive > tally.bound) pending.insert(WaveOf(said));
      if (tally.bound > 0) gang_.started_with = std::max(gang_.started_with, said.StartedWith());
      if (!said.role.empty()) alive_by_role_[said.role] += tally.alive;
      seen_bound += tally.bound;
    }
    CountSucceeded(present);
    Require(begun.empty() ? present : begun);
    Cap(gang_.started_with);
    if (begun.empty() || present.size() < 2) return std::move(gang_);
    if (!gang_.Started() && pending.contains(FirstOf(present))) {
      Mend(FirstOf(present), seen_bound);
    } else if (gang_.Started() && begun != present) {
      Grow(present, begun, seen_bound);
    }
    return std::move(gang_);
  }

 private:
  using Children = std::multimap<std::string_view, const Role*>;  // By their parent's name.

  void Cap(int most) {
    if (most == 0 || most >= gang_.min_member) return;
    gang_.min_member = most;
    gang_.parts.clear();
  }

  [[nodiscard]] std::string_view FirstOf(const Waves& waves) const {
    if (waves.contains("")) return "";
    return std::ranges::find_if(workload_->roles, [&](const Role& role) { return waves.contains(role.wave); })
        ->wave;
  }

  // The one that makes all live members, if it knows the role of each.
  [[nodiscard]] const GangShape* FindWorkload() const {
    const GangShape* workload = nullptr;
    for (const auto& [said, tally] : group_.minimums) {
      if (tally.alive == 0) continue;
      const GangShape* its = book_.ShapeOf(said.workload);
      if (its == nullptr || its->Find(said.workload_role) == nullptr ||
          (workload != nullptr && its != workload))
        return nullptr;
      workload = its;
    }
    return workload;
  }

  [[nodiscard]] std::string_view WaveOf(const GangMinimum& said) const {
    const Role* role = workload_->Find(said.workload_role);
    return role != nullptr ? role->wave : std::string_view();
  }

  // A rerun may reuse the name while the last run's finished pods are still there. Those were bound before
  // any of this run's existed, and have another owner.
  void CountSucceeded(const Waves& waves) {
    const Pod* oldest = group_.unfinished.empty() ? nullptr : group_.unfinished.begin()->get();
    for (const PodPtr& pod : group_.succeeded) {
      if (oldest != nullptr && pod->started < oldest->meta.created &&
          (pod->run == 0 || pod->run != oldest->run))
        continue;
      if (pod->minimum && workload_ != nullptr && !waves.contains(WaveOf(*pod->minimum))) continue;
      if (pod->minimum) of_succeeded_.insert(pod->minimum.get());
      // A terminating pod that exits cleanly reads as Succeeded too, but its work is not done.
      if (pod->meta.deleting) continue;
      ++gang_.succeeded;
      if (!pod->role().empty()) ++succeeded_by_role_[pod->role()];
    }
  }

  // Sets the minimum as it is for the pods of those waves.
  void Require(const Waves& waves) {
    gang_.min_member = 0;
    gang_.parts.clear();
    std::string_view last_source;
    int made_with = 0;
    const auto hear = [&](const GangMinimum& said) {
      made_with = std::max(made_with, said.made_with);
      gang_.min_member = std::max(gang_.min_member, said.count);
      if (said.count == 0 && std::exchange(last_source, said.source) != said.source) Consult(said, waves);
    };
    for (const auto& [said, tally] : group_.minimums) hear(said);
    for (const GangMinimum* said : of_succeeded_) hear(*said);

    const auto waits = [](const Role& role) { return !role.wave.empty(); };
    if (workload_ != nullptr && std::ranges::any_of(workload_->roles, waits)) KeepTo(waves);
    Cap(made_with);
  }

  // A PodGroup or an annotation counts the pods of all waves.
  void KeepTo(const Waves& waves) {
    for (const Gang::Part& part : gang_.parts) {
      if (workload_->Find(part.role) != nullptr && !IsOf(part, waves)) gang_.min_member -= part.min_member;
    }
    gang_.min_member = std::clamp(gang_.min_member, 0, Sum(*workload_, waves, &Role::most));
    std::erase_if(gang_.parts, [&](const Gang::Part& part) { return !IsOf(part, waves); });
  }

  void Consult(const GangMinimum& said, const Waves& waves) {
    const GangShape* shape = book_.ShapeOf(said.source);
    if (shape == nullptr) {
      gang_.spec_missing = gang_.spec_missing || kinds_.contains(Split(said.source, '/').front());
      return;
    }
    int minimum = shape->min_member;
    std::vector<const Role*> roles;
    if (shape == workload_) {
      minimum = MinimumOf(*shape, waves);
      for (const Role& role : shape->roles) {
        if (waves.contains(role.wave)) roles.push_back(&role);
      }
    } else if (said.source == said.workload) {
      minimum = MinimumOf(*shape, {""});
    } else {
      Children children;
      for (const Role& role : shape->roles) children.emplace(role.parent, &role);
      roles = NeededBelow(children, "", shape->least_children, 0);
      std::int64_t sum = 0;
      for (const Role* role : roles) sum += role->least;
      minimum = std::max(minimum, static_cast<int>(std::min(sum, kMillion)));
      if (alive_by_role_.empty()) roles.clear();
    }
    if (minimum <= gang_.min_member) return;
    gang_.min_member = minimum;
    gang_.parts.clear();
    for (const Role* role : roles) {
      if (role->least > 0) gang_.parts.push_back(PartFor(*role));
    }
  }

  [[nodiscard]] Gang::Part PartFor(const Role& role) const {
    Gang::Part part{{.min_member = role.least}, role.name};
    Fill(part, ledger_.ProgressOf(gang_.key, role.name));
    if (const auto done = succeeded_by_role_.find(role.name); done != succeeded_by_role_.end())
      part.succeeded = done->second;
    return part;
  }

  // The leaves that a PodGroup needs. Where some of a role's children will do, those are the ones that run,
  // then the ones whose pods exist, and then the first.
  [[nodiscard]] std::vector<const Role*> NeededBelow(const Children& tree, std::string_view parent,
                                                     std::optional<int> wanted, int depth) const {
    constexpr int kDeepest = 8;
    std::multimap<std::pair<bool, bool>, std::vector<const Role*>> children;
    for (auto [child, end] = tree.equal_range(parent); child != end && depth < kDeepest; ++child) {
      const Role& role = *child->second;
      if (role.name.empty()) continue;
      std::vector<const Role*> leaves = tree.contains(role.name)
                                            ? NeededBelow(tree, role.name, role.least_children, depth + 1)
                                            : std::vector{&role};
      const auto idle = [this](const Role* leaf) { return PartFor(*leaf).Short(Stage::kHeld) > 0; };
      const auto unmade = [this](const Role* leaf) { return Alive(leaf->name) < leaf->least; };
      const bool any_idle = wanted && std::ranges::any_of(leaves, idle);
      children.emplace(std::pair(any_idle, any_idle && std::ranges::any_of(leaves, unmade)),
                       std::move(leaves));
    }
    std::vector<const Role*> needed;
    for (int taken = 0; const auto& [rank, leaves] : children) {
      if (!wanted || ++taken <= *wanted) needed.insert(needed.end(), leaves.begin(), leaves.end());
    }
    return needed;
  }

  [[nodiscard]] int Alive(std::string_view role) const {
    const auto found = alive_by_role_.find(role);
    return found == alive_by_role_.end() ? 0 : found->second;
  }

  // A PodGroup need not name its roles as the workload does, and then only its pods tell.
  [[nodiscard]] bool IsOf(const Gang::Part& part, const Waves& waves) const {
    if (const Role* role = workload_->Find(part.role)) return waves.contains(role->wave);
    return std::ranges::any_of(group_.minimums, [&](const auto& entry) {
      return entry.first.role == part.role && entry.second.alive > 0 && waves.contains(WaveOf(entry.first));
    });
  }

  // The new waves start together, on top of whatever is left of the earlier ones. The ledger knows of a
  // Binding before the pod shows it, so the earlier ones are counted as their pods show them.
  void Grow(const Waves& present, const Waves& begun, int seen_bound) {
    Waves fresh;
    std::ranges::set_difference(present, begun, std::inserter(fresh, fresh.end()));
    Require(present);
    std::erase_if(gang_.parts, [&](const Gang::Part& part) { return !IsOf(part, fresh); });
    int of_parts = 0;
    for (const Gang::Part& part : gang_.parts) of_parts += part.min_member;
    const int earlier = seen_bound + gang_.succeeded;
    gang_.min_member = earlier + std::max(of_parts, std::min(gang_.min_member - earlier,
                                                             Sum(*workload_, fresh, &Role::most)));
    gang_.growing = true;
    gang_.finishing = false;
  }

  // The controller may replace no pod of a later wave until the first is whole again.
  void Mend(std::string_view first, int seen_bound) {
    Gang as_it_was = gang_;
    Require({first});
    for (const auto& [said, tally] : group_.minimums)
      gang_.min_member += WaveOf(said) == first ? 0 : tally.bound;
    const auto is_short = [](const Gang::Part& part) { return part.Short(Stage::kBound) > 0; };
    if (gang_.min_member <= seen_bound + gang_.succeeded && std::ranges::none_of(gang_.parts, is_short)) {
      gang_ = std::move(as_it_was);
      return;
    }
    for (const Role& role : workload_->roles) {
      if (role.wave == first) gang_.mending.insert(role.name);
    }
  }

  const GangBook& book_;
  const Group& group_;
  const Ledger& ledger_;
  const std::set<std::string, std::less<>>& kinds_;
  const GangShape* const workload_;
  std::set<const GangMinimum*, decltype([](const GangMinimum* a, const GangMinimum* b) { return *a < *b; })>
      of_succeeded_;
  std::map<std::string_view, int> alive_by_role_;
  std::map<std::string_view, int> succeeded_by_role_;
  Gang gang_;
};

void GangBook::Join(const PodPtr& pod) {
  if (pod->group_key.empty() || pod->phase == Phase::kFailed) return;
  Group& group = groups_[pod->group_key];
  (pod->finished() ? group.succeeded : group.unfinished).insert(pod);
  if (!pod->finished()) group.Count(*pod, +1);
}

void GangBook::Leave(const Pod& pod) {
  const auto found = groups_.find(pod.group_key);
  if (found == groups_.end()) return;
  Group& group = found->second;
  if (const auto member = group.unfinished.find(&pod); member != group.unfinished.end())
    group.Count(*group.unfinished.extract(member).value(), -1);
  if (const auto member = group.succeeded.find(&pod); member != group.succeeded.end())
    group.succeeded.erase(member);
  if (group.unfinished.empty() && group.succeeded.empty()) groups_.erase(found);
}

void GangBook::Group::Count(const Pod& pod, int sign) {
  with_claims += pod.has_volume_claims || !pod.claims.empty() ? sign : 0;
  with_whole_gpus += pod.requests.gpus > 0 ? sign : 0;
  if (!pod.minimum) return;
  Tally& tally = minimums[*pod.minimum];
  tally.all += sign;
  tally.alive += pod.alive() ? sign : 0;
  tally.bound += pod.alive() && pod.bound() ? sign : 0;
  if (tally.all == 0) minimums.erase(*pod.minimum);
}

std::optional<Gang> GangBook::Find(const std::string& key, const Ledger& ledger,
                                   const std::set<std::string, std::less<>>& kinds) const {
  const auto found = groups_.find(key);
  if (found == groups_.end()) return std::nullopt;
  return Reckoning(*this, found->second, ledger, kinds).Run(key);
}

}  // namespace allot
