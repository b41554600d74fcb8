#pragma once

#include "operator/backends/rules.h"

namespace allot {

// NVIDIA's own device plugin. A reservation pod takes a whole GPU, and the pods that share it are told its
// UUID.
[[nodiscard]] const BackendRules& ReservationRules();

}  // namespace allot
