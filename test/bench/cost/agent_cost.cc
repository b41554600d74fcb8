#include "test/bench/cost/agent_cost.h"

#include <thread>

#include "operator/base/json.h"
#include "test/bench/cost/usage.h"
#include "test/harness/agent/local_agent.h"

namespace allot::test {

AgentCost MeasureAgent() {
  LocalAgent agent;
  for (std::size_t i = 0; i < 100; ++i) {
    const std::string& gpu = agent.gpus()[i % agent.gpus().size()];
    agent.AddSharer(MakePod(fmt::format("pod-{}", i)).Fraction("0.07"), gpu);
    agent.OnGpu({"--stand-in-hold", gpu, "2000", "5"});
  }
  agent.Start();
  const auto version = [&agent] {
    return ReadVersion(JsonDocument(agent.cluster().api().Call({.path = LocalAgent::kNodePath}).body).root());
  };
  AwaitQuiet(agent.process());
  AgentCost cost;
  const auto began = BenchClock::now();
  const double cpu_before = CpuSeconds(agent.process());
  Version seen = version();
  for (int second = 0; second < 60; ++second) {
    if (second % 15 == 0 && !agent.server().Call({.path = "/metrics"}).ok())
      throw std::runtime_error("a scrape failed");
    std::this_thread::sleep_for(1s);
    const Version now = version();
    cost.writes += std::exchange(seen, now) != now ? 1 : 0;
  }
  cost.cpu_percent =
      100 * (CpuSeconds(agent.process()) - cpu_before) / SecondsBetween(began, BenchClock::now());
  cost.peak_mib = PeakMib(agent.process());
  return cost;
}

}  // namespace allot::test
