#pragma once

#include "operator/base/json.h"
#include "operator/model/dra.h"
#include "operator/model/settings.h"

namespace allot {

// DRA has no BackendRules, since no share becomes a claim: pods bring their own, and Allot books what those
// hold.
[[nodiscard]] ResourceSlice ReadResourceSlice(JsonView object);
[[nodiscard]] ResourceClaim ReadResourceClaim(JsonView object, const Settings& settings);
[[nodiscard]] std::vector<ResourceClaim::Allocation> ReadAllocation(
    JsonView allocation, const std::map<std::string, std::size_t>& kinds = {});

}  // namespace allot
