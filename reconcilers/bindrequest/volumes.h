#pragma once

#include "operator/base/meta.h"
#include "operator/runtime/kube/api.h"
#include "reconcilers/bindrequest/step.h"

namespace allot {

// Does for the pod's WaitForFirstConsumer claims what kube-scheduler would before a bind: points each at a
// free PersistentVolume that the node can reach, or else asks its provisioner for one there. Done once all
// are bound. Safe to repeat, and never undone, since a volume may hold data from the moment it is bound.
Task<Step> BindVolumes(Api& api, Meta pod, std::string node);

}  // namespace allot
