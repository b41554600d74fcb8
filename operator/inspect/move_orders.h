#pragma once

#include "operator/explain/move_list.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// Has the operator make the moves, and notes in each row how that ended. Then only the GPUs that all their
// pods have left count as freed.
Task<> OrderMoves(Api& api, MoveList& list);

}  // namespace allot::inspect
