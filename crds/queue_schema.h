#pragma once

#include <map>

#include "operator/base/json.h"
#include "operator/model/queue.h"

namespace allot {

// What the API server refuses in a Queue by crds/queue.yaml, for one in a file. See also ValidateQueue.
[[nodiscard]] Result<> CheckQueueSchema(JsonView object);

// That storing it among the others would close no cycle.
[[nodiscard]] Result<> CheckParents(const Queue& queue,
                                    const std::map<std::string, QueuePtr, std::less<>>& others);

}  // namespace allot
