// The agent's DaemonSet, on real processes in real cgroups. The driver is the stand-in.

#include "test/e2e/node/fixture.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class AgentTest : public NodeTest {
 protected:
  void SetUp() override {
    Install(AllotVersion::Current());
    RemovePods();
    UseInjection("cdi");
    if (!Get("/apis/apps/v1/namespaces/allot-agent/daemonsets/allot-agent").meta.name.empty()) return;
    Helm({"upgrade", "allot", AllotVersion::Current().chart, "--reuse-values",
          "--set=agent.enabled=true,settings.overuse=evict"});
    AwaitRollout();
  }

  // Its program takes that much of the GPU that it sees, and the container goes on if it cannot.
  static MakePod Holding(MakePod pod, int mib) {
    return pod.MergeContainer(
        fmt::format(R"({{"command": ["sh", "-c", {}]}})",
                    JsonString(fmt::format("trap exit TERM; gpu=$(nvidia-smi -L); gpu=${{gpu##*: }}; "
                                           "nvidia-smi --stand-in-hold ${{gpu%?}} {} 30 & sleep inf & wait",
                                           mib))));
  }

  static std::string Allot(Command args) {
    args.insert(args.begin(), BuildDirectory() / "allot");
    args.insert(args.end(), {"--kubeconfig", control_plane().kubeconfig()});
    return RunCommand(args).out;
  }

  static std::string EventsOf(const std::string& name) {
    return Get("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=" + name)["items"].Dump();
  }
};

TEST_F(AgentTest, APodAboveItsShareIsNamedAndEvictedWhileItsNeighbourRunsOn) {
  Create(Holding(Workload("neighbour").Fraction("0.5"), 9000));
  const std::string container = RunningContainer(AwaitRunning("neighbour"));
  const std::string gpu = GpuOf(OnlyReservation());
  Await("the neighbour to be measured", [] { return Allot({"top"}).find("9000Mi") != std::string::npos; });
  EXPECT_THAT(Allot({"top"}),
              ContainsRegex("default/neighbour +gpu-node +GPU-.{8} +0.5 +20480Mi +9000Mi +9000Mi +30%"));

  Create(Holding(Workload("greedy").Fraction("0.25"), 25000));
  Await("the greedy pod to go", [] { return Pod("greedy").meta.name.empty(); });
  EXPECT_THAT(EventsOf("greedy"),
              HasSubstr(fmt::format(
                  "Evicted because it uses 25000 MiB of GPU {}, where its share is 10240 MiB", gpu)));
  EXPECT_THAT(EventsOf("gpu-node"), ContainsRegex("The pod with UID [0-9a-f-]{36} uses 25000 MiB"));
  EXPECT_EQ(RunningContainer(Pod("neighbour")), container);
}

// The agent finds that the node can enforce, and nobody labels it by hand.
TEST_F(AgentTest, AnEnforcedPodsCgroupHoldsItsShareAsTheCap) {
  Create(Holding(Workload("capped").Fraction("0.25").Annotate("allot.gpu/enforce", "true"), 10241));
  AwaitRunning("capped");
  std::string log;
  Await("its allocation to fail", [&log] {
    log = control_plane().api().Call({.path = "/api/v1/namespaces/default/pods/capped/log"}).body;
    return log.find("out of memory") != std::string::npos;
  });
  EXPECT_THAT(log, HasSubstr("the limit is 10240 MiB"));
  EXPECT_THAT(Allot({"gpus", "-owide"}), HasSubstr("default/capped(0.25,enforced)"));
}

}  // namespace
}  // namespace allot::test
