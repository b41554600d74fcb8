#pragma once

#include "operator/backends/dra/devices.h"
#include "operator/model/dra.h"
#include "operator/model/settings.h"

namespace allot {

[[nodiscard]] ResourceClaim ReadResourceClaim(JsonView object, const Settings& settings);
[[nodiscard]] std::vector<ResourceClaim::Allocation> ReadAllocation(
    JsonView allocation, const std::map<std::string, std::size_t>& kinds = {});

}  // namespace allot
