#pragma once

#include <map>
#include <set>

#include "operator/codec/terms.h"
#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Takes on the pods of a scheduler that Allot replaces. It works out a pod's terms from its PodGroup and its
// owners, writes them on it, and lifts the gate that admission gave it. Pods that the other scheduler had
// bound get terms too, and from then on count against their queues.
class Adopter {
 public:
  explicit Adopter(Context& context);

 private:
  using Object = std::shared_ptr<const JsonDocument>;

  Task<Reconciled> Reconcile(std::string key);
  // Null if the pod names no PodGroup, or that one does not exist.
  Task<Result<Object>> ReadGroup(JsonView pod, const Predecessor& scheduler);
  // The topmost first, as far up as they exist and may be read.
  Task<Result<std::vector<Object>>> ReadOwners(JsonView pod);
  Task<Result<Terms>> Reckon(Lineage lineage, Origin origin);
  [[nodiscard]] int StartedWith(const Pod& pod, const Terms& terms) const;

  Context& context_;
  std::map<std::string, std::set<std::string>>
      waiting_;                                        // The keys of pods, by their PodGroup's GangSpec key.
  std::map<std::string, Object, std::less<>> owners_;  // By namespace and UID, for a moment.
  WorkQueue queue_;
  std::vector<Subscription> subscriptions_;
  Scope scope_;
};

}  // namespace allot
