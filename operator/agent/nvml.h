#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "operator/base/result.h"

namespace allot {

struct VisibleGpu {
  std::string uuid;
  std::string model;     // Empty if NVML does not say.
  std::int64_t mib = 0;  // Likewise zero, as for GPUs that use the host's memory.
};

// The GPUs that this container can use.
[[nodiscard]] Result<std::vector<VisibleGpu>> AskNvml();

}  // namespace allot
