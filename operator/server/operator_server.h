#pragma once

#include "operator/base/result.h"
#include "operator/model/settings.h"
#include "operator/runtime/kube/connection.h"

namespace allot {

// Runs one replica with its three servers until SIGTERM or SIGINT.
[[nodiscard]] Result<> RunOperator(const Settings& settings, Connection connection);

}  // namespace allot
