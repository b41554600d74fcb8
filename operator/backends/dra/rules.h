#pragma once

#include "operator/backends/rules.h"

namespace allot {

// A DRA driver. The pod names a ResourceClaim, which Allot makes and allocates when it binds the pod.
[[nodiscard]] const BackendRules& DraBackendRules();

}  // namespace allot
