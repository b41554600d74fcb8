#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "test/harness/cluster/http.h"
#include "test/harness/cluster/ports.h"
#include "test/harness/cluster/process.h"

namespace allot::test {

struct ClusterOptions {
  // For the kubeconfig, pid files and logs. Empty means a temporary folder, which goes with the cluster.
  std::filesystem::path dir;
  // Whether the cluster runs on after this object, and this program, have ended.
  bool detached = false;

  int nodes = 2;  // Zero, and no node list, means no simulated nodes.
  int gpus = 4;
  int gpu_memory_mib = 24576;
  // One pool of nodes for each. The first that is not "dra", or else that, becomes the `backend` setting.
  std::vector<std::string> backends{"reservation"};
  std::string node_list;  // A CSV file of node shapes.
  bool instant_reservations = false;
  // Prepares for kubelets: their authorisation, pods' tokens, node health and Services' endpoints.
  bool real_nodes = false;

  bool install = true;  // False leaves a bare control plane.
  int replicas = 1;     // Zero installs the manifests, but runs neither Allot nor its kube-scheduler.
  std::vector<std::string> settings;  // KEY=VALUE, as for `allot run --set`.
  bool allot_scheduler = true;
  bool default_scheduler = false;  // An unmodified kube-scheduler, for pods that name no other.
  bool audit = false;
  bool dra_gates = true;  // Those that are on by default from Kubernetes 1.36.
  std::vector<std::string> api_server_flags;
  // The URL at which a replica is to reach the API server, such as a FaultProxy's. Asked once for each.
  std::function<std::string(const LoopbackServer& api_server, int replica)> operator_server;
};

// Real etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback, with Allot installed
// from its manifests and run under its own account, and simulated nodes. New namespaces take pods at once.
// The const calls are thread-safe.
class LocalCluster {
 public:
  // Returns once all is ready. On failure nothing is left running, and the error ends with the relevant log.
  [[nodiscard]] static Result<std::unique_ptr<LocalCluster>> Up(ClusterOptions options);
  // A cluster that another program started. It is left running.
  [[nodiscard]] static Result<std::unique_ptr<LocalCluster>> Attach(const std::filesystem::path& dir);
  LocalCluster(const LocalCluster&) = delete;
  ~LocalCluster();

  // Kills every process and drops the cluster's data. Logs stay. Safe to repeat.
  void Down() const;

  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  [[nodiscard]] std::string kubeconfig() const { return dir_ / "kubeconfig"; }
  // One JSON line for each finished request, at level Metadata.
  [[nodiscard]] std::filesystem::path audit_log() const { return dir_ / "audit.log"; }
  // As the administrator: `api().Call({.path = "/api/v1/pods"})`.
  [[nodiscard]] const LoopbackServer& api() const { return api_; }
  [[nodiscard]] LoopbackServer etcd() const { return {.port = ports_.etcd()}; }
  [[nodiscard]] const Ports& ports() const { return ports_; }

  [[nodiscard]] Output Kubectl(const Command& args, std::string_view input = {}) const;
  [[nodiscard]] Output Helm(const Command& args) const;
  [[nodiscard]] Result<std::string> Token(const std::string& ns, const std::string& service_account) const;

  // A replica's process: its pid(), Signal(), Stop() and log(). Replica i runs as the pod allot-<i>.
  [[nodiscard]] Daemon Operator(int replica = 0) const;
  // Stops the replica if it is running, cleanly if it will; starts it; and waits until it is ready.
  [[nodiscard]] Result<> RestartOperator(int replica = 0) const;
  [[nodiscard]] Result<> AwaitOperator(int replica = 0) const;
  // Kills it, starts it on the same port and data, and waits until it is ready.
  [[nodiscard]] Result<> RestartApiServer() const;
  // Drops all history, so that etcd can serve no watch or list from an earlier version.
  [[nodiscard]] Result<> CompactEtcd() const;

 private:
  friend class ClusterLauncher;

  LocalCluster(std::filesystem::path dir, Ports ports, std::string admin_token);
  // Fails as soon as the process has ended.
  [[nodiscard]] Result<> Await(const Daemon& daemon, std::string_view goal,
                               const std::function<bool()>& reached) const;
  [[nodiscard]] Result<> AwaitApiServer() const;

  std::filesystem::path dir_;
  Ports ports_;
  LoopbackServer api_;
  bool owns_processes_ = false;
  bool owns_dir_ = false;
};

}  // namespace allot::test
