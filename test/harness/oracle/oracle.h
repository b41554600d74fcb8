#pragma once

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

  // P1, P2, P5, P6, P7 and P10, each checked at every step so far.
  [[nodiscard]] const std::vector<std::string>& violations() const { return violations_; }
  // P3, P6's deadline and P10's replacement: what must be gone some time after the last fault.
  [[nodiscard]] std::vector<std::string> Leftovers() const;
  // For P4: the part of each shared GPU that live pods hold, by UUID.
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

  void ObservePod(const ObjectPtr& before, const ObjectPtr& after);
  void CheckBinding(const PodFacts& pod);
  void CheckStart(const PodFacts& pod);
  void CheckClaimedDevice(const PodFacts& pod);
  void CheckGpus(const std::string& node);
  void CheckReservationEnd(const PodFacts& reservation);
  void CheckEviction(const PodFacts& victim);
  void CheckWholeBinding(const PodFacts& pod);
  void ReviewHolders();
  void ReviewPlans();
  // Even if each of `rivals` has a hold in the worst place for it.
  [[nodiscard]] bool PlanFits(JsonView places, const std::set<std::string>& leaving,
                              const std::vector<const PodFacts*>& rivals = {}) const;

  [[nodiscard]] std::vector<std::string> ClaimLeftovers() const;
  [[nodiscard]] std::vector<std::string> UnreplacedReservations() const;
  [[nodiscard]] std::map<std::string, GpuUse> UseOn(const std::string& node) const;
  [[nodiscard]] double GpuMib(const std::string& node) const;
  [[nodiscard]] int Members(const std::string& group_key, bool (*counts)(const PodFacts&)) const;
  void Violate(std::string what);

  std::map<std::string, PodFacts> pods_;
  std::map<std::string, ObjectPtr> nodes_;     // By name.
  std::map<std::string, ObjectPtr> requests_;  // By UID.
  std::map<std::string, ObjectPtr> claims_;    // By UID.
  std::map<std::string, double> gpu_mib_;      // By node; kept when it goes.
  std::map<std::string, std::set<std::string>> ever_in_gang_;

  std::map<std::string, Unheld> unheld_;      // By UUID.
  std::map<std::string, Version> attempted_;  // By UID: when the latest attempt to bind it began.
  Version step_ = 0;

  std::set<std::string> limited_queues_;
  std::set<std::string> once_justified_;
  std::set<std::string> once_partial_;
  // The groups and nodes of bound pods that Allot has written to as a barrier, which it does before it
  // evicts.
  std::set<std::string> witnessed_;
  std::set<std::string> finishing_gangs_;
  std::set<std::string> excused_;  // Also the groups and UUIDs of reservations that others deleted.
  std::vector<std::string> violations_;
  bool spread_all_ = false;
  int binds_ = 0;
  int evictions_ = 0;
};

}  // namespace allot::test
