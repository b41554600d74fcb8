#pragma once

#include "operator/codec/writes.h"
#include "reconcilers/bindrequest/step.h"
#include "reconcilers/context.h"

namespace allot {

// KAI's admission has a container read its GPUs from two ConfigMaps, which KAI's binder then creates. This
// does the same, from the annotations of the Binding. Their names come from the pod, so anyone can choose
// them: one that the pod does not own is never touched. `flagged` is the pod as this attempt left it.
Task<Step> FillConfigMaps(Context& context, Meta flagged, std::string name, Annotations binding);

}  // namespace allot
