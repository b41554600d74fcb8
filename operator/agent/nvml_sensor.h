#pragma once

#include <memory>

#include "operator/agent/sensor.h"
#include "operator/base/result.h"

namespace allot {

// The real one: NVML, and the node's files.
[[nodiscard]] Result<std::unique_ptr<Sensor>> OpenNvmlSensor();

}  // namespace allot
