#pragma once

#include <map>
#include <set>

#include "operator/runtime/async/work_queue.h"
#include "operator/runtime/kube/cache.h"
#include "test/harness/node/vgpu_plugins.h"
#include "test/harness/support/builders.h"

namespace allot::test {

// Tests steer the nodes with these annotations.
inline constexpr std::string_view kExitCode =
    "simulated-node/exit-code";  // On a pod: it ends with that code.
inline constexpr std::string_view kLinger =
    "simulated-node/linger";  // On a pod: "true" keeps it terminating.
// On a node: "reject" fails its reservations, "mute" keeps them from reporting, "stall" admits nothing.
inline constexpr std::string_view kNodeFault = "simulated-node/fault";
// On a node: a new value reboots it.
inline constexpr std::string_view kBoot = "simulated-node/boot";
// On a node: "cdi" or "nri" makes its runtime take a GPU only in that way.
inline constexpr std::string_view kInjection = "simulated-node/injection";

// Stands in for the kubelets and device plugins of some nodes, against a real API server or the in-memory
// one. Like a kubelet, it admits one pod at a time and fails a pod that does not fit what it has admitted.
class SimulatedNodes {
 public:
  struct Hooks {
    // Starts a reservation's program, which runs until the result is destroyed. If unset, the node reports
    // the UUID itself.
    std::function<std::shared_ptr<void>(const Meta& pod, const std::string& uuid)> run_reservation;
    std::function<Duration()> delay;  // Before each admission and each change of state.
  };

  SimulatedNodes(Api& api, const std::vector<NodeSpec>& nodes, Hooks hooks = {});

  Task<Result<>> Register();
  // Makes a change to a node take effect at once, without waiting for the watch.
  void Notice(const ApiResponse& node) { nodes_.Offer(node); }

 private:
  using Amounts = std::map<std::string, std::int64_t>;
  struct Admitted {
    Amounts requests;
    std::vector<std::string> gpus;                  // Whole ones.
    std::map<std::string, Environment> plugin_env;  // By container.
    std::string rejection;
    std::string reason = "UnexpectedAdmissionError";
    bool interrupted = false;  // By a reboot, which has yet to show in its status.
    std::shared_ptr<void> program;
  };
  struct Host {
    NodeSpec spec;
    std::set<std::string> arrivals;            // Pod keys.
    std::map<std::string, Admitted> admitted;  // By UID.
    bool booting = false;                      // Its device plugin has yet to register again.
  };

  void OnPod(const ObjectPtr& before, const ObjectPtr& after);
  Task<> Reboot(Host& host);
  Task<> OfferGpus(std::string node, std::string count);
  Task<Reconciled> AdmitArrivals(std::string node);
  Task<Admitted> Admit(Host& host, Object pod);
  // The resource of which too little is left, or empty.
  [[nodiscard]] std::string FindShortage(const Host& host, const Amounts& requests) const;
  std::vector<std::string> PickGpus(const Host& host, const std::vector<std::string>& taken,
                                    std::size_t count);
  Task<Reconciled> Sync(std::string key);
  Task<Reconciled> Start(Host& host, ObjectPtr pod);
  Task<Reconciled> Report(Meta pod, std::string patch);
  [[nodiscard]] std::string FaultOf(const std::string& node) const;

  Api& api_;
  const Hooks hooks_;
  std::map<std::string, Host, std::less<>> hosts_;
  Cache<Object> pods_;
  Cache<Object> nodes_;
  WorkQueue admissions_;
  WorkQueue syncs_;
  Subscription subscription_;
  Subscription boots_;
  Scope scope_;
};

}  // namespace allot::test
