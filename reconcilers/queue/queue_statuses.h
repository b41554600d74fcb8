#pragma once

#include "reconcilers/context.h"

namespace allot {

// Keeps the status of each Queue in step with the ledger.
class QueueStatuses {
 public:
  explicit QueueStatuses(Context& context) : context_(context), scope_(context.loop) { scope_.Spawn(Run()); }

 private:
  Task<> Run();
  Task<> Write();

  Context& context_;
  Scope scope_;
};

}  // namespace allot
