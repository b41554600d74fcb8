#pragma once

#include "operator/backends/rules.h"

namespace allot {

// NVIDIA's own device plugin. A reservation pod takes a whole GPU, and the pods that share it are told its
// UUID.
[[nodiscard]] const BackendRules& ReservationRules();

// Reads KAI Scheduler's annotations: gpu-fraction, gpu-memory and those that go with them.
[[nodiscard]] Result<std::vector<Ask>> ParseFractionAsks(const PodView& pod);

}  // namespace allot
