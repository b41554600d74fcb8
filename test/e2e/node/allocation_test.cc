// Pods get their GPU, and no other, as seen from inside their containers.

#include "test/e2e/node/fixture.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ::testing::AllOf;
using ::testing::AnyOfArray;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Ne;

std::string ReadmePod() {
  const std::string readme = ReadFile(SourceDirectory() / "README.md");
  const std::size_t start = readme.find("apiVersion: v1\nkind: Pod\n");
  return readme.substr(start, readme.find("```", start) - start);
}

class AllocationTest : public NodeTest {
 protected:
  static void StartWith(const std::string& injection) {
    Install(AllotVersion::Current());
    RemovePods();
    UseInjection(injection);
  }

  // One of the halves is the README's pod.
  static void ExpectHalvesTogetherAndAWholeGpuApart() {
    Kubectl({"create", "-f-"}, ReadmePod());
    Create(Workload("other-half").Fraction("0.5"));
    const Uuids printed = PrintedBy("chat");
    Create(WholeGpus("whole", 1));
    const std::string shared = GpuOf(OnlyReservation());
    EXPECT_THAT(printed, ElementsAre(shared));
    EXPECT_THAT(PrintedBy("other-half"), ElementsAre(shared));
    EXPECT_THAT(PrintedBy("whole"), ElementsAre(AllOf(AnyOfArray(NodeGpus()), Ne(shared))));
  }
};

TEST_F(AllocationTest, ByUuidOnABareDevicePlugin) {
  StartWith("uuid");
  ExpectHalvesTogetherAndAWholeGpuApart();
}

TEST_F(AllocationTest, ByNriWhereTheClusterPolicySaysSo) {
  StartWith("nri");
  ExpectHalvesTogetherAndAWholeGpuApart();
}

TEST_F(AllocationTest, ByCdiWhereTheClusterPolicySaysSo) {
  StartWith("cdi");
  ExpectHalvesTogetherAndAWholeGpuApart();
}

TEST_F(AllocationTest, DoctorPassesAndItsCanarySeesAGpu) {
  StartWith("cdi");
  Command doctor{BuildDirectory() / "allot", "doctor", "--kubeconfig", control_plane().kubeconfig()};
  const Output checks = RunCommand(doctor);
  EXPECT_TRUE(checks.ok()) << checks.out << checks.err;

  doctor.emplace_back("--canary");
  const Output canary = RunCommand(doctor);
  EXPECT_TRUE(canary.ok()) << canary.out << canary.err;
  std::vector<::testing::Matcher<std::string>> names_a_gpu;
  for (const std::string& uuid : NodeGpus()) names_a_gpu.emplace_back(HasSubstr(uuid));
  EXPECT_THAT(canary.out, AnyOfArray(names_a_gpu));
}

}  // namespace
}  // namespace allot::test
