#pragma once

#include <string>
#include <vector>

#include "operator/base/result.h"

namespace allot::test::gpu {

struct Gpu {
  std::string uuid;
  std::string device_node;
};

// In the order of NVML's indices.
[[nodiscard]] Result<std::vector<Gpu>> ListGpus();

}  // namespace allot::test::gpu
