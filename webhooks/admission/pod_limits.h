#pragma once

#include "webhooks/admission/pod_rules.h"

namespace allot {

// Settles whether the pod's share is enforced, and its idle timeout. A pod may be stricter with itself than
// its namespace or the settings are, and is refused if it would be less so.
[[nodiscard]] Result<> ApplyLimits(const PodView& pod, const PodDefaults& defaults, const Settings& settings,
                                   Admitted& admitted);

}  // namespace allot
