#pragma once

#include <map>

#include "operator/backends/registry.h"
#include "operator/codec/pod_group.h"
#include "operator/model/queue.h"

namespace allot {

class KnownQueues;

// What admission makes of a new pod.
struct Admitted {
  ParsedRequest parsed;  // Its request has the backend and the pinned group set.
  Membership membership;
  std::string_view moves_to;  // One of our scheduler's names, unless it stays where it is.
  bool untouched = false;     // A vGPU pod that belongs to another scheduler.
  const Predecessor* replaced =
      nullptr;  // The scheduler whose conventions it follows, if Allot replaces that.
  bool under_kueue = false;
  bool paced = false;                          // It gets the gate that the Pacer lifts.
  std::string queue;                           // For its label, where its namespace gives a queue.
  std::map<keys::Key, std::string> inherited;  // Its namespace's annotations, where it has none of its own.
  std::vector<std::string> warnings;

  [[nodiscard]] bool shares() const { return !parsed.request.asks.empty(); }
  [[nodiscard]] bool UsesClaim() const { return shares() && parsed.request.backend->uses_claims; }
};

// What admission knows of a pod's namespace, and of the cluster.
struct Surroundings {
  PodDefaults defaults;
  bool has_local_queue = false;
  Injection injection = Injection::kUuid;
  bool whole_gpus_by_dra = false;  // Some DeviceClass stands for nvidia.com/gpu.
  bool crowded = false;            // Pods that do not fit are queueing up in our kube-scheduler.
  NamespaceQueue queue;
  const KnownQueues* queues = nullptr;  // Null if they are not known.
};

// As far as the namespace itself says.
[[nodiscard]] Surroundings SurroundingsOf(const Namespace& ns, const Settings& settings);

// The backend that the pod, its namespace or the settings name. Under `auto` all, for a pod that shares.
[[nodiscard]] Result<std::vector<Backend>> BackendsFor(const PodView& pod, const PodDefaults& defaults,
                                                       const Settings& settings);

// Parses the request, and refuses what that backend cannot honour.
[[nodiscard]] Result<Admitted> AdmitPod(const PodView& pod, std::string_view ns, Backend backend,
                                        const Surroundings& surroundings, const Settings& settings);

// Which devices a claim is for shows only in its allocation, so any claim counts.
[[nodiscard]] bool MayUseGpus(const PodView& pod);

// Whether a pod that reaches the webhook with that scheduler's name is moved, even if it asks for no GPU.
[[nodiscard]] bool TakesOver(std::string_view scheduler, const Settings& settings);

// Whether the setting allGpuPods applies to it.
[[nodiscard]] bool MustComeThroughAllot(const PodView& pod, std::string_view ns, const Settings& settings);

// The keys that only the operator, its binder or a device plugin may put on a pod.
[[nodiscard]] bool IsStampedAnnotation(std::string_view key);
[[nodiscard]] bool IsGroupLabel(std::string_view key);

}  // namespace allot
