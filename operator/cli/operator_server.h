#pragma once

#include "operator/model/result.h"
#include "operator/model/settings.h"
#include "operator/runtime/connection.h"

namespace allot {

// Runs one replica with its three servers until SIGTERM or SIGINT.
[[nodiscard]] Result<> RunOperator(const Settings& settings, Connection connection);

}  // namespace allot
