#include "test/e2e/inspect/fixtures.h"

namespace allot::test {
namespace {

std::string WithReadiness(std::string node, std::string_view ready) {
  constexpr std::string_view kStatus = "status: {";
  return node.insert(node.find(kStatus) + kStatus.size(),
                     fmt::format("conditions: [{{type: Ready, status: '{}'}}], ", ready));
}

std::string TaintedNode(std::string_view key) {
  return NodeDoc("n1", 1, fmt::format("taints: [{{key: {}, effect: NoSchedule}}]", key));
}

TEST(NodeStateTest, TheGpusOfANodeThatTakesNoPodsAreMarkedAndNotFree) {
  const struct {
    std::string node, health, free_mib;
  } cases[] = {
      {WithReadiness(NodeDoc("n1", 1), "True"), "ok", "10000"},
      {TaintedNode("team"), "ok", "10000"},
      {NodeDoc("n1", 1, "unschedulable: true"), "node-cordoned", "0"},
      {WithReadiness(NodeDoc("n1", 1), "False"), "node-not-ready", "0"},
      {WithReadiness(NodeDoc("n1", 1, "unschedulable: true"), "Unknown"), "node-not-ready", "0"},
      {TaintedNode("node.kubernetes.io/unreachable"), "node-not-ready", "0"},
      {TaintedNode("node.kubernetes.io/disk-pressure"), "node-disk-pressure", "0"},
  };
  for (const auto& [node, health, free_mib] : cases) {
    SCOPED_TRACE(node);
    const JsonDocument report = InspectJson({"gpus"}, node);
    EXPECT_THAT(Column(report["gpus"], "health"), ElementsAre(health));
    EXPECT_THAT(Column(report["gpus"], "freeMiB"), ElementsAre(free_mib));
    EXPECT_EQ(Inspect({"gpus"}, node).out.find("10000Mi") != std::string::npos, health == "ok");
    EXPECT_EQ(
        InspectJson({"why", "p"}, node + PodDoc("p", "0.5").Spec("tolerations", "[{key: team}]"))["cause"]
            .View(),
        health == "ok" ? "Fits" : "NoNodeMatches");
  }
}

TEST(NodeStateTest, WhatIsWrongWithAGpuIsNotHiddenByItsNode) {
  const JsonDocument report =
      InspectJson({"gpus"}, NodeDoc("n1", 2, "unschedulable: true") + ReservationDoc("a", "n1") +
                                PodDoc("p", "0.6").On("n1", "a") + PodDoc("q", "0.6").On("n1", "a"));
  EXPECT_THAT(Column(report["gpus"], "health"), ElementsAre("overfull", "node-cordoned"));
  EXPECT_THAT(Column(report["gpus"], "nodeState"), ElementsAre("cordoned", "cordoned"));
}

}  // namespace
}  // namespace allot::test
