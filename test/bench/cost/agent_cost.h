#pragma once

namespace allot::test {

struct AgentCost {
  double peak_mib = 0;
  double cpu_percent = 0;  // Of one core, the stand-in driver's own work included.
  int writes = 0;          // To its node.
};

// Over a minute, with 8 GPUs and 100 sharing pods, as many busy processes, and a scrape every 15 s.
[[nodiscard]] AgentCost MeasureAgent();

}  // namespace allot::test
