// Pods get their GPU, and no other, as seen from inside their containers.

#include "test/cluster/files.h"
#include "test/vm/fixture.h"

namespace allot::test {
namespace {

using ::testing::AllOf;
using ::testing::AnyOfArray;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Ne;

class AllocationTest : public NodeTest {
 protected:
  static void StartWith(const std::string& injection) {
    UseInjection(injection);
    Install(Current());
  }

  static void ExpectHalvesTogetherAndAWholeGpuApart() {
    Create(Workload("left").Fraction("0.5"));
    Create(Workload("right").Fraction("0.5"));
    const Uuids left = PrintedBy("left");
    Create(WholeGpus("whole", 1));
    const std::string shared = GpuOf(OnlyReservation());
    EXPECT_THAT(left, ElementsAre(shared));
    EXPECT_THAT(PrintedBy("right"), ElementsAre(shared));
    EXPECT_THAT(PrintedBy("whole"), ElementsAre(AllOf(AnyOfArray(NodeGpus()), Ne(shared))));
  }
};

std::string ReadmePod() {
  const std::string readme = ReadFile(SourceDirectory() / "README.md");
  const std::size_t start = readme.find("apiVersion: v1\nkind: Pod\n");
  return readme.substr(start, readme.find("```", start) - start);
}

TEST_F(AllocationTest, TheReadmesPodPrintsItsGpu) {
  StartWith("uuid");
  Kubectl({"create", "-f-"}, ReadmePod());
  const Uuids printed = PrintedBy("chat");
  EXPECT_THAT(printed, ElementsAre(AllOf(AnyOfArray(NodeGpus()), GpuOf(OnlyReservation()))));
}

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
