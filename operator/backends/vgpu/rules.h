#pragma once

#include "operator/backends/rules.h"

namespace allot {

// The vGPU device plugins. They register a node's GPUs in an annotation, and read a pod's from another.
[[nodiscard]] const BackendRules& HamiRules();
[[nodiscard]] const BackendRules& VolcanoRules();

// Reads HAMi's or Volcano's container resources. A plain nvidia.com/gpu is a whole GPU, unless HAMi `serves`.
[[nodiscard]] Result<std::vector<Ask>> ParseVgpuAsks(const PodView& pod, Backend syntax,
                                                     const Settings& settings, bool serves);

}  // namespace allot
