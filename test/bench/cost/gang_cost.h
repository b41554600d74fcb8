#pragma once

#include <cstdint>
#include <vector>

namespace allot::test {

// Of the operator, from the first member's creation to the last one's Binding, unless noted.
struct GangCost {
  int bound = 0;  // Fewer than all if the time ran out.
  double seconds = 0;
  double cpu_seconds = 0;
  double before_mib = 0;
  double peak_mib = 0;
  double after_mib = 0;  // 30 s after the gang was deleted.
  int peak_sockets = 0;
  std::int64_t lease_transitions = 0;
  int overfull_events = 0;
  // From sending each small pod to seeing it bound, sorted. Infinite for one that never was.
  std::vector<double> small_waits;
  double load = 0;
};

// Starts a cluster with room for the gang and a spare node. Each member asks for an eighth of a GPU, and so
// does a small pod that comes every 10 s meanwhile. Gives up on the gang after 8 minutes.
[[nodiscard]] GangCost MeasureGang(int size);

}  // namespace allot::test
