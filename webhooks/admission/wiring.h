#pragma once

#include "operator/base/json_patch.h"
#include "webhooks/admission/pod_rules.h"

namespace allot {

// The patch that makes an admitted pod ready for its backend. It first takes off whatever an earlier
// admission or binder put on, so a copy of a running pod comes out like a fresh one, and a second pass
// changes nothing but the name of its ResourceClaim, which is `claim` if it has one.
[[nodiscard]] Result<JsonPatch> WirePod(const PodView& pod, std::string_view ns, const Admitted& admitted,
                                        const Settings& settings, Injection injection,
                                        std::string_view claim);

// Whether a container's variable is one that WirePod gives.
[[nodiscard]] bool IsWired(JsonView variable);

// Gives the pod the toleration that Kubernetes' ExtendedResourceToleration gives a pod of whole GPUs, unless
// it has its own for that taint.
void TolerateGpuTaint(JsonView spec, JsonPatch& patch);

}  // namespace allot
