#pragma once

#include "reconcilers/context.h"

namespace allot {

// Keeps the status of each Queue in step with the ledger, until it is cancelled.
Task<> KeepQueueStatuses(Context& context);

}  // namespace allot
