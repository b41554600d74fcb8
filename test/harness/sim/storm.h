#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace allot::test {

struct StormReport {
  std::vector<std::string> problems;
  std::size_t digest = 0;  // Of every write, in order.
  int binds = 0;
  int evictions = 0;
  int faults = 0;
};

// One run of the simulation: a small, crowded cluster, its users and its faults, all drawn from the seed.
// ALLOT_SIM_LOG=1 prints every write and fault.
[[nodiscard]] StormReport RunStorm(std::uint64_t seed);

}  // namespace allot::test
