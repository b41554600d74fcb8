// What happens to a node while a pod shares one of its GPUs, under the GPU Operator's defaults.

#include <algorithm>

#include "test/e2e/node/fixture.h"

namespace allot::test {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

class DisruptionTest : public NodeTest {
 protected:
  // The pod "share" is handed from test to test for as long as it lasts, as pods are slow to start and stop.
  void SetUp() override {
    Install(AllotVersion::Current());
    if (RunningContainer(Pod("share")).empty()) RemovePods();
    Kubectl({"delete", "pods", "--field-selector=metadata.name!=share", "--timeout=5m"});
    UseInjection("cdi");
    if (Pod("share").meta.name.empty()) Create(Owned(Workload("share").Fraction("0.5")));
    share = AwaitRunning("share");
    reservation = OnlyReservation();
    gpu = GpuOf(reservation);
  }

  // Without --force, a drain takes only pods that have a controller.
  static MakePod Owned(MakePod pod) {
    return pod.Merge(fmt::format(
        R"({{"metadata": {{"ownerReferences": [
            {{"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": "{}", "controller": true}}]}}}})",
        Get("/api/v1/namespaces/default").meta.uid));
  }

  void ExpectNothingRestarted() const {
    EXPECT_THAT(SeenBy("share"), ElementsAre(gpu));
    EXPECT_EQ(RunningContainer(Pod("share")), RunningContainer(share));
    EXPECT_EQ(RunningContainer(OnlyReservation()), RunningContainer(reservation));
  }

  static void AwaitEvent(const std::string& reason, const Object& pod) {
    const std::string path =
        fmt::format("/api/v1/events?fieldSelector=reason={},involvedObject.uid={}", reason, pod.meta.uid);
    Await(fmt::format("the event {} on {}", reason, pod.meta.name),
          [&] { return Get(path)["items"].Size() > 0; });
  }

  static int Evict(const Meta& pod) {
    const ApiRequest eviction{
        .method = "POST",
        .path = fmt::format("/api/v1/namespaces/{}/pods/{}/eviction", pod.ns, pod.name),
        .body = fmt::format(
            R"({{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{}"}}}})", pod.name)};
    return control_plane().api().Call(eviction).status;
  }

  Object share{"{}"};
  Object reservation{"{}"};
  std::string gpu;
};

TEST_F(DisruptionTest, AKubeletRestartLeavesTheShareAndItsReservationRunning) {
  // A new kubelet clears the device plugins' sockets, and they register again.
  OnGpuNode(
      "cd /var/lib/kubelet/device-plugins && touch /run/before && kill $(cat /run/kubelet.pid) && "
      "until [ kubelet.sock -nt /run/before ] && [ nvidia-gpu.sock -nt /run/before ]; do sleep 1; done");
  AwaitAllocatableGpus(4);

  Create(Workload("newcomer").Fraction("0.5"));
  EXPECT_THAT(PrintedBy("newcomer"), ElementsAre(gpu));
  ExpectNothingRestarted();
}

TEST_F(DisruptionTest, ANewShareWaitsWhileTheDevicePluginIsDown) {
  OnGpuNode("/opt/gpu/stack stop-plugin");
  AwaitAllocatableGpus(0);
  Create(Workload("newcomer").Fraction("0.5"));
  Await("the newcomer to be placed, or refused for that reason", [] {
    const Object pod = Pod("newcomer");
    return !pod.node().empty() ||
           pod["status"]["conditions"].Dump().find("device plugin") != std::string::npos;
  });
  EXPECT_EQ(Pod("newcomer").node(), "");

  OnGpuNode("/opt/gpu/stack start-plugin");
  EXPECT_THAT(PrintedBy("newcomer"), ElementsAre(gpu));
  ExpectNothingRestarted();
}

TEST_F(DisruptionTest, AReservationLostToARebootIsReplacedOnTheSameGpu) {
  Uuids others = NodeGpus();
  ASSERT_EQ(std::erase(others, gpu), 1);

  OnGpuNode("sync; reboot -f -d 1 >/dev/null 2>&1 &");
  AwaitEvent("UnexpectedAdmissionError", reservation);
  Await("Allot to remove the failed reservation", [&] {
    return std::ranges::none_of(Reservations(),
                                [&](const Object& pod) { return pod.meta.uid == reservation.meta.uid; });
  });
  // To the kubelet all four GPUs are now free, and it may give this pod any three.
  Create(WholeGpus("whole", 3).Scheduler());
  OnGpuNode("/opt/gpu/stack start cdi");

  EXPECT_THAT(PrintedBy("whole"), UnorderedElementsAreArray(others));
  const Object replacement = OnlyReservation();
  EXPECT_NE(replacement.meta.uid, reservation.meta.uid);
  EXPECT_EQ(GpuOf(replacement), gpu);
  EXPECT_EQ(replacement.Label("runai-gpu-group").View(), reservation.Label("runai-gpu-group").View());

  const Object restarted = AwaitRunning("share");
  EXPECT_EQ(restarted.meta.uid, share.meta.uid);
  EXPECT_NE(RunningContainer(restarted), RunningContainer(share));
  EXPECT_THAT(SeenBy("share"), ElementsAre(gpu));
}

// The GPU Operator evicts only the pods that request nvidia.com/gpu, which a sharing pod does not.
TEST_F(DisruptionTest, ADriverUpgradesDrainTakesTheSharesFirst) {
  ASSERT_FALSE(share["spec"]["containers"].First()["resources"]["requests"]["nvidia.com/gpu"]);

  Kubectl({"cordon", "gpu-node"});
  EXPECT_EQ(Evict(reservation.meta), 429);
  Await("the reservation to be let go", [&] {
    const int status = Evict(reservation.meta);
    return status == 201 || status == 404;
  });
  EXPECT_EQ(RunningContainer(Pod("share")), "") << "its GPU is no longer reserved";
  Await("the node to be empty", [] { return Reservations().empty() && Pod("share").meta.name.empty(); });
}

TEST_F(DisruptionTest, ADrainFinishes) {
  Kubectl({"drain", "gpu-node", "--ignore-daemonsets", "--timeout=5m"});
  EXPECT_EQ(Kubectl({"get", "pods", "-A", "--field-selector=spec.nodeName=gpu-node", "-o=name"}), "");
}

}  // namespace
}  // namespace allot::test
