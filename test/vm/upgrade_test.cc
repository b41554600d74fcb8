// Allot itself changes, by the commands in docs/operations.md, while pods share a GPU.

#include <map>

#include "test/vm/fixture.h"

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
  UseInjection("uuid");
  Install(Release());
  const Uuids printed = AddShare("before");
  const Object reservation = OnlyReservation();
  const std::string gpu = GpuOf(reservation);
  EXPECT_THAT(printed, ElementsAre(gpu));

  Helm({"upgrade", "allot", Current().chart, "--reuse-values", "--set", "image=" + Current().image});
  EXPECT_EQ(RunningImage(), Current().image);
  EXPECT_THAT(AddShare("upgraded"), ElementsAre(gpu));
  ExpectNothingRestarted(reservation);

  Helm({"rollback", "allot"});
  EXPECT_EQ(RunningImage(), Release().image);
  EXPECT_THAT(AddShare("rolled-back"), ElementsAre(gpu));
  ExpectNothingRestarted(reservation);

  Uninstall();
  ExpectNothingRestarted(reservation);
  EXPECT_THAT(SeenBy("before"), ElementsAre(gpu));

  // Nothing is left that would release the reservation.
  Kubectl({"delete", "pods", "--all", "--wait=false", "--namespace", std::string(kReservationNamespace)});
}

}  // namespace
}  // namespace allot::test
