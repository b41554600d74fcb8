#pragma once

#include "reconcilers/bindrequest/backend_driver.h"

namespace allot {

class Reservations;

using Drivers = std::vector<std::unique_ptr<BackendDriver>>;

// One for each entry of operator/backends/registry.cc, unless it shares another's.
[[nodiscard]] Drivers MakeDrivers(Context& context, Reservations& reservations,
                                  const BackendDriver::Wake& wake);

}  // namespace allot
