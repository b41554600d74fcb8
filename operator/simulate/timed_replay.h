#pragma once

#include <array>

#include "operator/simulate/replay.h"

namespace allot {

// Pods by what they ask for. kWhole is kOneGpu and kSeveralGpus together.
enum PodSize : std::size_t { kNoGpu, kShare, kOneGpu, kSeveralGpus, kWhole };
inline constexpr std::array<std::string_view, 5> kPodSizeNames{"none", "share", "one", "several", "whole"};

// In seconds. A pod's wait is all the time in which it, or a replacement for it, did not run.
struct Waits {
  double pods = 0;
  double mean = 0;
  double median = 0;
  double p95 = 0;
  double longest = 0;
};

struct TimedOutcome {
  double gpus = 0;
  int pods = 0;
  int unstarted = 0;  // They fit on no node, or their queue or gang never let them run. In no other figure.
  int moved = 0;
  int evicted = 0;  // For any other cause.
  // While some pod that wants a GPU waits:
  double waiting_hours = 0;
  double idle_gpu_hours = 0;
  double allocated_percent = 0;
  std::array<Waits, kPodSizeNames.size()> waits;
  double days = 0;            // From the first arrival to the last.
  std::vector<double> curve;  // The percentage allocated, in equal parts of that.
};

// Plays a trace by its timestamps. The baseline offers room to pods in the order of their arrival, and passes
// over those that do not fit. Any other policy has the operator's line, kept room, loans, reclaim and moves.
[[nodiscard]] TimedOutcome ReplayInTime(const Scenario& scenario, const ReplayPolicy& policy,
                                        const std::function<void(double)>& progress);

}  // namespace allot
