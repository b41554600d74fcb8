// The node's GPUs move from the device plugin to a DRA driver.

#include "test/e2e/node/fixture.h"
#include "test/harness/support/slices.h"

namespace allot::test {
namespace {

using ::testing::AnyOfArray;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

class DraTest : public NodeTest {
 protected:
  void SetUp() override {
    Install(AllotVersion::Current());
    RemovePods();
    OnGpuNode("/opt/gpu/stack start-dra");
    AwaitAllocatableGpus(0);
    for (const std::string& json : DeviceClassJsons({.mode = "shared"})) Kubectl({"create", "-f-"}, json);
  }

  void TearDown() override {
    NodeTest::TearDown();
    OnGpuNode("/opt/gpu/stack stop-dra; /opt/gpu/stack start-plugin");
    Kubectl({"delete", "resourceslices,deviceclasses", "--all"});
  }

  static MakePod Share(std::string_view name, std::string_view fraction) {
    return Workload(name).Fraction(fraction).Annotate("allot.gpu/backend", "dra");
  }
};

TEST_F(DraTest, TheKubeletPreparesTheClaimsOfSharesAndTheyEndWithTheirPods) {
  Create(Share("half", "0.5"));
  Create(Share("other-half", "0.5"));
  const Uuids shared = PrintedBy("half");
  EXPECT_THAT(shared, ElementsAre(AnyOfArray(NodeGpus())));
  EXPECT_THAT(shared, ElementsAre(Pod("half").Annotation("allot.gpu/devices").View()));
  EXPECT_EQ(PrintedBy("other-half"), shared);
  Create(Share("third", "0.6"));
  EXPECT_THAT(PrintedBy("third"), ElementsAre(Not(AnyOfArray(shared))));
  EXPECT_THAT(Reservations(), IsEmpty());

  RemovePods();
  Await("the claims to go",
        [] { return Get("/apis/resource.k8s.io/v1/resourceclaims")["items"].Size() == 0; });
}

}  // namespace
}  // namespace allot::test
