#pragma once

#include <map>

#include "operator/placement/decide.h"
#include "operator/placement/reclaim.h"
#include "operator/runtime/async/work_queue.h"
#include "reconcilers/eviction/executor.h"
#include "reconcilers/eviction/rooms.h"
#include "reconcilers/eviction/truces.h"

namespace allot {

// Carries out the plans that make room for waiting pods, one victim at a time: a pod, a whole gang or, of a
// large plan, a batch. Before each, the plan is stored on a preemptor, the caches are brought up to that
// write, and the plan and the Lease are checked again.
class Reclaimer {
 public:
  // A plan's preemptors with the nodes that they may have, or nothing if one of them has not asked yet.
  using Lookup = std::function<std::optional<std::vector<PendingPod>>(const Plan& plan)>;

  // Takes up the plans that an earlier leader stored.
  Reclaimer(Context& context, Rooms& rooms, Lookup lookup);

  // Books the plan's places as nominations, which holds the room while it is being freed.
  void Start(const std::string& key, Plan plan);
  // Evicts no more, and releases whatever is still only nominated.
  void Drop(const std::string& key);
  [[nodiscard]] const Plan* Find(const std::string& key) const;

  // A gang's plan goes by its group key, a single pod's by its UID.
  [[nodiscard]] std::string PlanKeyOf(const Pod& pod) const;

 private:
  enum class Verdict { kSound, kUnsound, kTooEarly };
  struct Case {
    Plan plan;
    std::uint64_t serial = 0;
    Instant began;
    bool rehearsed = false;
    bool under_way = false;  // Some victim may have been evicted.
  };

  Task<Reconciled> Reconcile(std::string key);
  Task<Result<>> StoreAndCatchUp(std::string key, Case current);
  Task<Reconciled> EraseStored(std::string key);
  [[nodiscard]] bool IsCurrent(const std::string& key, const Case& current) const;
  [[nodiscard]] bool StillWaits(const Plan& plan) const;
  void DropOrphans();
  [[nodiscard]] bool HasLeft(const Victim& victim) const;
  [[nodiscard]] Verdict Check(const Case& current);
  [[nodiscard]] std::vector<Eviction> NextEvictions(const Plan& plan) const;

  Context& context_;
  Rooms& rooms_;
  const Lookup lookup_;
  std::map<std::string, Case> cases_;
  std::map<std::string, Meta> stored_on_;
  std::uint64_t serial_ = 0;
  Truces truces_;
  WorkQueue queue_;
  Scope scope_;
};

}  // namespace allot
