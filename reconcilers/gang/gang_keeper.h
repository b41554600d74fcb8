#pragma once

#include <map>
#include <set>

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/context.h"

namespace allot {

// Evicts what is left of a gang that has stayed below its minimum past the deadline. A gang one of whose
// members has succeeded is finishing, not broken. That is noted on the others, since the finished pod may be
// deleted.
class GangKeeper {
 public:
  explicit GangKeeper(Context& context);

 private:
  struct Partial {
    Instant since;
    int most_bound = 0;
  };

  Task<Reconciled> Reconcile(std::string key);
  Task<Result<>> MarkFinishing(std::vector<PodPtr> members);
  // Lowers what members record of their gang's minimum when that has fallen. For members that record none, as
  // after an upgrade, what runs is taken to be whole.
  Task<Result<>> NoteMinimum(std::string key);
  // The members to evict if the gang is partial, with no replacement on its way in.
  [[nodiscard]] std::vector<PodPtr> Stranded(const std::string& key) const;
  [[nodiscard]] std::vector<PodPtr> Running(const Gang& gang) const;

  Context& context_;
  std::map<std::string, Partial> partial_;
  std::set<std::string> finishing_;  // Not yet noted on the members.
  std::set<std::string> unnoted_;    // Those that may have such members.
  std::set<std::string> arriving_;   // The keys of bound pods that may yet be regrouped.
  WorkQueue queue_;
  Subscription subscription_;
};

}  // namespace allot
