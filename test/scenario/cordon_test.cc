// Cordoning and draining one GPU.
#include "operator/base/text.h"
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

void MarkGpu(Testbed& v, std::string_view annotation, std::string_view gpus) {
  v.Patch(kNodes.Path("", "node-0"), AnnotationPatch(annotation, gpus));
}

class GpuCordon : public ScenarioBase {};
class GpuDrain : public ScenarioBase, public ::testing::WithParamInterface<const char*> {};

TEST_F(GpuCordon, IsAnnouncedEachTimeAndEvictsNobody) {
  Simulation& v = Simulate(Nodes(1, 2));
  ASSERT_TRUE(Started(v, Half("a")));
  ASSERT_TRUE(Started(v, MakePod("neighbour").Fraction("0.6")));
  const std::string gpu = v.GpusOf("a").at(0);
  for (const char* annotation : {"allot.gpu/cordon", "hami.io/device-cordon"}) {
    MarkGpu(v, annotation, gpu);
    v.RunFor(1min);
    MarkGpu(v, annotation, "");
    v.RunFor(5s);
  }
  const auto cordoned = ::testing::AllOf(HasSubstr(gpu), HasSubstr("is cordoned"));
  const auto opened = ::testing::AllOf(HasSubstr(gpu), HasSubstr("is open again"));
  EXPECT_THAT(Split(Trim(v.Events("node-0")), '\n'),
              ::testing::UnorderedElementsAre(cordoned, opened, cordoned, opened));
  EXPECT_THAT(v.Events("a"), cordoned);
  EXPECT_THAT(v.Events("neighbour"), Not(cordoned));
  EXPECT_EQ(v.oracle.evictions(), 0);
}

TEST_F(GpuCordon, ADrainThatWasCalledOffSparesAPodThatIsBoundAfterwards) {
  Simulation& v = Simulate(Nodes(1, 1, "hami"), {"backend=hami"});
  bool locking = false;
  v.network().weather.reply_delay = [&locking](const ApiRequest& request) -> Duration {
    if (!request.path.ends_with("/nodes/node-0")) return 0s;
    if (request.method == "GET") return locking ? 3s : 0s;
    return std::exchange(locking, true) ? 0s : 2s;
  };
  v.Create(Half("a"));
  ASSERT_TRUE(v.Await([&locking] { return locking; }));
  v.RunFor(100ms);
  MarkGpu(v, "allot.gpu/drain", "GPU-node-0-0");
  v.RunFor(1s);
  v.DelayWatch("nodes", 10s);
  MarkGpu(v, "allot.gpu/drain", "");
  v.RunFor(20s);
  v.network().weather.reply_delay = nullptr;
  EXPECT_TRUE(v.Running("a"));
}

TEST_P(GpuDrain, EmptiesThatGpuAloneAndKeepsReplacementsOff) {
  std::vector<NodeSpec> nodes = Nodes(1, 3, GetParam());
  if (nodes[0].backend == "dra") nodes[0].mode = "shared";
  Simulation& v = Simulate(nodes, {fmt::format("backend={}", GetParam())});
  for (const char* name : {"a", "b"}) ASSERT_TRUE(Started(v, Half(name)));
  for (const char* name : {"cordoned", "open"}) ASSERT_TRUE(Started(v, MakePod(name).Fraction("0.6")));
  const std::vector<std::string> drained = v.GpusOf("a");
  ASSERT_EQ(v.GpusOf("b"), drained);
  MarkGpu(v, "allot.gpu/cordon", v.GpusOf("cordoned").at(0));
  MarkGpu(v, "allot.gpu/drain", drained.at(0));

  ASSERT_TRUE(v.Goes("a") && v.Goes("b"));
  EXPECT_TRUE(v.GetsEvent("a", "named in the annotation allot.gpu/drain of node node-0"));
  v.Create(Half("again"));
  v.RunFor(1min);
  EXPECT_FALSE(v.Running("again"));
  EXPECT_EQ(v.oracle.evictions(), 2);

  MarkGpu(v, "allot.gpu/drain", "");
  ASSERT_TRUE(v.Runs("again"));
  EXPECT_EQ(v.GpusOf("again"), drained);
}

INSTANTIATE_TEST_SUITE_P(, GpuDrain, ::testing::Values("reservation", "hami", "volcano", "dra"),
                         [](const auto& backend) { return backend.param; });

TEST_F(GpuCordon, ADrainWaitsForABudgetAndOutlastsTheLeader) {
  Simulation& v = Simulate(Nodes(1, 1));
  v.Create(kBudgetKind, R"({"metadata":{"name":"guarded","namespace":"default"},)"
                        R"("spec":{"minAvailable":1,"selector":{"matchLabels":{"app":"guarded"}}}})");
  ASSERT_TRUE(Started(v, Half("a").Label("app", "guarded")));
  MarkGpu(v, "allot.gpu/drain", v.GpusOf("a").at(0));
  ASSERT_TRUE(v.GetsEvent("node-0", "an eviction was refused"));
  EXPECT_TRUE(v.GetsEvent("a", "an eviction was refused"));
  v.CrashOperator();
  v.RunFor(1min);
  ASSERT_TRUE(v.Running("a"));
  v.Patch(kBudgetKind.Path("default", "guarded") + "/status", R"({"status":{"disruptionsAllowed":1}})");
  EXPECT_TRUE(v.Goes("a"));
}

TEST_F(GpuCordon, ADrainThatALateWatchStillShowsEvictsNobody) {
  Simulation& v = Simulate(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("a")));
  v.DelayWatch("nodes", 20s);
  MarkGpu(v, "allot.gpu/drain", v.GpusOf("a").at(0));
  v.RunFor(10s);
  MarkGpu(v, "allot.gpu/drain", "");
  v.RunFor(1min);
  EXPECT_THAT(v.Events("node-0"), HasSubstr("is cordoned"));
  EXPECT_TRUE(v.Running("a"));
}

}  // namespace
}  // namespace allot::test
