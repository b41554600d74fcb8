#pragma once

#include <gmock/gmock.h>

#include "test/harness/real/real_testbed.h"
#include "test/harness/sim/simulation.h"

namespace allot::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;

enum class Where { kSimulated, kReal };

// Every scenario ends with the oracle's verdict, whatever it asserted on the way.
class ScenarioBase : public ::testing::Test {
 protected:
  void TearDown() override;

  // Short timeouts apply, as they do on the shared control plane. `settings` are KEY=VALUE.
  Simulation& Simulate(std::vector<NodeSpec> nodes, const std::vector<std::string>& settings = {},
                       int replicas = 1);
  // A control plane is started once for a run of tests with the same settings, and cleared between them.
  RealTestbed& Share(const std::vector<NodeSpec>& nodes, const std::vector<std::string>& settings = {});
  // One for this test alone, with `allot-nodes` and so the real `allot reserve`.
  RealTestbed& Launch(ClusterOptions options);
  // With other projects' CRDs, and Allot in the place of both KAI's and Volcano's schedulers.
  Testbed& Replace(Where where, const std::vector<NodeSpec>& nodes);

 private:
  std::unique_ptr<Testbed> testbed_;
  RealTestbed* shared_ = nullptr;
};

// Runs twice: in the simulation, and on a real control plane.
class Scenario : public ScenarioBase, public ::testing::WithParamInterface<Where> {
 protected:
  Testbed& Start(const std::vector<NodeSpec>& nodes, const std::vector<std::string>& settings = {}) {
    if (GetParam() == Where::kReal) return Share(nodes, settings);
    return Simulate(nodes, settings);
  }
};

#define ALLOT_ON_BOTH_TESTBEDS(suite)                              \
  INSTANTIATE_TEST_SUITE_P(                                        \
      , suite, ::testing::Values(Where::kSimulated, Where::kReal), \
      [](const auto& info) { return info.param == Where::kReal ? "Real" : "Simulated"; })

// "prefix-0", "prefix-1", ...
[[nodiscard]] std::vector<std::string> Names(std::string_view prefix, int count);
[[nodiscard]] std::vector<NodeSpec> Nodes(int count, int gpus, const std::string& backend = "reservation");
[[nodiscard]] MakePod Half(std::string_view name);
[[nodiscard]] MakePod Whole(std::string_view name);
[[nodiscard]] int CountRunning(const Testbed& testbed, const std::vector<std::string>& pods);
// Creates the pod and waits until it runs.
[[nodiscard]] ::testing::AssertionResult Started(Testbed& testbed, const MakePod& pod);
[[nodiscard]] MakePod PinTo(MakePod pod, std::string_view node);
[[nodiscard]] MakePod WithClaim(std::string_view name, std::string_view claim);

}  // namespace allot::test
