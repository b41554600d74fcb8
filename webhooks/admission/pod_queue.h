#pragma once

#include "webhooks/admission/pod_rules.h"

namespace allot {

// On each pod of a namespace that gives a queue: the defaults that admission applied. The policy allot-teams
// refuses a GPU pod on which this is not what the namespace has, as when Allot has yet to hear of a change.
inline constexpr keys::Key kDefaultsStamp = "allot.gpu/defaults";

// Settles the queue of a pod that Allot is to schedule, and warns if it would wait in that. Where the
// namespace gives a queue, the pod may name only that or one below it, and no other backend.
[[nodiscard]] Result<> ApplyQueue(const PodView& pod, std::string_view ns, const Surroundings& surroundings,
                                  Admitted& admitted);

}  // namespace allot
