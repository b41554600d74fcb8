#pragma once

#include <list>

#include "test/harness/cluster/local_cluster.h"
#include "test/harness/support/builders.h"

namespace allot::test {

// A control plane with the chart's agent installed, and the real `allot agent` for its node "gpu-node". That
// runs on this machine, with its pod's token, over the stand-in driver's eight GPUs or the machine's own. The
// node has no kubelet, and the operator is down. Throws if any of it does not start.
class LocalAgent {
 public:
  static constexpr const char* kNodePath = "/api/v1/nodes/gpu-node";

  enum class Driver { kStandIn, kReal };

  explicit LocalAgent(Driver driver = Driver::kStandIn);
  ~LocalAgent();

  // With these settings, as KEY=VALUE. Returns once it has measured.
  void Start(const std::vector<std::string>& settings = {});
  // Makes a pod run on the node, in the namespace "allot-system", which admission passes over. Gives its UID.
  std::string AddPod(MakePod pod) const;
  // The same for one whose share is of that GPU.
  std::string AddSharer(MakePod pod, const std::string& gpu) const;
  // Runs the stand-in nvidia-smi with these arguments, until it is stopped.
  const Daemon& OnGpu(const Command& args);

  // That annotation of the node, or empty.
  [[nodiscard]] std::string OnTheNode(std::string_view key) const;
  [[nodiscard]] const LocalCluster& cluster() const { return *cluster_; }
  [[nodiscard]] Daemon process() const { return {dir_, "agent"}; }
  [[nodiscard]] const LoopbackServer& server() const { return server_; }
  // The API server, as the agent.
  [[nodiscard]] const LoopbackServer& as_agent() const { return as_agent_; }
  [[nodiscard]] const std::vector<std::string>& gpus() const { return gpus_; }

 private:
  [[nodiscard]] Command OverDriver(Command command) const;
  void Install();
  void Relay(Socket& api_server) const;

  const Driver driver_;
  const std::filesystem::path dir_;
  std::unique_ptr<Listener> tunnel_;
  std::unique_ptr<LocalCluster> cluster_;
  LoopbackServer server_;
  LoopbackServer as_agent_;
  std::vector<std::string> gpus_;
  std::list<Daemon> programs_;
};

}  // namespace allot::test
