#pragma once

#include "operator/inspect/doctor.h"

// Those of Examine's checks that look for slips in queues. Each gives a line for each slip, or one to say
// that there is none.
namespace allot::inspect {

[[nodiscard]] std::vector<Checkup> CheckQueueAmounts(const Snapshot& snapshot);
[[nodiscard]] std::vector<Checkup> CheckQueuesInUse(const Snapshot& snapshot);
[[nodiscard]] Task<std::vector<Checkup>> CheckNamespaceDefaults(Api& api, const Snapshot& snapshot);

}  // namespace allot::inspect
