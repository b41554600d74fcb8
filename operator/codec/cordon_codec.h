#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "operator/base/json.h"

// The annotations by which an administrator closes some of a node's GPUs. For the names in them, see
// NamesGpu.
namespace allot {

inline constexpr std::string_view kDrainAnnotation = "allot.gpu/drain";

// The GPUs that are to be emptied.
[[nodiscard]] std::vector<std::string> ReadDrainedGpus(JsonView annotations);
// Those that take no new pods, the drained ones among them.
[[nodiscard]] std::vector<std::string> ReadCordonedGpus(JsonView annotations);

}  // namespace allot
