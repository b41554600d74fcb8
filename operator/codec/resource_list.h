#pragma once

#include "operator/model/pod_view.h"
#include "operator/model/resources.h"

namespace allot {

// The vGPU plugins' resources are left out: those are accounted for device by device.
[[nodiscard]] Resources ReadResourceList(JsonView list);

// What the pod takes of a node, reckoned as kube-scheduler and the kubelet do: with sidecars, overhead,
// pod-level resources, and the larger side of a resize under way.
[[nodiscard]] Resources ReadPodRequests(const PodView& pod);

}  // namespace allot
