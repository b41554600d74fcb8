#pragma once

#include "test/harness/sim/simulation.h"

namespace allot::test {

// The part of a storm in which nodes have agents, pods misuse their GPUs and think better of it, and the
// agents fail.
class MisuseStorm {
 public:
  MisuseStorm(Simulation& sim, std::span<const NodeSpec> nodes);

  // Takes one step, and returns how many faults that was.
  int Stir();
  // Ends the faults and the misuse.
  void Calm();

 private:
  void ChangeAPodsUse();
  void StrikeAnAgent();

  Simulation& sim_;
  SimClock& dice_;
  std::span<const NodeSpec> nodes_;
};

}  // namespace allot::test
