#pragma once

#include <string>

#include "operator/base/json.h"
#include "operator/model/settings.h"
#include "operator/model/volcano_group.h"

namespace allot {

[[nodiscard]] VolcanoGroup ReadVolcanoGroup(JsonView object, const Settings& settings);
[[nodiscard]] GroupStatus ReadGroupStatus(JsonView object);
// A merge patch for the group as it was read. The CRD has no status subresource.
[[nodiscard]] std::string GroupStatusJson(const VolcanoGroup& group, const GroupStatus& status, WallTime now);

// Those of a resource list that are the vGPU plugin's, with the memory still in its units.
[[nodiscard]] Amounts ReadVgpuAmounts(JsonView list);
[[nodiscard]] Amounts InMib(Amounts vgpu, const Settings& settings);

}  // namespace allot
