#pragma once

#include "operator/codec/writes.h"
#include "operator/runtime/kube/api.h"
#include "reconcilers/bindrequest/step.h"

namespace allot {

// KAI's admission has a container read its GPUs from two ConfigMaps, which KAI's binder then creates. This
// does the same, from the annotations of the Binding. Their names come from the pod, so anyone can choose
// them: one that the pod does not own is never touched.
Task<Step> FillConfigMaps(Api& api, PodPtr pod, Annotations binding);

}  // namespace allot
