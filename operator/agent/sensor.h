#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/agent_report.h"

namespace allot {

struct Hardware {
  std::vector<GpuFacts> gpus;
  std::optional<bool> enforces;  // Whether a container's memory can be capped, if the agent can tell.
  std::string boot;              // Differs after every reboot.
};

struct ProcessSample {
  std::string pod_uid;                  // Empty if it is in no pod, or has ended.
  std::optional<std::int64_t> mib = 0;  // Unset if the driver does not say.
  int percent = 0;
  bool busy = false;  // On any of the GPU's engines, since the last sample.
};

struct GpuSample {
  std::string uuid;
  bool listed = false;  // `processes` has all that hold memory,
  bool timed = false;   // and all that were busy.
  std::vector<ProcessSample> processes;
  std::optional<std::int64_t> mib;  // In use, by anyone.
  std::optional<int> percent;
  std::vector<int> xids;     // Errors since the last sample.
  std::optional<bool> well;  // Whether it needs no reset or reboot, if the driver can tell.
};

// All that the agent learns from its machine. What cannot be measured is marked so, and never reads as zero.
class Sensor {
 public:
  virtual ~Sensor() = default;

  [[nodiscard]] virtual Hardware Describe() = 0;
  [[nodiscard]] virtual std::vector<GpuSample> Sample() = 0;
};

}  // namespace allot
