// The real agent and API server, over the stand-in driver. Processes in pods take a node: see test/e2e/node.
#include "test/e2e/inspect/developer.h"
#include "test/e2e/inspect/running_dashboard.h"
#include "test/harness/agent/local_agent.h"
#include "test/harness/support/object.h"

namespace allot::test {
namespace {

using ::testing::ContainsRegex;

// One for all of these tests.
LocalAgent& Running() {
  static const auto agent = [] {
    auto made = std::make_unique<LocalAgent>();
    made->Start({"agent.interval=1s", "agent.quietPeriod=1s"});
    return made;
  }();
  return *agent;
}

Output Ask(Command arguments) {
  arguments.insert(arguments.begin(), AllotProgram());
  arguments.insert(arguments.end(), {"--kubeconfig", Running().cluster().kubeconfig()});
  return RunCommand(arguments);
}

TEST(AgentTest, PublishesEachGpuWithItsLinks) {
  ASSERT_TRUE(Eventually([] { return !Running().OnTheNode("allot.gpu/inventory").empty(); }));
  const JsonDocument inventory(Running().OnTheNode("allot.gpu/inventory"));
  EXPECT_EQ(Column(inventory["gpus"], "uuid"), Running().gpus());
  const JsonView first = inventory["gpus"].First();
  EXPECT_EQ(first["model"].View(), "NVIDIA A100-SXM4-40GB");
  EXPECT_EQ(first["memoryMiB"].Int(), 40960);
  EXPECT_THAT(first["links"].Strings(), ElementsAre("X", "NV12", "PHB", "PHB", "SYS", "SYS", "SYS", "SYS"));
}

TEST(AgentTest, AnXidClosesItsGpuUntilTheDriverSaysThatItIsWell) {
  const std::string& gpu = Running().gpus()[5];
  const Daemon& error = Running().OnGpu({"--stand-in-fail", gpu, "79"});
  ASSERT_TRUE(Eventually([] { return !Running().OnTheNode("allot.gpu/faults").empty(); }));
  EXPECT_THAT(Ask({"check"}).out,
              HasSubstr(fmt::format("GPU {} on node gpu-node had a hardware error (Xid 79)", gpu)));
  EXPECT_THAT(Ask({"gpus"}).out, ContainsRegex(gpu.substr(0, 12) + " [^\n]* unhealthy"));
  EXPECT_THAT(Running().server().Call({.path = "/metrics"}).body,
              HasSubstr(fmt::format(R"(allot_gpu_xid_errors_total{{gpu="{}",xid="79"}} 1)", gpu)));
  error.Stop();
  EXPECT_TRUE(Eventually([] { return Running().OnTheNode("allot.gpu/faults").empty(); }));
}

TEST(AgentTest, MetricsTopAndTheDashboardShowUseBesideWhatIsBooked) {
  const std::string& gpu = Running().gpus()[0];
  Running().AddSharer(MakePod("half").Fraction("0.5"), gpu);
  Running().OnGpu({"--stand-in-hold", gpu, "3000", "40"});  // In no pod.
  std::string metrics;
  const std::string of_pod = fmt::format(R"({{gpu="{}",namespace="allot-system",pod="half"}} )", gpu);
  const std::string in_use = fmt::format(R"(allot_gpu_memory_used_bytes{{gpu="{}"}} 3145728000)", gpu);
  ASSERT_TRUE(Eventually([&] {
    metrics = Running().server().Call({.path = "/metrics"}).body;
    return metrics.find(of_pod) != std::string::npos && metrics.find(in_use) != std::string::npos;
  })) << metrics;
  EXPECT_THAT(metrics, AllOf(HasSubstr("allot_pod_gpu_memory_used_bytes" + of_pod + "0\n"),
                             HasSubstr("allot_pod_gpu_memory_booked_bytes" + of_pod + "21474836480\n")));
  EXPECT_THAT(Ask({"top"}).out,
              ContainsRegex("allot-system/half +gpu-node +GPU-7c1e52a9 +0.5 +20480Mi +0Mi +0Mi +0%"));
  EXPECT_THAT(Ask({"top", "-nother"}).out, HasSubstr("No pod has a GPU"));

  const RunningDashboard dashboard("--kubeconfig", ReadFile(Running().cluster().kubeconfig()));
  ASSERT_TRUE(Eventually([&] {
    return dashboard.server().Call({.path = "/api/overview"}).body.find("usedMiB") != std::string::npos;
  }));
  EXPECT_THAT(dashboard.Dom(), AllOf(HasSubstr("uses 0 MiB, busy 0% of the time"), HasSubstr("not enforced"),
                                     HasSubstr(R"(class="used")")));
}

TEST(AgentTest, OnlyANodesOwnAgentWritesItsFactsAndNothingElse) {
  const auto patch = [](const LoopbackServer& as, const std::string& path, std::string body) {
    const ApiResponse reply =
        as.Call({"PATCH", path + "?dryRun=All", std::move(body), "application/merge-patch+json"});
    return reply.ok() ? "ok" : reply.Message();
  };
  const LoopbackServer& agent = Running().as_agent();
  const LoopbackServer& administrator = Running().cluster().api();
  const std::string own = LocalAgent::kNodePath;
  const std::string report = AnnotationPatch("allot.gpu/misuses", "[]");
  ASSERT_TRUE(Eventually([&] { return patch(administrator, own, report) != "ok"; }));
  ASSERT_TRUE(Eventually([] { return !Running().OnTheNode("allot.gpu/inventory").empty(); }));
  EXPECT_EQ(patch(agent, own, report), "ok");
  EXPECT_THAT(patch(agent, "/api/v1/nodes/other-node", report),
              HasSubstr("only to the node that it runs on"));
  for (const std::string& other :
       {AnnotationPatch("allot.gpu/question", "1"), std::string(R"({"spec":{"unschedulable":true}})"),
        std::string(R"({"metadata":{"labels":{"zone":"b"}}})"),
        std::string(R"({"metadata":{"finalizers":["example.com/x"]}})")})
    EXPECT_THAT(patch(agent, own, other), HasSubstr("may change only what it reports")) << other;

  LoopbackServer unbound = agent;
  unbound.token = Running().cluster().Token("allot-agent", "allot-agent").value();
  EXPECT_THAT(patch(unbound, own, report), HasSubstr("only to the node that it runs on"));
  for (const std::string& path : {own, own + "/status"})
    EXPECT_THAT(patch(administrator, path, report), HasSubstr("only a node's agent may write"));
  EXPECT_EQ(patch(administrator, own, R"({"metadata":{"annotations":{"allot.gpu/inventory":null}}})"), "ok");
  EXPECT_EQ(patch(administrator, own, R"({"metadata":{"labels":{"allot.gpu/enforces-memory":"true"}}})"),
            "ok");
}

TEST(AgentTest, TheOperatorPassesReadingsOnToSomeoneWhoMayNotAskTheAgent) {
  const LocalCluster& cluster = Running().cluster();
  Running().AddSharer(MakePod("quarter").Fraction("0.25"), Running().gpus()[1]);
  const Daemon allot(cluster.dir(), "allot-by-hand");
  Checked(allot.Start({AllotProgram(), "run", "--kubeconfig", KubeconfigOf(cluster, "allot-system", "allot"),
                       "--set=listen.webhook=127.0.0.1:0", "--set=listen.extender=127.0.0.1:0",
                       "--set=listen.health=127.0.0.1:0"}));
  EXPECT_THAT(Developer(cluster, "allot-system").Awaits({"top", "quarter"}, "%"),
              ContainsRegex("allot-system/quarter +gpu-node +GPU-[0-9a-f]+ +0.25 +10240Mi +0Mi +0Mi +0%"))
      << allot.LogTail();
  allot.Stop();
}

TEST(WhyEnforcementTest, SaysThatNoNodeCanAndWhatWouldHelp) {
  const std::string pod = PodDoc("p", "0.5").Annotate("allot.gpu/enforce", "true").Yaml();
  const JsonDocument why = InspectJson({"why", "p"}, NodeDoc("n1", 1) + pod);
  EXPECT_EQ(why["cause"].View(), "NoNodeEnforces");
  EXPECT_THAT(why["remedies"].Strings(), Contains(HasSubstr("do without allot.gpu/enforce")));
}

}  // namespace
}  // namespace allot::test
