#pragma once

#include <span>
#include <vector>

#include "operator/base/json_value.h"
#include "operator/model/request.h"

// Grants as they are stored: on BindRequests, in attempts and plans, and on pods that share through DRA.
namespace allot {

[[nodiscard]] Json GrantsJson(std::span<const Grant> grants);
[[nodiscard]] std::vector<Grant> ReadGrants(JsonView list);

}  // namespace allot
