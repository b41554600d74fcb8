#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/ledger/gang_book.h"
#include "operator/ledger/node_set.h"
#include "operator/model/settings.h"

namespace allot {

using QueuePair = std::pair<std::string, std::string>;  // Their names, in order.

// Everything a decision may depend on. The operator feeds it from watches and the commands from a snapshot,
// so both see the same thing.
class Cluster {
 public:
  explicit Cluster(const Settings& settings)
      : ledger(settings.dra.drivers, settings.dra.classes), max_grace_period(settings.max_grace_period) {}

  void Observe(const PodPtr& pod);
  void Forget(const Pod& pod);
  // Before observing a later version of the pod that has another group key.
  void LeaveGroup(const Pod& pod) { gangs_.Leave(pod); }
  void Observe(const GangSpecPtr& spec) { gangs_.Observe(spec); }
  void Forget(const GangSpec& spec) { gangs_.Forget(spec); }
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
  // The same, whatever its minimum.
  [[nodiscard]] std::optional<Gang> FindGroup(const std::string& key) const {
    return gangs_.Find(key, ledger, gang_kinds);
  }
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
  std::set<QueuePair> truces;                     // Between these, fair share gives no right to evict.
  std::string unreadable;  // Why some of the rules cannot be read. So long, nothing is placed or evicted.

 private:
  void NoteShields(const std::string& ns);

  GangBook gangs_;
  std::map<std::string, PodPtr> pending_;
  mutable OpenNodes open_nodes_;
};

}  // namespace allot
