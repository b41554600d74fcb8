#pragma once

#include "operator/base/json.h"
#include "operator/model/queue.h"

namespace allot {

[[nodiscard]] Queue ReadQueue(JsonView object);
// What is wrong with a Queue that a user has written.
[[nodiscard]] Result<> ValidateQueue(JsonView object);
[[nodiscard]] std::string QueueStatusJson(const Queue& queue, const QueueStatus& status);

}  // namespace allot
