#pragma once

#include <set>

#include "operator/agent/sensor.h"
#include "test/harness/sim/fake_api.h"
#include "test/harness/support/builders.h"

namespace allot::test {

// A simulated node's GPUs. Each running pod has one process there: see kGpuUse.
class FakeSensor final : public Sensor {
 public:
  FakeSensor(FakeApi& api, NodeSpec node);
  FakeSensor(const FakeSensor&) = delete;

  [[nodiscard]] Hardware Describe() override;
  [[nodiscard]] std::vector<GpuSample> Sample() override;

  // Tests steer it with these.
  bool blind = false;  // It cannot list processes.
  std::optional<bool> enforces;
  std::string boot = "first";
  std::map<std::string, std::vector<int>> xids;  // By UUID, for the next sample.
  std::map<std::string, std::optional<bool>>
      well;  // Likewise, for all samples. True for a GPU that is not here.

 private:
  const FakeApi& api_;
  const NodeSpec node_;
  std::set<std::string> were_busy_;  // Since the last sample, by UID.
};

}  // namespace allot::test
