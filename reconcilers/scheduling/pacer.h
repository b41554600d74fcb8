#pragma once

#include <map>
#include <set>
#include <tuple>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Lifts the gate that admission gives pods in a crowd; see Crowding. A pod that fits is let in at once. The
// others follow a few at a time, as fast as kube-scheduler answers, so that its own queue stays short. All
// are let in, since autoscalers and reclaim go by its refusals.
class Pacer {
 public:
  explicit Pacer(Context& context);

 private:
  using Rank = std::tuple<std::int64_t, WallTime, std::string>;  // Less priority, age, and the pod's key.

  void Observe(const PodPtr& before, const PodPtr& after);
  Task<Reconciled> Reconcile(std::string key);
  [[nodiscard]] bool Fits(const PodPtr& pod);
  [[nodiscard]] static Rank RankOf(const Pod& pod);
  void Leave(const Pod& pod);
  void CallNext();

  Context& context_;
  std::map<std::string, std::set<Rank>> lines_;  // By queue. They take turns.
  std::string last_queue_;
  std::set<std::string> called_;  // The keys of those that kube-scheduler has yet to answer.
  WorkQueue queue_;
  Scope scope_;
  Subscription subscription_;
};

}  // namespace allot
