#pragma once

#include "webhooks/admission/pod_rules.h"
#include "webhooks/admission/review.h"

namespace allot {

class Outlook;

// A new pod may have several forms: one for each backend under `auto`, and one for each kind of static MIG
// instance. A pod's spec cannot change afterwards, so one is chosen here, by where there is room. Gives
// nothing if that takes an outlook and there is none.
[[nodiscard]] std::optional<Result<Approval>> ChooseForm(JsonView request, const Surroundings& surroundings,
                                                         const Settings& settings, Outlook* outlook);

}  // namespace allot
