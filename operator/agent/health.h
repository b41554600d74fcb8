#pragma once

#include <map>
#include <set>
#include <span>

#include "operator/agent/sensor.h"

namespace allot {

// Decides which GPUs are faulty. Pure. The node's object is the record, so that a fault outlives the agent
// and an administrator can clear it.
class Health {
 public:
  explicit Health(Duration quiet_period) : quiet_period_(quiet_period) {}

  // What the node is to show, given what it shows.
  [[nodiscard]] std::vector<GpuFault> Take(std::span<const GpuSample> gpus, std::span<const GpuFault> shown,
                                           const std::string& boot, Instant now, WallTime time);

 private:
  const Duration quiet_period_;
  std::map<std::string, GpuFault> unshown_;  // By UUID, as are the next two.
  std::map<std::string, std::vector<std::string>> last_pods_;
  std::map<std::string, Instant> well_since_;
  std::set<std::string> unwell_;  // At the last sample.
};

}  // namespace allot
