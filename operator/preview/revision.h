#pragma once

#include "operator/base/json.h"
#include "operator/model/settings.h"

namespace allot::inspect {

// Whether a controller might have made the existing pod from the template that `fresh` is of. Both have been
// admitted. Other webhooks add to a pod, so what `fresh` lacks counts only if it bears on where the pod runs.
[[nodiscard]] bool IsOfSameTemplate(JsonView fresh, JsonView existing, const Settings& settings);

}  // namespace allot::inspect
