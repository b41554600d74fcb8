#pragma once

#include "operator/base/json_value.h"
#include "operator/inspect/saved_objects.h"

// What the API server itself does to a new pod, as far as that bears on where it runs. Each fails where the
// server would refuse the pod.
namespace allot::inspect {

// That a pod, or a pod's template, has the types that the server wants.
[[nodiscard]] Result<> CheckPodShape(JsonView pod);

// Before the webhooks: requests from limits and LimitRanges, and the priority of its class.
[[nodiscard]] Result<> FillInDefaults(Json& pod, const SavedObjects& cluster);

// After them, as they may name the class: its overhead, node selector and tolerations.
void ApplyRuntimeClass(Json& pod, const SavedObjects& cluster);

// Makes that node the only one that the pod may have.
void PinToNode(Json& pod, const std::string& node);

}  // namespace allot::inspect
