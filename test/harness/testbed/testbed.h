#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "test/harness/node/simulated_nodes.h"
#include "test/harness/oracle/oracle.h"
#include "test/harness/support/custom_kinds.h"

namespace allot::test {

inline constexpr Resource kRequestKind{"scheduling.run.ai/v1alpha2", "bindrequests"};
inline constexpr Resource kQueueKind{"allot.gpu/v1alpha1", "queues"};
inline constexpr Resource kClaimKind{"resource.k8s.io/v1", "resourceclaims"};
inline constexpr Resource kSliceKind{"resource.k8s.io/v1", "resourceslices"};
inline constexpr Resource kClassKind{"resource.k8s.io/v1", "deviceclasses"};
inline constexpr Resource kBudgetKind{"policy/v1", "poddisruptionbudgets"};
inline constexpr Resource kQuotaKind{"v1", "resourcequotas"};
inline constexpr Resource kConfigMapKind{"v1", "configmaps"};

// A cluster with Allot in it and the oracle watching: the simulation, or a real control plane. A scenario
// that is written against this class runs on both. Pods are named by their key, or by their name in
// "default".
class Testbed {
 public:
  virtual ~Testbed() = default;

  // As an administrator, with no faults.
  virtual ApiResponse Call(ApiRequest request) = 0;
  [[nodiscard]] virtual ObjectPtr Find(const std::string& kind, const std::string& key) const = 0;
  [[nodiscard]] virtual std::vector<ObjectPtr> All(const std::string& kind) const = 0;
  // Lets the cluster run until the condition holds. False if it never does.
  virtual bool Await(const std::function<bool()>& condition) = 0;
  // Why kube-scheduler was last told that the pod cannot be placed.
  [[nodiscard]] virtual std::string WhyPending(const std::string& pod) const = 0;

  // Serves those kinds, with no schema unless they have one already, and has the operator notice at once.
  virtual void Install(std::span<const CustomKind> kinds) = 0;

  // Faults between the operator and the API server.
  virtual void DelayWatch(const std::string& plural, Duration delay) = 0;
  virtual void DropWatches() = 0;
  virtual void LoseReplies(std::string method, std::string path_part, int count) = 0;
  virtual void Forbid(std::string method, std::string path_part, int count) = 0;
  // Kills it and starts it again.
  virtual void CrashOperator() = 0;

  // Ends all faults, waits for them to blow over, and returns every way in which a promise was or is broken.
  [[nodiscard]] virtual std::vector<std::string> Settle() = 0;

  ApiResponse Create(const MakePod& pod) { return Call({"POST", kPods.Path(pod.ns()), pod.Json()}); }
  ApiResponse Create(const Resource& kind, const std::string& json);
  // In "default". `fields` is the YAML of all but its type and name.
  ApiResponse Create(const CustomKind& kind, std::string_view name, std::string_view fields);
  ApiResponse Patch(const CustomKind& kind, std::string_view name, std::string_view yaml,
                    std::string_view subresource = {});
  ApiResponse Patch(std::string path, std::string merge_patch);
  void Annotate(const std::string& pod, std::string_view key, std::string_view value);
  void SetFault(const std::string& node, std::string_view fault) {
    Patch(kNodes.Path("", node), AnnotationPatch(kNodeFault, fault));
  }
  void Reboot(const std::string& node);
  void SetAllocatable(const std::string& node, std::string_view resource, std::string_view amount);
  void Delete(const std::string& pod, bool force = false);
  // As a drain does. The oracle is not told, since a reservation's eviction must do no harm.
  ApiResponse Evict(const std::string& pod, std::string_view delete_options = "{}");
  // Creates a pod that no scheduler here serves, and a BindRequest for it, as KAI's scheduler would.
  void BindByHand(MakePod pod, std::string_view node, const std::vector<std::string>& groups,
                  std::string_view spec_patch = "{}");

  [[nodiscard]] ObjectPtr Pod(const std::string& pod) const { return Find("pods", PodKey(pod)); }
  [[nodiscard]] ObjectPtr Request(const std::string& name) const {
    return Find("bindrequests", PodKey(name));
  }
  // Of the object, as compact JSON with its keys in order.
  [[nodiscard]] std::string StatusOf(const CustomKind& kind, std::string_view name,
                                     std::string_view field) const;
  [[nodiscard]] bool Running(const std::string& pod) const;
  [[nodiscard]] std::vector<ObjectPtr> Reservations() const;
  // The messages of the events about that object, one a line.
  [[nodiscard]] std::string Events(std::string_view name) const;
  // What the pod's node recorded for one of its containers.
  [[nodiscard]] std::string Env(const std::string& pod, std::string_view variable,
                                std::string_view container = "main") const;
  [[nodiscard]] std::vector<std::string> GpusOf(const std::string& pod,
                                                std::string_view container = "main") const;

  bool Runs(const std::string& pod);
  bool AllRun(const std::vector<std::string>& pods);
  bool Goes(const std::string& pod);
  bool WaitsFor(const std::string& pod, std::string_view reason);
  bool GetsEvent(std::string_view name, std::string_view text);
  // The request's phase once it has one, and after a colon its reason.
  std::string Outcome(const std::string& request);

  Oracle oracle;

 protected:
  [[nodiscard]] static std::string PodKey(const std::string& pod) {
    return pod.find('/') == std::string::npos ? "default/" + pod : pod;
  }
  [[nodiscard]] static std::string PodPath(const std::string& pod);
  // Takes the faults off the simulated nodes and their pods.
  void HealNodes();
};

}  // namespace allot::test
