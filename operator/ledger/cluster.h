#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/ledger/ledger.h"
#include "operator/model/settings.h"

namespace allot {

// A PodGroup whose members start all together or not at all.
struct Gang {
  std::string key;
  int min_member = 0;
  bool spec_missing = false;    // Its pods name a PodGroup or workload that has not been seen.
  bool finishing = false;       // A member has succeeded, so the rest are left alone.
  std::vector<PodPtr> members;  // Oldest first.
  int bound = 0;                // Running or about to, not terminating.
  int succeeded = 0;
  int booked = 0;  // Unbound, with a hold or an accepted request.

  [[nodiscard]] int Missing() const {
    return finishing ? 0 : std::max(min_member - bound - succeeded - booked, 0);
  }
  [[nodiscard]] bool Started() const { return finishing || bound + succeeded >= min_member; }
  [[nodiscard]] bool Partial() const { return bound > 0 && !Started(); }
};

// Everything a decision may depend on. The operator feeds it from watches and the commands from a snapshot,
// so both see the same thing.
class Cluster {
 public:
  explicit Cluster(const Settings& settings) : ledger(settings.dra.drivers) {}

  void Observe(const PodPtr& pod);
  void Forget(const Pod& pod);
  // Before observing a later version of the pod that has another group key.
  void LeaveGroup(const Pod& pod);
  void Observe(const NodePtr& node) { ledger.Observe(node); }
  void Forget(const Node& node) { ledger.Forget(node); }
  void Observe(const ResourceSlicePtr& slice) { ledger.Observe(slice); }
  void Forget(const ResourceSlice& slice) { ledger.Forget(slice); }
  void Observe(const ResourceClaimPtr& claim) { ledger.Observe(claim); }
  void Forget(const ResourceClaim& claim) { ledger.Forget(claim); }
  void Observe(const QueuePtr& queue) { queues[queue->meta.name] = queue; }
  void Forget(const Queue& queue) { queues.erase(queue.meta.name); }
  void Observe(const GangSpecPtr& spec) { gang_specs_[spec->key] = spec; }
  void Forget(const GangSpec& spec) { gang_specs_.erase(spec.key); }
  void Observe(const DisruptionBudgetPtr& budget) { budgets[budget->meta.ns][budget->meta.name] = budget; }
  void Forget(const DisruptionBudget& budget) { budgets[budget.meta.ns].erase(budget.meta.name); }

  // The gang that the pod belongs to, if its group has a minimum above one.
  [[nodiscard]] std::optional<Gang> GangOf(const Pod& pod) const;
  [[nodiscard]] std::optional<Gang> FindGang(const std::string& key) const;
  // Unbound pods that Allot schedules, by UID.
  [[nodiscard]] const std::map<std::string, PodPtr>& pending() const { return pending_; }

  Ledger ledger;
  std::map<std::string, QueuePtr, std::less<>> queues;
  std::map<std::string, std::map<std::string, DisruptionBudgetPtr>> budgets;  // By namespace and name.
  std::set<std::string, std::less<>> gang_kinds;  // The kinds of GangSpec whose CRD is installed.
  std::set<std::string> condemned;                // UIDs of the victims of plans under way.

  std::set<std::string> immovable;  // UIDs of pods whose eviction was refused a moment ago.

 private:
  std::map<std::string, std::set<PodPtr, ByUid>> members_;  // By group key.
  std::map<std::string, GangSpecPtr> gang_specs_;
  std::map<std::string, PodPtr> pending_;
};

}  // namespace allot
