#pragma once

#include <span>
#include <string>

#include "operator/base/json.h"
#include "operator/model/layout.h"

// MIG as HAMi has it from 2.10: a GPU registers where each profile could go, the scheduler picks a place, and
// the plugin makes the instance there.
namespace allot {

// From a registered GPU's migProfiles. Null if there are none.
[[nodiscard]] LayoutPtr ParseMigProfiles(JsonView profiles, std::int64_t card_mib);

// The annotation that names the places. The first gives them to the grants of the pod's device list.
void ParseMigAllocations(std::string_view text, std::span<Grant> grants);
[[nodiscard]] std::string FormatMigAllocations(std::span<const Grant> grants);

}  // namespace allot
