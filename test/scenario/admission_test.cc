// Admission as a user meets it, through kubectl and a real API server. test/unit has the parsing in detail.
#include "test/scenario/scenario.h"

namespace allot::test {
namespace {

using RealAdmission = ScenarioBase;

Output Apply(RealTestbed& v, const std::string& json) { return v.cluster().Kubectl({"apply", "-f-"}, json); }

TEST_F(RealAdmission, ABadRequestIsRefusedAtApplyWithKeyValueAndRange) {
  RealTestbed& v = Share(Nodes(1, 1));
  EXPECT_THAT(Apply(v, MakePod("a").Fraction("1.5").Json()).err,
              HasSubstr(R"(gpu-fraction is "1.5": it must be a number from 0.000001 to 1)"));
  EXPECT_THAT(Apply(v, Half("a").Limit("nvidia.com/gpu", "1").Json()).err,
              HasSubstr("cannot be combined with nvidia.com/gpu"));
  EXPECT_THAT(v.All("pods"), IsEmpty());
}

TEST_F(RealAdmission, AnOddSpellingRunsAndCanBeAppliedAgain) {
  RealTestbed& v = Share(Nodes(1, 1));
  const MakePod pod =
      MakePod("a").Fraction("500m").MergeContainer(R"({"env":[{"name":"OWN","value":"kept"}]})");
  ASSERT_EQ(Apply(v, pod.Json()).err, "");
  ASSERT_TRUE(v.Runs("a"));
  EXPECT_EQ(Apply(v, pod.Json()).err, "");
  EXPECT_EQ(v.Env("a", "GPU_PORTION"), "0.5");
  EXPECT_EQ(v.Env("a", "OWN"), "kept");
  ASSERT_TRUE(
      Started(v, Half("b").MergeContainer(R"({"env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"all"}]})")));
  EXPECT_EQ(v.Env("b", "NVIDIA_VISIBLE_DEVICES"), "GPU-node-0-0");
}

TEST_F(RealAdmission, ARunningPodsShareLabelAndQueueCannotBeChangedByAnyRoute) {
  RealTestbed& v = Share(Nodes(1, 1));
  ASSERT_TRUE(Started(v, MakePod("a").Fraction("0.9")));
  for (const std::string route : {"", "/status"}) {
    for (const std::string& patch :
         {AnnotationPatch("gpu-fraction", "0.01"),
          std::string(R"({"metadata":{"labels":{"runai-gpu-group":null}}})"),
          std::string(R"({"metadata":{"labels":{"kai.scheduler/queue":"other"}}})")}) {
      EXPECT_EQ(v.Patch(kPods.Path("default", "a") + route, patch).status, 403) << route << patch;
    }
    EXPECT_TRUE(v.Patch(kPods.Path("default", "a") + route, AnnotationPatch("note", route)).ok());
  }
}

TEST_F(RealAdmission, ACopyOfARunningPodIsWiredAfresh) {
  RealTestbed& v = Share({{"node-0", 2}, {"node-1", 2, "hami"}});
  for (const std::string backend : {"reservation", "hami"}) {
    ASSERT_TRUE(Started(v, MakePod(backend).Fraction("0.9").Annotate("allot.gpu/backend", backend)));
    const std::string copy = MergeJson(
        v.Pod(backend)->document->root().Dump(),
        fmt::format(R"({{"metadata":{{"name":"{}-copy","uid":null,"resourceVersion":null}}}})", backend));
    EXPECT_THAT(v.Create(kPods, copy).Message(), HasSubstr("remove nodeName"));
    ASSERT_TRUE(v.Create(kPods, MergeJson(copy, R"({"spec":{"nodeName":null}})")).ok());
    ASSERT_TRUE(v.Runs(backend + "-copy"));
    EXPECT_NE(v.GpusOf(backend + "-copy"), v.GpusOf(backend));
  }
}

TEST_F(RealAdmission, MisplacedAndMisspeltKeysDrawAWarningAndNoRefusal) {
  RealTestbed& v = Share(Nodes(1, 1));
  const Output misspelt = Apply(v, MakePod("a").Annotate("gpu_fraction", "0.5").Json());
  EXPECT_TRUE(misspelt.ok());
  EXPECT_THAT(misspelt.err, HasSubstr("did you mean gpu-fraction?"));
  const Output misplaced = v.cluster().Kubectl(
      {"apply", "--dry-run=server", "-f-"},
      R"({"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"job","annotations":{"gpu-fraction":"0.5"}},)"
      R"("spec":{"template":{"spec":{"restartPolicy":"Never","containers":[{"name":"main","image":"registry.example.com/job"}]}}}})");
  EXPECT_TRUE(misplaced.ok());
  EXPECT_THAT(misplaced.err, HasSubstr("put gpu-fraction in spec.template.metadata.annotations"));
}

TEST_F(RealAdmission, ANamespaceChoosesTheBackendFromItsFirstPod) {
  RealTestbed& v = Share({{"node-0", 1}, {"node-1", 1, "hami"}});
  v.Call({"POST", "/api/v1/namespaces",
          R"({"metadata":{"name":"enforced","labels":{"allot.gpu/backend":"hami"}}})"});
  ASSERT_TRUE(Started(v, MakePod("plain").In("enforced").Limit("nvidia.com/gpu", "1")));
  EXPECT_EQ(v.Env("enforced/plain", "CUDA_DEVICE_SM_LIMIT"), "100");
  v.Delete("enforced/plain");
}

TEST_F(RealAdmission, QueuesWithCyclesOrNegativeAmountsAreRefused) {
  RealTestbed& v = Share({});
  ASSERT_TRUE(v.Create(kQueueKind, QueueJson("a", R"({"parent":"b","quota":{"gpu":"2.5"}})")).ok());
  ASSERT_TRUE(v.Await([&] { return v.Find("queues", "a") && (*v.Find("queues", "a"))["status"]; }));
  EXPECT_THAT(v.Create(kQueueKind, QueueJson("b", R"({"parent":"a"})")).Message(),
              HasSubstr("cycle (b -> a -> b)"));
  EXPECT_FALSE(v.Create(kQueueKind, QueueJson("c", R"({"quota":{"gpu":"-1"}})")).ok());
  EXPECT_THAT(v.cluster().Kubectl({"get", "queues.allot.gpu"}).out,
              ::testing::ContainsRegex("QUOTA +USED +BORROWED +PENDING.*\na +b +2.5 +0 +0 +0"));
}

TEST_F(RealAdmission, OtherPodsAreCreatedBoundAndUpdatedWhileTheOperatorIsDown) {
  RealTestbed& v = Share(Nodes(1, 1));
  ASSERT_TRUE(Started(v, Half("sharer")));
  v.cluster().Operator().Stop();
  EXPECT_TRUE(v.Create(MakePod("plain").Label("app", "web")).ok());
  EXPECT_TRUE(v.Call({"POST", kPods.Path("default", "plain") + "/binding",
                      R"({"metadata":{"name":"plain"},"target":{"name":"node-0"}})"})
                  .ok());
  EXPECT_TRUE(v.Runs("plain"));
  EXPECT_TRUE(v.Patch(kPods.Path("default", "plain"), AnnotationPatch("note", "x")).ok());
  EXPECT_TRUE(
      v.Patch(kPods.Path("default", "sharer") + "/status", R"({"status":{"podIP":"10.0.0.7"}})").ok());
  EXPECT_FALSE(v.Create(Half("new-sharer")).ok());
  v.CrashOperator();
}

}  // namespace
}  // namespace allot::test
