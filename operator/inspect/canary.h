#pragma once

#include "operator/inspect/checkup.h"
#include "operator/model/settings.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// Runs a real sharing pod in `ns`, compares the GPU that it saw with the one that it was booked, and deletes
// it.
Task<Checkup> CheckCanary(Api& api, const Settings& settings, std::string ns, Duration timeout);

}  // namespace allot::inspect
