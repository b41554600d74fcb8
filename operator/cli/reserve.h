#pragma once

#include <string>

#include "operator/model/result.h"
#include "operator/runtime/connection.h"

namespace allot {

// The UUID of the one GPU that this container was given: from NVML, else from what the device plugin left in
// the environment or mounted.
[[nodiscard]] Result<std::string> DiscoverGpu();

// What a reservation pod runs: reports its GPU on its own object, then holds it until told to stop.
[[nodiscard]] Result<> RunReservation(Connection connection);

// Does nothing until told to stop.
void RunIdle();

}  // namespace allot
