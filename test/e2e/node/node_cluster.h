#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "test/e2e/node/guest.h"
#include "test/harness/cluster/local_cluster.h"

namespace allot::test {

// A chart, and the image of the same commit.
struct AllotVersion {
  [[nodiscard]] static AllotVersion Current();
  [[nodiscard]] static AllotVersion Release();

  std::filesystem::path chart;
  std::string image;
  std::filesystem::path archive;
};

// The real control plane on loopback, without Allot, and two guests that have joined it: an ordinary node,
// and a GPU node that is tainted as GKE's are. The GPU node's NVIDIA programs are not yet started.
class NodeCluster {
 public:
  // Returns once both nodes are ready; they may still be loading images. On failure the error ends with the
  // logs.
  [[nodiscard]] static Result<std::unique_ptr<NodeCluster>> Up();
  NodeCluster(const NodeCluster&) = delete;
  ~NodeCluster();

  [[nodiscard]] const LocalCluster& control_plane() const { return *control_plane_; }
  [[nodiscard]] const Guest& system_node() const { return *system_node_; }
  [[nodiscard]] const Guest& gpu_node() const { return *gpu_node_; }

  // The nodes, pods and events, and the ends of all logs.
  [[nodiscard]] std::string Describe() const;

 private:
  NodeCluster() = default;

  Result<> StartControlPlane();
  Result<> BootGuests();
  Result<> StartTunnel();
  Result<> AwaitGuests();
  void Tunnel(Socket& api_server) const;

  std::filesystem::path dir_;
  std::optional<Guest> system_node_;
  std::optional<Guest> gpu_node_;
  std::unique_ptr<Listener> tunnel_;
  std::unique_ptr<LocalCluster> control_plane_;
};

}  // namespace allot::test
