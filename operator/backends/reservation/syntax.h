#pragma once

#include "operator/backends/request_syntax.h"

namespace allot {

// Reads KAI Scheduler's annotations: gpu-fraction, gpu-memory and those that go with them.
[[nodiscard]] Result<std::vector<Ask>> ParseFractionAsks(const PodView& pod);

}  // namespace allot
