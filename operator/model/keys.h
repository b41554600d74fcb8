#pragma once

#include <string_view>

// The labels, annotations and resource names that Allot reads or writes.
namespace allot::keys {

using Key = std::string_view;

// Written by users.
inline constexpr Key kFraction = "gpu-fraction";
inline constexpr Key kMemory = "gpu-memory";
inline constexpr Key kDeviceCount = "gpu-fraction-num-devices";
inline constexpr Key kContainerName = "gpu-fraction-container-name";
inline constexpr Key kBackend = "allot.gpu/backend";  // Pod annotation; namespace label or annotation.
inline constexpr Key kPolicy = "allot.gpu/policy";
inline constexpr Key kShareWith = "allot.gpu/share-with";
inline constexpr Key kSpread = "allot.gpu/spread";
inline constexpr Key kVolcanoSpread = "volcano.sh/vgpu-podgroup-policy";
inline constexpr Key kMinMember = "allot.gpu/min-member";
inline constexpr Key kPreemptible = "allot.gpu/preemptible";
inline constexpr Key kEnforce = "allot.gpu/enforce";           // Of a pod or a namespace,
inline constexpr Key kIsolation = "allot.gpu/isolation";       // as are
inline constexpr Key kIdleTimeout = "allot.gpu/idle-timeout";  // these.
inline constexpr Key kTopologyRequired = "allot.gpu/topology-required";
inline constexpr Key kTopologyPreferred = "allot.gpu/topology-preferred";
inline constexpr Key kPodGroup = "allot.gpu/pod-group";  // Label.
inline constexpr Key kQueue = "allot.gpu/queue";         // Label.
inline constexpr Key kCordon = "allot.gpu/cordon";       // Node annotation: GPU UUIDs.

// KAI's newer way to ask: "nvidia.com/container.<name>.gpu-memory.request", and so on.
inline constexpr Key kPerContainerPrefix = "nvidia.com/container.";

// Stamped by admission.
inline constexpr Key kPodGroupKey = "allot.gpu/pod-group-key";
inline constexpr Key kWiredFor = "allot.gpu/wired-for";
inline constexpr Key kCountsWhole = "allot.gpu/counts-whole";  // It was written as a number of vGPUs.
inline constexpr Key kAsWritten = "allot.gpu/as-written";      // What admission overwrote.
inline constexpr Key kInstance =
    "allot.gpu/instance";  // The resource that stands for its share: a MIG instance.

// Written by the reconcilers on users' pods.
inline constexpr Key kTerms = "allot.gpu/terms";               // By admission too, under Kueue.
inline constexpr Key kStartedWith = "allot.gpu/started-with";  // Its gang's minimum, when it was bound.
inline constexpr Key kSpare = "allot.gpu/spare";               // It was bound beyond that minimum.
inline constexpr Key kGroup = "runai-gpu-group";               // Label; also on reservations.
inline constexpr Key kGroupPrefix = "runai-gpu-group/";        // Label; also on BindRequests.
inline constexpr Key kAttempt = "allot.gpu/attempt";
inline constexpr Key kWake = "allot.gpu/wake";
inline constexpr Key kPaceGate = "allot.gpu/pace";  // A scheduling gate.
inline constexpr Key kPlan = "allot.gpu/plan";
inline constexpr Key kGangFinishing = "allot.gpu/gang-finishing";
inline constexpr Key kBoundPreemptible = "allot.gpu/bound-preemptible";
inline constexpr Key kMoved = "allot.gpu/moved";
inline constexpr Key kLentBy = "allot.gpu/lent-by";
inline constexpr Key kDevices = "allot.gpu/devices";
inline constexpr Key kVisibleDevices =
    "allot.gpu/visible-devices";  // As the runtime wants them: UUIDs or CDI.
inline constexpr Key kPortion = "allot.gpu/portion";
inline constexpr Key kMemoryLimit = "allot.gpu/memory-limit";
// For a pod's second sharing container these end in ".1", and so on.
inline constexpr Key kShareMib = "allot.gpu/share-mib";
inline constexpr Key kFrameworkFraction = "allot.gpu/framework-fraction";
inline constexpr Key kReceivedType = "received-resource-type";
inline constexpr Key kPredictedNuma = "kai.scheduler/numa-placement-predicted";
inline constexpr Key kKaiConfigMap = "runai/shared-gpu-configmap";
inline constexpr Key kNriDomain = "nvidia.cdi.k8s.io";  // Of the annotations that NVIDIA's NRI plugin reads.
inline constexpr Key kNriContainerPrefix = "nvidia.cdi.k8s.io/container.";

// On BindRequests: the devices chosen, which the spec has no field for. On DRA and on HAMi's MIG, the pod has
// it too.
inline constexpr Key kGrants = "allot.gpu/grants";

// On ResourceClaims: a failed bind of ours has left this allocation behind.
inline constexpr Key kAbandoned = "allot.gpu/abandoned";
inline constexpr Key kLastCharge = "allot.gpu/last-charge";  // The GPUs in that allocation.
// Also on them, beside kAttempt: the UIDs of the pods that the binder has reserved the claim for.
inline constexpr Key kReservedFor = "allot.gpu/reserved-for";
inline constexpr Key kShareClaim = "allot.gpu/share";  // Label: Allot made it, for the pod that owns it.

// On reservation pods.
inline constexpr Key kReservationApp = "kai-resource-reservation";  // The value of label `app`.
inline constexpr Key kReservedUuid = "run.ai/reserve_for_gpu_index";
inline constexpr Key kClosed = "allot.gpu/closed";
inline constexpr Key kDraining = "allot.gpu/draining";
inline constexpr Key kVacate = "allot.gpu/vacate";  // When someone last tried to evict it.
// Also on nodes that have no labels to say so.
inline constexpr Key kGpuMemory = "allot.gpu/gpu-memory";
inline constexpr Key kGpuModel = "allot.gpu/gpu-model";

// On nodes, by their agents.
inline constexpr Key kEnforcesMemory = "allot.gpu/enforces-memory";  // Label; by an administrator too.
inline constexpr Key kInventory = "allot.gpu/inventory";
inline constexpr Key kFaults = "allot.gpu/faults";
inline constexpr Key kMisuses = "allot.gpu/misuses";
inline constexpr Key kAnswer = "allot.gpu/answer";
inline constexpr Key kQuestion = "allot.gpu/question";  // By the leader.
inline constexpr Key kMoves = "allot.gpu/moves";        // By `allot defrag --apply`, and the leader's answer.

inline constexpr Key kWholeGpu = "nvidia.com/gpu";
inline constexpr Key kMigPrefix = "nvidia.com/mig-";          // Of the resource for each profile.
inline constexpr Key kGpuProduct = "nvidia.com/gpu.product";  // Node label.

// The names that differ between the two vGPU device plugins.
struct VgpuDialect {
  Key count, memory, percentage, cores;                   // Container resources.
  Key node, time, assigned, work_list, phase, bind_time;  // Pod annotations.
  Key registration;                                       // Node annotation.
};

inline constexpr VgpuDialect kHami{"nvidia.com/gpu",
                                   "nvidia.com/gpumem",
                                   "nvidia.com/gpumem-percentage",
                                   "nvidia.com/gpucores",
                                   "hami.io/vgpu-node",
                                   "hami.io/vgpu-time",
                                   "hami.io/vgpu-devices-allocated",
                                   "hami.io/vgpu-devices-to-allocate",
                                   "hami.io/bind-phase",
                                   "hami.io/bind-time",
                                   "hami.io/node-nvidia-register"};

inline constexpr VgpuDialect kVolcano{
    "volcano.sh/vgpu-number",  "volcano.sh/vgpu-memory",         "volcano.sh/vgpu-memory-percentage",
    "volcano.sh/vgpu-cores",   "volcano.sh/vgpu-node",           "volcano.sh/vgpu-time",
    "volcano.sh/vgpu-ids-new", "volcano.sh/devices-to-allocate", "volcano.sh/bind-phase",
    "volcano.sh/bind-time",    "volcano.sh/node-vgpu-register"};

inline constexpr Key kHamiLock = "hami.io/mutex.lock";
inline constexpr Key kHamiInstances = "hami.io/vgpu-mig-allocations";

[[nodiscard]] constexpr bool IsPerContainerMemory(Key key) {
  return key.starts_with(kPerContainerPrefix) &&
         (key.ends_with(".gpu-memory.request") || key.ends_with(".gpu-memory.limit"));
}

// Allot books these on GPUs. Most nodes do not list them, and a kubelet checks only those that it lists.
[[nodiscard]] constexpr bool IsVgpuResource(Key name) {
  return name.starts_with("volcano.sh/vgpu-") || name == kHami.count || name == kHami.memory ||
         name == kHami.percentage || name == kHami.cores || name == "nvidia.com/priority";
}

}  // namespace allot::keys
