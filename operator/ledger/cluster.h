#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/ledger/node_set.h"
#include "operator/model/settings.h"

namespace allot {

struct ByAge {
  bool operator()(const auto& a, const auto& b) const {
    return std::tie(a->meta.created, a->meta.name, a->meta.uid) <
           std::tie(b->meta.created, b->meta.name, b->meta.uid);
  }
  using is_transparent = void;
};

// A PodGroup whose members start all together or not at all.
struct Gang {
  std::string key;
  const std::set<PodPtr, ByAge>* members = nullptr;  // The unfinished ones. Valid until a pod next changes.
  int min_member = 0;
  bool spec_missing = false;  // Its pods name a PodGroup or workload that has not been seen.
  bool finishing = false;     // A member has succeeded, so the rest are left alone.
  bool has_claims = false;    // Some member has, on devices or volumes.
  int bound = 0;              // Running or about to, not terminating.
  int succeeded = 0;
  int held = 0;
  int requested = 0;

  [[nodiscard]] int Missing() const {
    return finishing ? 0 : std::max(min_member - bound - succeeded - held - requested, 0);
  }
  [[nodiscard]] bool Started() const { return finishing || bound + succeeded >= min_member; }
  [[nodiscard]] bool Partial() const { return bound > 0 && !Started(); }
};

// Everything a decision may depend on. The operator feeds it from watches and the commands from a snapshot,
// so both see the same thing.
class Cluster {
 public:
  explicit Cluster(const Settings& settings)
      : ledger(settings.dra.drivers), max_grace_period(settings.max_grace_period) {}

  void Observe(const PodPtr& pod);
  void Forget(const Pod& pod);
  // Before observing a later version of the pod that has another group key.
  void LeaveGroup(const Pod& pod);
  void Observe(const GangSpecPtr& spec) { gang_specs_[spec->key] = spec; }
  void Forget(const GangSpec& spec) { gang_specs_.erase(spec.key); }
  void Observe(const DisruptionBudgetPtr& budget);
  void Forget(const DisruptionBudget& budget);
  // Every other kind is the ledger's alone.
  template <typename T>
  void Observe(const std::shared_ptr<const T>& object) {
    ledger.Observe(object);
  }
  template <typename T>
  void Forget(const T& object) {
    ledger.Forget(object);
  }

  // The gang that the pod belongs to, if its group has a minimum above one.
  [[nodiscard]] std::optional<Gang> GangOf(const Pod& pod) const;
  [[nodiscard]] std::optional<Gang> FindGang(const std::string& key) const;
  // Unbound pods that Allot schedules, by UID.
  [[nodiscard]] const std::map<std::string, PodPtr>& pending() const { return pending_; }
  // The pod must be one of those.
  [[nodiscard]] const OpenNodes::Reach& ReachOf(const Pod& pod) const {
    return open_nodes_.Of(ledger, pod.scheduling->wishes);
  }

  Ledger ledger;
  const QueueBook& queues = ledger.accounts().queues;
  const Duration max_grace_period;
  std::map<std::string, std::map<std::string, DisruptionBudgetPtr>> budgets;  // By namespace and name.
  std::set<std::string, std::less<>> gang_kinds;  // The kinds of GangSpec whose CRD is installed.
  std::set<std::string> condemned;                // UIDs of the victims of plans under way.
  std::set<std::string> immovable;                // UIDs of pods whose eviction was refused a moment ago.
  std::string unreadable;  // Why some of the rules cannot be read. So long, nothing is placed or evicted.

 private:
  // Summed up as pods come and go, so that a look at a gang costs the same whatever its size.
  struct Group {
    std::set<PodPtr, ByAge> unfinished;
    std::set<PodPtr, ByAge> succeeded;
    // Of the unfinished: how many give each minimum, or else name each source of one.
    std::map<GangMinimum, int> minimums;
    int with_claims = 0;

    void Count(const Pod& pod, int sign);
  };

  void RaiseMinimum(Gang& gang, const GangMinimum& minimum) const;
  void NoteShields(const std::string& ns);

  std::map<std::string, Group> groups_;  // By group key.
  std::map<std::string, GangSpecPtr> gang_specs_;
  std::map<std::string, PodPtr> pending_;
  mutable OpenNodes open_nodes_;
};

}  // namespace allot
