// Allot itself changes, by the commands in docs/tasks/install.md, while pods share a GPU.

#include <map>

#include "test/e2e/node/fixture.h"

namespace allot::test {
namespace {

using ::testing::ElementsAre;

class UpgradeTest : public NodeTest {
 protected:
  // The release adds no toleration itself.
  Uuids AddShare(const std::string& name) {
    Create(Workload(name).Fraction("0.25").Merge(
        R"({"spec": {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]}})"));
    containers_[name] = RunningContainer(AwaitRunning(name));
    return PrintedBy(name);
  }

  void ExpectNothingRestarted(const Object& reservation) const {
    for (const auto& [name, container] : containers_)
      EXPECT_EQ(RunningContainer(Pod(name)), container) << name;
    EXPECT_EQ(RunningContainer(OnlyReservation()), RunningContainer(reservation));
  }

  static std::string RunningImage() {
    AwaitRollout();
    return Kubectl({"get", "pods", "-nallot-system", "-lapp.kubernetes.io/name=allot",
                    "-o=jsonpath={.items[*].spec.containers[*].image}"});
  }

 private:
  std::map<std::string, std::string> containers_;
};

TEST_F(UpgradeTest, SharesOutlastAnUpgradeARollbackAndAnUninstall) {
  const AllotVersion release = AllotVersion::Release(), current = AllotVersion::Current();
  UseInjection("uuid");
  Install(release);
  RemovePods();
  const Uuids printed = AddShare("before");
  const Object reservation = OnlyReservation();
  const std::string gpu = GpuOf(reservation);
  EXPECT_THAT(printed, ElementsAre(gpu));

  AwaitImage(current);
  Helm({"upgrade", "allot", current.chart, "--reuse-values", "--set", "image=" + current.image});
  EXPECT_EQ(RunningImage(), current.image);
  EXPECT_THAT(AddShare("upgraded"), ElementsAre(gpu));
  ExpectNothingRestarted(reservation);

  Helm({"rollback", "allot"});
  EXPECT_EQ(RunningImage(), release.image);
  EXPECT_THAT(AddShare("rolled-back"), ElementsAre(gpu));
  ExpectNothingRestarted(reservation);

  Uninstall();
  ExpectNothingRestarted(reservation);
  EXPECT_THAT(SeenBy("before"), ElementsAre(gpu));
}

}  // namespace
}  // namespace allot::test
