#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "operator/base/result.h"

// Node and pod lists in the format of Alibaba's cluster-trace-gpu-v2023.
namespace allot {

inline constexpr std::int64_t kMillisPerGpu = 1000;

struct TraceNode {
  std::string name;
  std::int64_t cpu_milli = 0;
  std::int64_t memory_mib = 0;  // The host's.
  int gpus = 0;
  std::string model;
  bool operator==(const TraceNode&) const = default;
};

// What only a timed replay reads. In seconds.
struct TraceStay {
  std::int64_t arrival = 0;
  std::int64_t length = 0;
  bool batch = false;  // If it is evicted it starts again. Any other pod is a service, and goes on.
  std::string queue;
  std::string gang;
  std::int32_t priority = 0;
  bool operator==(const TraceStay&) const = default;
};

struct TracePod {
  std::string name;
  std::int64_t cpu_milli = 0;
  std::int64_t memory_mib = 0;
  int gpus = 0;
  int gpu_milli = 0;                // Thousandths of each of its GPUs. Zero exactly if `gpus` is.
  std::vector<std::string> models;  // Those it may run on. Empty means any.
  TraceStay stay;
  bool operator==(const TracePod&) const = default;
};

// Both take CSV files however they were saved, and need one row at least. Errors name the file, the line, the
// value and the fix.
[[nodiscard]] Result<std::vector<TraceNode>> ReadTraceNodes(const std::string& path);
[[nodiscard]] Result<std::vector<TracePod>> ReadTracePods(const std::string& path, bool timed = false);

}  // namespace allot
