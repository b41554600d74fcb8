#pragma once

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/eviction/executor.h"
#include "reconcilers/eviction/rooms.h"

namespace allot {

// Makes the moves that `allot defrag --apply` orders in a node's annotation, once it has judged them itself.
class Defragmenter {
 public:
  Defragmenter(Context& context, Rooms& rooms);

 private:
  Task<Reconciled> Reconcile(std::string name);
  Task<Result<>> CarryOut(NodePtr node);
  Task<Result<>> CatchUp(Meta node, std::vector<Victim> moves, Meta next);

  Context& context_;
  Rooms& rooms_;
  WorkQueue queue_;
  Subscription subscription_;
  Scope scope_;
};

}  // namespace allot
