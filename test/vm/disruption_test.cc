// What happens to a node while a pod shares one of its GPUs, under the GPU Operator's defaults.

#include "test/vm/fixture.h"

namespace allot::test {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

class DisruptionTest : public NodeTest {
 protected:
  void SetUp() override {
    UseInjection("cdi");
    Install(Current());
  }

  // Returns the running pod.
  static Object Share(const std::string& name) {
    Create(Workload(name).Fraction("0.5"));
    return AwaitRunning(name);
  }

  static void AwaitEvent(const std::string& reason, const std::string& object) {
    const std::string path =
        fmt::format("/api/v1/events?fieldSelector=reason={},involvedObject.{}", reason, object);
    Await(fmt::format("the event {} on {}", reason, object), [&] { return Get(path)["items"].Size() > 0; });
  }

  static int Evict(const Meta& pod) {
    const ApiRequest eviction{
        .method = "POST",
        .path = fmt::format("/api/v1/namespaces/{}/pods/{}/eviction", pod.ns, pod.name),
        .body = fmt::format(
            R"({{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{}"}}}})", pod.name)};
    return control_plane().api().Call(eviction).status;
  }
};

TEST_F(DisruptionTest, AKubeletRestartLeavesTheShareAndItsReservationRunning) {
  const Object first = Share("first");
  const Object reservation = OnlyReservation();

  // A new kubelet clears the device plugins' sockets, and they register again.
  OnGpuNode(
      "cd /var/lib/kubelet/device-plugins && touch /run/before && kill $(cat /run/kubelet.pid) && "
      "until [ kubelet.sock -nt /run/before ] && [ nvidia-gpu.sock -nt /run/before ]; do sleep 1; done");
  AwaitAllocatableGpus(4);

  Share("second");
  EXPECT_THAT(PrintedBy("second"), ElementsAre(GpuOf(reservation)));
  EXPECT_THAT(SeenBy("first"), ElementsAre(GpuOf(reservation)));
  EXPECT_EQ(RunningContainer(Pod("first")), RunningContainer(first));
  EXPECT_EQ(RunningContainer(OnlyReservation()), RunningContainer(reservation));
}

TEST_F(DisruptionTest, ANewShareWaitsWhileTheDevicePluginIsDown) {
  const Object first = Share("first");
  const Object reservation = OnlyReservation();

  OnGpuNode("/opt/gpu/stack stop-plugin");
  AwaitAllocatableGpus(0);
  Create(Workload("second").Fraction("0.5"));
  Await("second to be placed or refused", [] { return Pod("second")["status"]["conditions"].Size() > 0; });
  const Object waiting = Pod("second");
  EXPECT_EQ(waiting.node(), "");
  EXPECT_THAT(waiting["status"]["conditions"].Dump(), ::testing::HasSubstr("device plugin"));

  OnGpuNode("/opt/gpu/stack start-plugin");
  EXPECT_THAT(PrintedBy("second"), ElementsAre(GpuOf(reservation)));
  EXPECT_THAT(SeenBy("first"), ElementsAre(GpuOf(reservation)));
  EXPECT_EQ(RunningContainer(Pod("first")), RunningContainer(first));
  EXPECT_EQ(RunningContainer(OnlyReservation()), RunningContainer(reservation));
}

TEST_F(DisruptionTest, AReservationLostToARebootIsReplacedOnTheSameGpu) {
  const Object before = Share("share");
  const Object lost = OnlyReservation();
  Uuids others = NodeGpus();
  ASSERT_EQ(std::erase(others, GpuOf(lost)), 1);

  OnGpuNode("sync; reboot -f -d 1 >/dev/null 2>&1 &");
  AwaitEvent("UnexpectedAdmissionError", "uid=" + lost.meta.uid);
  // To the kubelet all four GPUs are now free, and it may give this pod any three.
  Create(WholeGpus("whole", 3).Scheduler());
  OnGpuNode("/opt/gpu/stack start cdi");

  EXPECT_THAT(PrintedBy("whole"), UnorderedElementsAreArray(others));
  const Object replacement = OnlyReservation();
  EXPECT_NE(replacement.meta.uid, lost.meta.uid);
  EXPECT_EQ(GpuOf(replacement), GpuOf(lost));
  EXPECT_EQ(replacement.Label("runai-gpu-group").View(), lost.Label("runai-gpu-group").View());

  const Object after = AwaitRunning("share");
  EXPECT_EQ(after.meta.uid, before.meta.uid);
  EXPECT_NE(RunningContainer(after), RunningContainer(before));
  EXPECT_THAT(SeenBy("share"), ElementsAre(GpuOf(lost)));
}

TEST_F(DisruptionTest, ADrainFinishes) {
  // Without --force, a drain takes only pods that have a controller.
  const std::string owner = Kubectl({"create", "configmap", "owner", "-o=jsonpath={.metadata.uid}"});
  Create(Workload("share").Fraction("0.5").Merge(fmt::format(
      R"({{"metadata": {{"ownerReferences": [
          {{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "{}", "controller": true}}]}}}})",
      owner)));
  AwaitRunning("share");

  Kubectl({"drain", "gpu-node", "--ignore-daemonsets", "--timeout=5m"});
  EXPECT_EQ(Kubectl({"get", "pods", "-A", "--field-selector=spec.nodeName=gpu-node", "-o=name"}), "");
  Kubectl({"delete", "configmap/owner"});
}

// The GPU Operator evicts only the pods that request nvidia.com/gpu, which a sharing pod does not.
TEST_F(DisruptionTest, ADriverUpgradesDrainTakesTheSharesFirst) {
  const Object share = Share("share");
  const Object reservation = OnlyReservation();
  ASSERT_FALSE(share["spec"]["containers"].First()["resources"]["requests"]["nvidia.com/gpu"]);

  Kubectl({"cordon", "gpu-node"});
  EXPECT_EQ(Evict(reservation.meta), 429);
  Await("the reservation to be let go", [&] { return Evict(reservation.meta) != 429; });
  const Object evicted = Pod("share");
  EXPECT_EQ(RunningContainer(evicted), "") << "its GPU is no longer reserved";
  Await("the node to be empty", [] { return Reservations().empty() && Pod("share").meta.name.empty(); });
}

}  // namespace
}  // namespace allot::test
