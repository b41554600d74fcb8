#pragma once

#include "operator/backends/request_syntax.h"

namespace allot {

// Reads HAMi's or Volcano's container resources. A plain nvidia.com/gpu is a whole GPU, unless HAMi `serves`.
[[nodiscard]] Result<std::vector<Ask>> ParseVgpuAsks(const PodView& pod, Backend syntax,
                                                     const Settings& settings, bool serves);

}  // namespace allot
