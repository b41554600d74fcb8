#pragma once

#include "operator/backends/rules.h"

namespace allot {

// The vGPU device plugins. They register a node's GPUs in an annotation, and read a pod's from another.
[[nodiscard]] const BackendRules& HamiRules();
[[nodiscard]] const BackendRules& VolcanoRules();

}  // namespace allot
