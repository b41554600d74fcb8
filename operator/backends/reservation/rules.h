#pragma once

#include "operator/backends/rules.h"

namespace allot {

// NVIDIA's own device plugin. A reservation pod takes a whole GPU, and the pods that share it are told its
// UUID.
[[nodiscard]] const BackendRules& ReservationRules();

// Reads KAI Scheduler's annotations: gpu-fraction, gpu-memory and those that go with them.
[[nodiscard]] Result<std::vector<Ask>> ParseFractionAsks(const PodView& pod);

// For backends that have no resources of their own. The first puts a request of one container into those
// annotations, and gives it KAI's variables. The second says what a vGPU plugin would have limited.
void RestateRequest(const PodView& pod, const ParsedRequest& parsed, const Settings& settings,
                    Wiring& wiring);
void WarnOfLostLimits(ParsedRequest& parsed);

}  // namespace allot
