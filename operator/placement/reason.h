#pragma once

#include <cstdint>
#include <string_view>

namespace allot {

// Why a pod does not go on a node.
enum class Reason : std::uint8_t {
  kFits,
  // The node.
  kUnknownNode,
  kPodSlots,
  kCpu,
  kMemory,
  kEphemeralStorage,
  kExtendedResource,
  kWholeGpus,
  kExposedGpu,
  kOtherBackend,
  kNoCap,
  kReservationBackoff,
  kKubeletBackoff,
  kGpusWithdrawn,
  kKept,
  kHostPort,
  kPodAffinity,
  kPodAntiAffinity,
  kTopologySpread,
  kNoDomain,
  kOtherDomain,
  kDevices,
  // Its GPUs.
  kGpuMemoryUnknown,
  kGpuModel,
  kNoProfile,
  kGpuUnusable,
  kNotShareable,
  kGpuMemory,
  kNoPlacement,
  kGpuCores,
  kGpuSlots,
  kSpread,
  kGroupElsewhere,
  kBeingFreed,
  // The pod, wherever it might go.
  kNoNode,
  kBadRequest,
  kRulesUnreadable,
  kQueueMissing,
  kQueueForbidden,
  kQueueClosed,
  kQueueLimit,
  kNamespaceQuota,
  kQuotaOfOthers,
  kGangSpecMissing,
  kGangTooLarge,
  kGangIncomplete,
  kGangDoesNotFit,
  kInLine,
  kReclaiming,
  kPlacedElsewhere,
};

// Whether it is a cap on what the pod's queue or namespace may hold.
[[nodiscard]] constexpr bool IsLimit(Reason reason) {
  return reason == Reason::kQueueLimit || reason == Reason::kNamespaceQuota ||
         reason == Reason::kQuotaOfOthers;
}

// Whether it can end only by a change to that node itself.
[[nodiscard]] constexpr bool IsAboutNode(Reason reason) {
  return reason < Reason::kGroupElsewhere && reason != Reason::kKept && reason != Reason::kPodAffinity &&
         reason != Reason::kPodAntiAffinity && reason != Reason::kTopologySpread &&
         reason != Reason::kNoDomain && reason != Reason::kOtherDomain;
}

// A constant text. kube-scheduler retries without pause for as long as a reason keeps changing, so numbers
// belong in events and `allot why`.
[[nodiscard]] constexpr std::string_view TextOf(Reason reason) {
  switch (reason) {
    case Reason::kFits: return "fits";
    case Reason::kUnknownNode: return "node is not known to Allot";
    case Reason::kPodSlots: return "Too many pods";
    case Reason::kCpu: return "Insufficient cpu";
    case Reason::kMemory: return "Insufficient memory";
    case Reason::kEphemeralStorage: return "Insufficient ephemeral-storage";
    case Reason::kExtendedResource: return "Insufficient extended resource";
    case Reason::kWholeGpus: return "Insufficient nvidia.com/gpu";
    case Reason::kExposedGpu:
      return "a cordoned or time-sliced GPU, or one whose reservation was lost, could be handed out";
    case Reason::kOtherBackend: return "no GPUs of the pod's sharing backend";
    case Reason::kNoCap: return "node cannot enforce a GPU memory share";
    case Reason::kReservationBackoff: return "a GPU reservation failed here a moment ago";
    case Reason::kKubeletBackoff: return "the kubelet rejected a pod a moment ago";
    case Reason::kGpusWithdrawn: return "the device plugin offers no healthy GPU";
    case Reason::kKept: return "kept free for a pod or gang that has waited long";
    case Reason::kHostPort: return "a host port is taken";
    case Reason::kPodAffinity: return "the required pod affinity is not met";
    case Reason::kPodAntiAffinity: return "a required pod anti-affinity is not met";
    case Reason::kTopologySpread: return "a topology spread constraint is not met";
    case Reason::kNoDomain: return "node is in no domain of the pod's required topology";
    case Reason::kOtherDomain: return "the pod's group is in another domain of its required topology";
    case Reason::kDevices: return "not enough free DRA devices";
    case Reason::kGpuMemoryUnknown: return "GPU memory is unknown (no nvidia.com/gpu.memory label)";
    case Reason::kGpuModel: return "no GPU of an allowed model or UUID";
    case Reason::kNoProfile: return "no MIG profile or partition holds the share";
    case Reason::kNotShareable: return "the DRA device has no consumable capacity, so it cannot be shared";
    case Reason::kNoPlacement: return "no free place on a GPU for the MIG instance or partition";
    case Reason::kGpuUnusable: return "GPU is unhealthy, cordoned, in MIG mode or closed to new pods";
    case Reason::kGpuMemory: return "not enough free GPU memory on one GPU";
    case Reason::kGpuCores: return "not enough free GPU cores on one GPU";
    case Reason::kGpuSlots: return "no free vGPU slot";
    case Reason::kSpread: return "the GPUs with room hold a member of the pod's group";
    case Reason::kGroupElsewhere: return "the GPU group is on another node";
    case Reason::kBeingFreed: return "the GPU with room is being freed by allot defrag";
    case Reason::kNoNode: return "no node takes the pod";
    case Reason::kBadRequest: return "the pod's GPU request is invalid or did not pass Allot's admission";
    case Reason::kRulesUnreadable:
      return "Allot cannot read its queues, quotas or budgets; see the pod's events";
    case Reason::kQueueMissing: return "the pod's queue, or a parent of it, does not exist";
    case Reason::kQueueForbidden: return "the pod's namespace may not use its queue";
    case Reason::kQueueClosed: return "the pod's queue is closed";
    case Reason::kQueueLimit: return "the pod's queue is at its limit";
    case Reason::kNamespaceQuota: return "the pod's namespace is at its ResourceQuota for GPUs";
    case Reason::kQuotaOfOthers:
      return "the pod can never be evicted, and the room beyond its queue's quota is other queues'";
    case Reason::kGangTooLarge: return "the pod's gang has a minimum above 5000";
    case Reason::kGangSpecMissing: return "waiting for the pod's PodGroup or workload object";
    case Reason::kGangIncomplete: return "waiting for the other members of the pod's gang";
    case Reason::kGangDoesNotFit: return "the pod's gang does not fit as a whole";
    case Reason::kInLine: return "waiting for the pods that are ahead in line";
    case Reason::kReclaiming: return "waiting for evicted or terminating pods to leave";
    case Reason::kPlacedElsewhere: return "the pod has its place on another node";
  }
  return {};
}

}  // namespace allot
