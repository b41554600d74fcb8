#pragma once

#include <map>
#include <set>
#include <string>

#include "operator/ledger/domain_book.h"
#include "operator/ledger/gang_book.h"
#include "operator/ledger/node_set.h"
#include "operator/model/settings.h"

namespace allot {

using QueuePair = std::pair<std::string, std::string>;  // Their names, in order.

// Room that is kept for a waiting request, and that a pod may have until the request can use it.
struct Loan {
  std::string lender;  // The request's key.
  std::string node;
};

// Everything a decision may depend on. The operator feeds it from watches and the commands from a snapshot,
// so both see the same thing.
class Cluster {
 public:
  explicit Cluster(const Settings& settings)
      : ledger(settings.dra.drivers, settings.dra.classes), max_grace_period(settings.max_grace_period) {
    if (settings.fair_share.half_life == 0s) recent_use.emplace();
  }

  void Observe(const PodPtr& pod);
  void Forget(const Pod& pod);
  // Before observing a later version of the pod that has another group key.
  void LeaveGroup(const Pod& pod) { gangs_.Leave(pod); }
  void Observe(const GangSpecPtr& spec) { gangs_.Observe(spec); }
  void Forget(const GangSpec& spec) { gangs_.Forget(spec); }
  void Observe(const HyperNodePtr& hyper_node) { domains_.Observe(hyper_node); }
  void Forget(const HyperNode& hyper_node) { domains_.Forget(hyper_node); }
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
  [[nodiscard]] const std::set<PodPtr, ByAge>* MembersOf(const std::string& group_key) const {
    return gangs_.MembersOf(group_key);
  }
  // Its PodGroup's, or else its own.
  [[nodiscard]] const Topology& TopologyOf(const Pod& pod) const;
  [[nodiscard]] std::shared_ptr<const Domains> DomainsAt(const std::string& level) const {
    return domains_.At(ledger, level);
  }
  [[nodiscard]] std::vector<const DisruptionBudget*> BudgetsOf(const Pod& pod) const;
  // The key of the request whose room the pod has on loan there, or empty.
  [[nodiscard]] std::string_view LenderOf(const Booking& booking) const;
  // Whether a running pod has room on loan from the request with that key.
  [[nodiscard]] bool HasLent(const std::string& key) const { return borrowers_.contains(key); }
  // Unbound pods that Allot schedules, by UID.
  [[nodiscard]] const std::map<std::string, PodPtr>& pending() const { return pending_; }
  // The pod must be one of those, or one that might be moved.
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
  std::set<std::string> replacements;             // UIDs of those of moved pods, until they show it.
  std::set<std::string> emptying;  // UIDs of pods whose GPUs take no new ones, since moves are to free them.
  std::map<std::string, Loan> loans;  // By the UID of a pod that has yet to show it.
  // RecentUse::gpus, as far as the past counts. Unset until that has been read.
  std::optional<std::map<std::string, double, std::less<>>> recent_use;
  std::set<QueuePair> truces;  // Between these, fair share gives no right to evict.
  std::string unreadable;      // Why some of the rules cannot be read. So long, nothing is placed or evicted.

 private:
  void NoteShields(const std::string& ns);
  // It waits no more.
  void Settle(const Pod& pod, bool lasts);

  GangBook gangs_;
  std::map<std::string, PodPtr> pending_;
  std::map<std::string, std::set<std::string>> borrowers_;  // UIDs, by the lender's key.
  mutable OpenNodes open_nodes_;
  mutable DomainBook domains_;
};

}  // namespace allot
