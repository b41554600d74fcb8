// A developer with rights in one namespace, beside a tenant whose every name has "rival" in it.
#include "test/e2e/inspect/developer.h"

namespace allot::test {
namespace {

constexpr std::string_view kTwoTeams = R"(
{apiVersion: v1, kind: Namespace, metadata: {name: ml}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: rivals}}
---
{apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {name: vision}, spec: {quota: {gpu: "0.5"}, limit: {gpu: "1"}}}
---
{apiVersion: allot.gpu/v1alpha1, kind: Queue, metadata: {name: rival-queue, labels: {tier: gold}}, spec: {quota: {gpu: "1.5"}}}
)";

constexpr std::string_view kChat = R"(
{apiVersion: apps/v1, kind: Deployment, metadata: {name: chat, namespace: ml}, spec: {selector: {matchLabels: {app: chat}},
  template: {metadata: {labels: {app: chat, allot.gpu/queue: vision}, annotations: {gpu-fraction: "0.5"}},
    spec: {containers: [{name: main, image: one}]}}}}
)";

TEST(DeveloperTest, IsAnsweredAboutOneNamespaceAndLearnsNoOthersNames) {
  const auto up = Checked(LocalCluster::Up({.nodes = 1, .gpus = 2, .instant_reservations = true}));
  const LocalCluster& cluster = *up;
  const auto create = [&cluster](std::string_view objects) {
    Checked(cluster.Kubectl({"create", "-f-"}, objects));
  };
  const auto start = [&](const MakePod& pod) {
    create(pod.Json());
    Checked(cluster.Kubectl(
        {"wait", "-n", pod.ns(), "--for=jsonpath={.status.phase}=Running", "pod/" + pod.name()}));
  };
  const auto own = [](std::string_view name) { return MakePod(name).In("ml").Queue("vision"); };
  const auto rival = [](std::string_view name) { return MakePod(name).In("rivals").Queue("rival-queue"); };
  const auto as_administrator = [&cluster](Command arguments) {
    arguments.insert(arguments.begin(), {AllotProgram(), "--kubeconfig", cluster.kubeconfig()});
    return RunCommand(arguments).out;
  };
  create(kTwoTeams);
  const Developer dev(cluster, "ml");
  start(rival("rival-a").Fraction("0.5"));
  create(kChat);
  Checked(cluster.Kubectl({"rollout", "status", "-nml", "deploy/chat"}));
  start(own("notebook").Fraction("0.4"));

  const Daemon watch(cluster.dir(), "watch");
  Checked(watch.Start(dev.AllotCommand({"why", "-w"})));
  const Daemon watch_all(cluster.dir(), "watch-all");
  Checked(watch_all.Start({AllotProgram(), "gpus", "-w", "--kubeconfig", cluster.kubeconfig()}));
  ASSERT_TRUE(Eventually([&] { return ReadFile(watch_all.log()).find("ml/notebook") != std::string::npos; }));

  create(own("over").Fraction("0.3").Json());
  create(own("huge").Annotate("gpu-memory", "81920").Json());
  create(own("exotic").Fraction("0.1").Annotate("nvidia.com/use-gputype", "H100").Json());
  create(own("typo").Queue("visoin").Fraction("0.1").Json());
  for (const char* name : {"worker-0", "worker-1"}) create(own(name).Fraction("0.01").Gang("job", 4).Json());
  Checked(cluster.Kubectl({"set", "image", "-nml", "deploy/chat", "main=two"}));

  for (const auto& [pod, cause, words] : std::vector<std::array<std::string, 3>>{
           {"over", "QueueLimit", "Queue vision uses 0.9 of its gpu limit of 1, and the pod needs 0.3 more."},
           {"huge", "TooLarge", "can never fit: it needs 81920 MiB on one GPU"},
           {"exotic", "NoSuchModel", "the largest has 24576 MiB"},
           {"typo", "QueueMissing", "Queue visoin does not exist."},
           {"worker-1", "GangIncomplete", "2 of 4 members"}}) {
    SCOPED_TRACE(pod);
    EXPECT_THAT(dev.Awaits({"why", pod}, words), HasSubstr(words));
    const JsonDocument told(dev.Allot({"why", "ml/" + pod, "-ojson"}).out);
    const JsonDocument known(as_administrator({"why", "ml/" + pod, "-ojson"}));
    EXPECT_EQ(told["cause"].View(), cause);
    EXPECT_EQ(told["answer"].View(), known["answer"].View());
    EXPECT_THAT(dev.Kubectl({"describe", "pod", pod}),
                AllOf(HasSubstr(cause), HasSubstr(told["answer"].Str() +
                                                  " What would help: " + told["remedies"].First().Str())));
  }
  EXPECT_THAT(dev.Awaits({"why", "deploy/chat"}, "maxSurge"),
              AllOf(HasSubstr("1 of 2 pods waits"), HasSubstr("set maxSurge: 0 and maxUnavailable: 1")));
  EXPECT_THAT(dev.Allot({"why", "notebook"}).out, HasSubstr("It is running on node node-0."));
  EXPECT_TRUE(Eventually([&] { return ReadFile(watch.log()).find("NoSuchModel") != std::string::npos; }));

  EXPECT_THAT(dev.Allot({"gpus"}).out,
              AllOf(HasSubstr("ml/notebook"), HasSubstr("ml/chat-"), HasSubstr("GPU-node-0")));
  EXPECT_THAT(dev.Allot({"top"}).out, testing::ContainsRegex("ml/notebook +node-0 +GPU-node-0-. +0.4 "));
  EXPECT_THAT(dev.Allot({"queues"}).out, testing::ContainsRegex("vision +gpu +0.9 +0.5 +1 +0.4"));
  EXPECT_THAT(dev.Awaits({"usage"}, "vision"), HasSubstr("vision"));
  EXPECT_THAT(dev.Allot({"queues", "rival-queue"}).err, HasSubstr("namespace ml has no queue"));
  EXPECT_THAT(dev.Allot({"gpus", "-n", "rivals"}).err, HasSubstr("choose yours with -n"));
  EXPECT_EQ(as_administrator({"queues", "-l", "tier=gold", "-oname"}), "queue.allot.gpu/rival-queue\n");

  // The advice works.
  Checked(cluster.Kubectl({"delete", "-nml", "pod/over"}));
  Checked(cluster.Kubectl({"patch", "-nml", "deploy/chat", "-p",
                           R"({"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}})"}));
  EXPECT_TRUE(cluster.Kubectl({"rollout", "status", "-nml", "deploy/chat", "--timeout=60s"}).ok());

  // The rival takes back what was borrowed.
  start(rival("rival-b").Fraction("0.5"));
  start(rival("rival-c").Fraction("0.5"));
  std::string all;
  ASSERT_TRUE(Eventually([&] {
    all = dev.Kubectl({"get", "events,pods", "-oyaml"});
    return all.find("reason: Evicted") != std::string::npos;
  }));
  EXPECT_THAT(dev.Kubectl({"get", "events"}),
              HasSubstr("Evicted to make room for a pod of another namespace"));
  EXPECT_TRUE(Eventually([&] { return ReadFile(watch_all.log()).find("rival-c") != std::string::npos; }));
  for (const char* command : {"why", "gpus", "queues", "top", "usage"}) {
    const Output output = dev.Allot({command, "-A", "-ojson"});
    EXPECT_TRUE(output.ok()) << output.err;
    all += output.out + output.err;
  }
  EXPECT_THAT(all + ReadFile(watch.log()), Not(HasSubstr("rival")));

  Checked(cluster.Kubectl({"delete", "namespace", "kai-resource-reservation", "--wait=false"}));
  ASSERT_TRUE(Eventually(
      [&] { return cluster.Kubectl({"get", "pods", "-nkai-resource-reservation", "-oname"}).out.empty(); }));
  create(own("late").Fraction("0.1").Json());
  const std::string missing = "Namespace kai-resource-reservation, in which Allot reserves GPUs";
  EXPECT_THAT(dev.Awaits({"why", "late"}, missing), HasSubstr(missing));
  EXPECT_THAT(as_administrator({"why", "ml/late"}), HasSubstr(missing));
  EXPECT_THAT(as_administrator({"doctor"}),
              testing::ContainsRegex("FAIL +installation +missing: namespace kai-resource-reservation"));
}

}  // namespace
}  // namespace allot::test
