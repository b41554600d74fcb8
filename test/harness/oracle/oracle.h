#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "test/harness/oracle/facts.h"

namespace allot::test {

// States the promises over the history of API objects and the simulated nodes' records. It shares no
// accounting code with the operator. Pods and reservations come in one ordered history, which is what the
// safety promises need.
class Oracle {
 public:
  // `after` is null for an object that is gone. Kinds are named by their plural.
  void Observe(std::string_view kind, const ObjectPtr& before, const ObjectPtr& after);

  // Someone other than Allot is about to delete this pod, or every pod on this node.
  void Excuse(const std::string& uid_or_node) { excused_.insert(uid_or_node); }
  // The setting podGroupDeviceSpread is on.
  void SpreadAllGroups() { spread_all_ = true; }

  // The setting overuse is evict.
  void EvictOveruse() { evicts_overuse_ = true; }
  void ExpectMoves() { moves_ = true; }

  // P1, P2, P5 to P10, each checked at every step so far.
  [[nodiscard]] const std::vector<std::string>& violations() const { return violations_; }
  // P3, P6's deadline and P10's replacement: what must be gone some time after the last fault.
  [[nodiscard]] std::vector<std::string> Leftovers() const;
  // P9: a pod that is within its queue's quota, and that one borrower's eviction would let run. It must not
  // stay so. This knows of no protection but a pod's own mark and the budget over `app: guarded`.
  [[nodiscard]] std::vector<std::string> Starved() const;
  // For P4: the part of each shared GPU that live pods hold, by UUID. Not a number for one in MIG instances.
  [[nodiscard]] std::map<std::string, double> Shares() const;

  [[nodiscard]] const std::map<std::string, PodFacts>& pods() const { return pods_; }  // By UID.
  [[nodiscard]] int binds() const { return binds_; }
  [[nodiscard]] int evictions() const { return evictions_; }

 private:
  // A GPU that pods share and no reservation holds.
  struct Unheld {
    std::string node;
    Version since = 0;
  };
  struct GpuUse {
    double share = 0;
    double cores = 0;
    int whole = 0;
    std::vector<const PodFacts*> pods;
  };
  // Each version of a rule with the moment that it came. Null while there is none.
  using History = std::vector<std::pair<Version, ObjectPtr>>;

  void ObservePod(const ObjectPtr& before, const ObjectPtr& after);
  void CheckBinding(const PodFacts& pod);
  void CheckStart(const PodFacts& pod);
  void CheckClaimedDevice(const PodFacts& pod);
  void CheckSliceLimits(const PodFacts& pod);
  void CheckPlacements(const std::string& node);
  void CheckGpus(const std::string& node);
  void CheckReservationEnd(const PodFacts& reservation);
  void CheckEviction(const PodFacts& victim);
  void CheckWholeBinding(const PodFacts& pod);
  void CheckCaps(const PodFacts& pod);
  void ReviewHolders();
  void ReviewPlans();
  void ReviewOrders();
  void ReviewReplica(const PodFacts& was, const PodFacts* is);
  void CheckDomain(const PodFacts& pod);
  void ReviewConduct(const PodFacts& pod);
  void ReviewQuestion(const Object& before, const Object& after);
  void CheckCap(const PodFacts& pod);
  // Even if each of `rivals` has a hold in the worst place for it.
  [[nodiscard]] bool PlanFits(JsonView places, const std::set<std::string>& leaving,
                              const std::vector<const PodFacts*>& rivals = {}) const;

  // Whether the rules, as they were at some time since the preemptor came, let it evict that pod.
  [[nodiscard]] bool MayEvict(const PodFacts& preemptor, const PodFacts& victim) const;
  // Whether it is of a kind that may be moved, and its replacement would fit on those devices now.
  [[nodiscard]] bool MayMove(const PodFacts& pod, std::string_view node,
                             const std::vector<std::string>& devices) const;
  [[nodiscard]] bool SharesACap(const PodFacts& a, const PodFacts& b) const;
  [[nodiscard]] bool WouldFitWithout(const PodFacts& pod, const PodFacts& victim) const;
  // The queue and those above it.
  [[nodiscard]] std::vector<std::string> PathOf(const std::string& queue) const;
  // In GPUs, of the pods that Allot schedules and of which `counts` holds.
  [[nodiscard]] double Cost(const std::function<bool(const PodFacts&)>& counts) const;
  [[nodiscard]] double HeldBy(const std::string& queue) const;
  // The least and the most that the GPU quota or limit of a queue has been since that moment.
  [[nodiscard]] std::pair<double, double> Range(const std::string& queue, std::string_view field,
                                                Version since) const;
  [[nodiscard]] std::vector<std::string> ClaimLeftovers() const;
  [[nodiscard]] std::map<std::string, double> ClaimedParts() const;
  [[nodiscard]] ObjectPtr ClaimNamed(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> UnreplacedReservations() const;
  [[nodiscard]] std::map<std::string, GpuUse> UseOn(const std::string& node) const;
  [[nodiscard]] double GpuMib(const std::string& node) const;
  // With what its PodGroup says.
  [[nodiscard]] PodFacts FactsOf(const ObjectPtr& pod) const;
  // Whether too few of the pod's gang run, in all or in some role.
  [[nodiscard]] bool IsShort(const PodFacts& pod) const;
  void Violate(std::string what);

  std::map<std::string, PodFacts> pods_;
  std::map<std::string, ObjectPtr> nodes_;     // By name.
  std::map<std::string, ObjectPtr> requests_;  // By UID.
  std::map<std::string, ObjectPtr> claims_;    // By UID.
  std::map<std::string, ObjectPtr> slices_;    // By node: the tests have one for each.
  std::map<std::string, double> gpu_mib_;      // By node; kept when it goes.
  std::map<std::string, ObjectPtr> groups_;    // Volcano's, by key.
  std::map<std::string, std::map<std::string, std::string>> ever_in_gang_;  // Each member's task, by its UID.

  std::map<std::string, Unheld> unheld_;      // By UUID.
  std::map<std::string, Version> attempted_;  // By UID: when the latest attempt to bind it began.
  Version step_ = 0;

  std::map<std::string, History> queues_;     // By name.
  std::map<std::string, History> quotas_;     // By namespace: the tests have one in each.
  std::map<std::string, Version> created_;    // By a pod's UID, as is the next.
  std::map<std::string, Version> requested_;  // When its latest bind began, at the earliest.
  std::map<std::string, double> gpu_count_;   // By node; kept when it goes.
  std::string now_;                           // When the Lease was last renewed.
  std::set<std::string> once_needed_;
  std::set<std::string> once_justified_;  // Needed, and allowed too.
  std::set<std::string> once_partial_;
  std::set<std::string> awaited_;  // The groups in which a move may have held room.
  std::multimap<std::string, PodFacts>
      unreplaced_;                                // By group key: the replicas that a move may have been for.
  std::set<std::string> once_caught_;             // In a misuse, while their node's agent was being asked.
  std::set<std::string> asked_;                   // The nodes whose agent has yet to answer.
  std::map<std::string, std::string> idle_from_;  // By UID, as `now_` was.
  // The groups and nodes of bound pods that Allot has written to as a barrier, which it does before it
  // evicts.
  std::set<std::string> witnessed_;
  std::set<std::string> finishing_gangs_;
  std::set<std::string> excused_;  // Also the groups and UUIDs of reservations that others deleted.
  std::vector<std::string> violations_;
  bool spread_all_ = false;
  bool evicts_overuse_ = false;
  bool moves_ = false;
  int binds_ = 0;
  int evictions_ = 0;
};

}  // namespace allot::test
