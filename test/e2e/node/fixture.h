#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "test/e2e/node/node_cluster.h"
#include "test/harness/support/builders.h"
#include "test/harness/support/object.h"

namespace allot::test {

using Uuids = std::vector<std::string>;

// Tests on real nodes. They share one cluster, and each first brings it to the state it needs, so they can
// run alone or in any order. A step that fails throws, which ends the test and prints the state of the
// cluster.
class NodeTest : public ::testing::Test {
 public:
  static void RunOn(const NodeCluster& cluster) { cluster_ = &cluster; }

 protected:
  void TearDown() override;

  // Deletes the workloads, and waits until their reservations are released.
  static void RemovePods();
  // Sets the node and the cluster up as for "uuid" (a bare device plugin), "cdi" or "nri" (the GPU Operator).
  static void UseInjection(const std::string& mode);
  // Afresh, with no pods left from before; or does nothing if that version is installed.
  static void Install(const AllotVersion& version);
  static void Uninstall();
  static void AwaitImage(const AllotVersion& version);
  // Until only the latest pods of Allot run, and admit pods.
  static void AwaitRollout();
  static void AwaitAllocatableGpus(int count);

  // A pod of the README's image, which prints its GPUs and sleeps.
  [[nodiscard]] static MakePod Workload(std::string_view name);
  [[nodiscard]] static MakePod WholeGpus(std::string_view name, int count);
  static void Create(const MakePod& pod);
  // Returns the running pod.
  static Object AwaitRunning(const std::string& name);
  // What nvidia-smi printed when the container started, and what it prints in there now.
  [[nodiscard]] static Uuids PrintedBy(const std::string& name);
  [[nodiscard]] static Uuids SeenBy(const std::string& name);

  [[nodiscard]] static Uuids NodeGpus();
  [[nodiscard]] static Object Get(const std::string& path);
  // It has no name if there is no such pod.
  [[nodiscard]] static Object Pod(const std::string& name);
  [[nodiscard]] static std::vector<Object> Reservations();
  [[nodiscard]] static Object OnlyReservation();
  [[nodiscard]] static std::string GpuOf(const Object& reservation);
  // Changes whenever the pod's container is started again. Empty unless it is running.
  [[nodiscard]] static std::string RunningContainer(const Object& pod);

  // These return the standard output.
  static std::string Kubectl(const Command& args, std::string_view input = {});
  static std::string Helm(const Command& args);
  static std::string OnGpuNode(const std::string& line);
  static void Await(std::string_view what, const std::function<bool()>& condition);

  [[nodiscard]] static const LocalCluster& control_plane() { return cluster_->control_plane(); }
  [[nodiscard]] static const Guest& gpu_node() { return cluster_->gpu_node(); }

 private:
  static inline const NodeCluster* cluster_ = nullptr;
  static inline std::string injection_;
};

}  // namespace allot::test
