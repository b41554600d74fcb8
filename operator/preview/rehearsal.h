#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>

#include "operator/base/json_value.h"
#include "operator/explain/explain.h"
#include "operator/placement/moves.h"
#include "operator/placement/starvation_guard.h"
#include "operator/preview/outcome.h"
#include "operator/preview/pod_gate.h"

namespace allot::inspect {

// The operator's scheduling, played on a snapshot in which pods start and end at once. Pods go by their keys,
// and the replacement of an evicted pod takes over its key.
class Rehearsal {
 public:
  // What is on its way in or out is first let arrive or leave.
  Rehearsal(Snapshot& snapshot, const SavedObjects& cluster, PodGate& gate);

  // Null if there is none.
  [[nodiscard]] PodPtr Find(const std::string& key) const;
  [[nodiscard]] bool Runs(const std::string& key) const;
  [[nodiscard]] bool HasStarted(const std::string& key) const { return parts_.at(key).started; }  // Here.
  [[nodiscard]] JsonView JsonOf(const std::string& key) const { return parts_.at(key).json; }

  // Fails, and makes none, if one would be refused.
  [[nodiscard]] Result<> Create(std::span<const std::string> pods, JsonView workload);
  // As its own controller would.
  void Delete(const std::string& key, std::string why);
  // Whatever its disruption budget says. If it has a controller, and unless it is gone `for_good`, another
  // takes its place.
  void Evict(const std::string& key, std::string why, bool for_good = false);

  // Offers the room there is to all that wait, in their order. True if any starts.
  bool Offer();
  // Does the next thing that the operator would. False if there is none.
  bool Step();

  // Does all that it would, and takes that for the starting point. Returns a note on what it was, or empty.
  std::string ComeToRest();

  // Without `all_waiting`, pods that waited before and still do are only counted.
  void Report(Preview& preview, bool all_waiting);

 private:
  struct Part {
    JsonView json;
    std::size_t order = 0;     // Rises as pods are made.
    std::size_t likeness = 0;  // Equal for waiting pods that differ in nothing but their names.
    bool made = false;         // By this rehearsal.
    bool started = false;      // Likewise.
    bool stuck = false;        // On something that only kube-scheduler judges.
    int evictions = 0;         // Of those that it replaces.
  };

  void LetSettle();
  void Enter(const std::string& admitted, int evictions);
  void MakeClaims(Json& pod);
  void Start(const Booking& place);
  void Remove(const std::string& key);
  void AdjustBudgets(const Pod& pod, int change);

  [[nodiscard]] std::optional<PendingPod> AsPending(const PodPtr& pod) const;
  [[nodiscard]] std::vector<Request> Requests() const;
  [[nodiscard]] std::size_t LikenessOf(const Request& request) const;
  [[nodiscard]] std::shared_ptr<const FairShares> Shares();
  bool TryToStart(const Request& request);
  bool PlaceOthersPods();
  bool KeepRoom();
  bool MakeRoom(bool after_a_wait);
  [[nodiscard]] std::vector<Plan> MakePlans(bool after_a_wait);
  [[nodiscard]] bool IsSound(std::span<const Plan> plans);
  void Withdraw(const Plan& plan);
  void EvictFor(const Plan& plan);
  bool EvictBrokenGangs();
  [[nodiscard]] Explanation WhyItWaits(const SeenPod& seen);

  Snapshot& snapshot_;
  Cluster& cluster_;
  const SavedObjects& stored_;
  PodGate& gate_;
  std::shared_ptr<const FairShares> shares_;
  StarvationGuard guard_;
  MoveLog moves_;

  std::deque<JsonDocument> documents_;
  std::map<std::string, Part> parts_;
  std::size_t made_ = 0;
  std::vector<std::string> of_others_;  // Those made here that wait for another scheduler.
  // While plans are carried out: the replacements that have yet to come, each with its Part::evictions.
  std::optional<std::vector<std::pair<std::string, int>>> held_back_;
  std::set<std::string> hurt_gangs_;
  std::uint64_t reviewed_ = 0;  // The ledger's revision at the last KeepRoom.
  bool goes_round_ = false;
  Preview so_far_;
};

}  // namespace allot::inspect
