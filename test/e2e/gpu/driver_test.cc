// All that calls NVML, on a machine with one real GPU that nothing else uses. nvidia-smi is the witness.
// There is no kubelet, so the tests make the pods' cgroups themselves, which takes root.
#include <gmock/gmock.h>

#include <fstream>

#include "operator/base/quantity.h"
#include "operator/base/text.h"
#include "operator/codec/agent_codec.h"
#include "test/harness/agent/local_agent.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/cluster/files.h"
#include "test/harness/support/object.h"

namespace allot::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string Smi(const std::string& query) {
  return std::string(
      Trim(Checked(RunCommand({"nvidia-smi", "--query-" + query, "--format=csv,noheader,nounits"}))));
}

void ExpectToBeTheGpu(JsonView gpus) {
  ASSERT_EQ(gpus.Size(), 1) << gpus.Dump();
  EXPECT_EQ(gpus.First()["uuid"].View(), Smi("gpu=uuid"));
  EXPECT_EQ(gpus.First()["model"].View(), Smi("gpu=name"));
  EXPECT_EQ(gpus.First()["memoryMiB"].Dump(), Smi("gpu=memory.total"));
}

TEST(Canary, SeesTheGpu) {
  ExpectToBeTheGpu(JsonDocument(Checked(RunCommand({BuildDirectory() / "allot", "canary"})))["gpus"]);
}

class RealDriver : public ::testing::Test {
 protected:
  static LocalAgent& Agent() {
    static const auto agent = [] {
      auto made = std::make_unique<LocalAgent>(LocalAgent::Driver::kReal);
      made->Start({"agent.interval=1s", "agent.quietPeriod=1s"});
      return made;
    }();
    return *agent;
  }
  static const std::string& Gpu() { return Agent().gpus().front(); }
  static Object Get(const std::string& path) {
    return Object(Agent().cluster().api().Call({.path = path}).body);
  }
  static std::string Metrics() { return Agent().server().Call({.path = "/metrics"}).body; }

  static double Gauge(std::string_view name) {
    const std::string metrics = Metrics();
    return std::stod(metrics.substr(metrics.find("} ", metrics.find(fmt::format("{}{{", name))) + 2));
  }

  static Reading ReadingOf(const std::string& uid) {
    const std::vector<Reading> all = ReadReadings(Agent().server().Call({.path = "/readings"}).body);
    const auto found = std::ranges::find(all, uid, &Reading::pod_uid);
    return found != all.end() ? *found : Reading();
  }

  static std::vector<std::string> Misuses() {
    const JsonDocument list(Agent().OnTheNode("allot.gpu/misuses"));
    std::vector<std::string> misuses;
    for (const JsonView misuse : list.root().Items())
      misuses.push_back(fmt::format("{} {}", misuse["name"].View(), misuse["kind"].View()));
    return misuses;
  }

  static MakePod Sharer(std::string_view name, std::string_view memory) {
    return MakePod(name).Annotate("gpu-memory", memory);
  }

  // Runs cuda-load in the cgroup that a kubelet would give that pod, and gives its process id.
  std::string Run(const std::string& uid, const std::string& mode, int mib) {
    const auto& cgroup = cgroups_.emplace_back("/sys/fs/cgroup/allot-test-pod" + uid);
    std::filesystem::create_directory(cgroup);
    const Daemon& program = programs_.emplace_back(Agent().cluster().dir(), "load-" + uid);
    Checked(program.Start({BuildDirectory() / "cuda-load", mode, std::to_string(mib)}));
    const std::string pid = std::to_string(program.pid().value());
    std::ofstream(cgroup / "cgroup.procs") << pid;
    return pid;
  }

  void TearDown() override {
    for (const Daemon& program : programs_) program.Stop();
    for (const auto& cgroup : cgroups_) {
      std::error_code busy;
      EXPECT_TRUE(Eventually([&] { return std::filesystem::remove(cgroup, busy); }));
    }
    Checked(Agent().cluster().Kubectl({"delete", "pods", "-nallot-system", "--all", "--force"}));
    EXPECT_TRUE(Eventually([] { return Misuses().empty(); }));
  }

 private:
  std::vector<Daemon> programs_;
  std::vector<std::filesystem::path> cgroups_;
};

TEST_F(RealDriver, AReservationReportsTheGpu) {
  const LocalCluster& cluster = Agent().cluster();
  Agent().AddPod(MakePod("holder"));
  const Daemon reservation(cluster.dir(), "reservation");
  Checked(reservation.Start({"env", "POD_NAME=holder", "POD_NAMESPACE=allot-system",
                             BuildDirectory() / "allot", "reserve", "--kubeconfig", cluster.kubeconfig()}));
  const auto reported = [](std::string_view key) {
    return Get("/api/v1/namespaces/allot-system/pods/holder").Annotation(key).Str();
  };
  ASSERT_TRUE(Eventually([&] { return !reported("run.ai/reserve_for_gpu_index").empty(); }))
      << reservation.LogTail();
  EXPECT_EQ(reported("run.ai/reserve_for_gpu_index"), Smi("gpu=uuid"));
  EXPECT_EQ(reported("allot.gpu/gpu-model"), Smi("gpu=name"));
  EXPECT_EQ(reported("allot.gpu/gpu-memory"), Smi("gpu=memory.total"));
  EXPECT_THAT(Smi("compute-apps=pid"), IsEmpty()) << "a reservation takes none of the GPU's memory";
  reservation.Stop();
}

TEST_F(RealDriver, TheAgentPublishesTheGpuAndWhetherItsDriverCanCap) {
  ASSERT_TRUE(Eventually([] { return !Agent().OnTheNode("allot.gpu/inventory").empty(); }));
  const JsonDocument inventory(Agent().OnTheNode("allot.gpu/inventory"));
  ExpectToBeTheGpu(inventory["gpus"]);
  EXPECT_THAT(inventory["gpus"].First()["links"].Strings(), ElementsAre("X"));
  EXPECT_EQ(inventory["enforcesMemory"].Dump() == "false", std::stoi(Smi("gpu=driver_version")) < 615);
}

TEST_F(RealDriver, EachPodIsChargedItsOwnMemoryAndWork) {
  const std::string resting = Agent().AddSharer(Sharer("resting", "4Gi"), Gpu());
  const std::string working = Agent().AddSharer(Sharer("working", "4Gi"), Gpu());
  const std::string resting_pid = Run(resting, "hold", 2048);
  const std::string working_pid = Run(working, "work", 1024);
  ASSERT_TRUE(Eventually([&] {
    return ReadingOf(working).percent > 50 && ReadingOf(resting).percent == 0 &&
           ReadingOf(resting).mib > 2048;
  })) << Metrics();
  EXPECT_THAT(Split(Smi("compute-apps=pid,used_memory"), '\n'),
              ::testing::UnorderedElementsAre(fmt::format("{}, {}", resting_pid, ReadingOf(resting).mib),
                                              fmt::format("{}, {}", working_pid, ReadingOf(working).mib)));
  EXPECT_NEAR(Gauge("allot_gpu_memory_used_bytes") / kMebibyte, std::stod(Smi("gpu=memory.used")), 1);
  EXPECT_TRUE(Eventually([] { return Gauge("allot_gpu_utilization_ratio") > 0.5; }));
  EXPECT_THAT(Misuses(), IsEmpty());
}

TEST_F(RealDriver, OveruseAndUseWithNoShareAreReported) {
  Run(Agent().AddSharer(Sharer("greedy", "1Gi"), Gpu()), "hold", 2048);
  Run(Agent().AddSharer(Sharer("modest", "4Gi"), Gpu()), "hold", 2048);
  Run(Agent().AddPod(MakePod("uninvited")), "hold", 16);
  ASSERT_TRUE(Eventually([] { return Misuses().size() >= 2; })) << Metrics();
  EXPECT_THAT(Misuses(), ::testing::UnorderedElementsAre("greedy overuse", "uninvited stray"));
}

TEST_F(RealDriver, APodThatRestsBesideOneThatWorksIsIdle) {
  for (const char* mode : {"work", "hold"})
    Run(Agent().AddSharer(Sharer(mode, "2Gi").Annotate("allot.gpu/idle-timeout", "1m"), Gpu()), mode, 256);
  ASSERT_TRUE(Eventually([] { return !Misuses().empty(); }, 90s)) << Metrics();
  EXPECT_THAT(Misuses(), ElementsAre("hold idle"));
}

TEST_F(RealDriver, APodThatRestsAloneIsIdle) {
  Run(Agent().AddSharer(Sharer("alone", "2Gi").Annotate("allot.gpu/idle-timeout", "1m"), Gpu()), "hold", 256);
  ASSERT_TRUE(Eventually([] { return !Misuses().empty(); }, 90s)) << Metrics();
  EXPECT_THAT(Misuses(), ElementsAre("alone idle"));
}

TEST_F(RealDriver, AProgramsOwnFaultIsCountedAndLeavesTheGpuOpen) {
  ASSERT_THAT(Metrics(), ::testing::Not(HasSubstr("xid=")));
  EXPECT_THAT(RunCommand({BuildDirectory() / "cuda-load", "fault", "1"}).err,
              HasSubstr("cuCtxSynchronize failed"));
  ASSERT_TRUE(Eventually([] { return Metrics().find("xid=") != std::string::npos; }));
  EXPECT_THAT(Metrics(), ContainsRegex("xid=\"(13|31|43)\""));
  const std::string later = Agent().AddSharer(Sharer("later", "1Gi"), Gpu());
  ASSERT_TRUE(Eventually([&] { return ReadingOf(later).gpu == Gpu(); }));  // So it has reported since.
  EXPECT_THAT(Agent().OnTheNode("allot.gpu/faults"), IsEmpty());
}

TEST_F(RealDriver, AGpuOpensAgainOnceTheDriverSaysThatItNeedsNoReset) {
  const std::string boot(Trim(ReadFile("/proc/sys/kernel/random/boot_id")));
  const std::string faults = FaultsJson(std::vector<GpuFault>{{.gpu = Gpu(), .xid = 79, .boot = boot}});
  Checked(
      Agent().as_agent().Call({"PATCH", LocalAgent::kNodePath, AnnotationPatch("allot.gpu/faults", faults),
                               "application/merge-patch+json"}));
  EXPECT_TRUE(Eventually([] { return Agent().OnTheNode("allot.gpu/faults").empty(); }));
}

}  // namespace
}  // namespace allot::test
