#pragma once

#include <string>

#include "operator/agent/nvml.h"
#include "operator/runtime/kube/connection.h"

namespace allot {

// The one GPU that this container was given: from NVML, else from what the device plugin left in
// the environment or mounted.
[[nodiscard]] Result<GpuFacts> DiscoverGpu();

// What a reservation pod runs: reports its GPU on its own object, then holds it until told to stop.
[[nodiscard]] Result<> RunReservation(Connection connection);

// What the pod of `allot doctor --canary` runs: prints the GPUs that it sees, and writes that to the file
// too.
void RunCanary(const std::string& report_file);

// Does nothing until told to stop.
void RunIdle();

}  // namespace allot
