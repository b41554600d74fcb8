#pragma once

#include "operator/model/settings.h"
#include "operator/runtime/kube/connection.h"

namespace allot {

// What the DaemonSet's pods run: an Agent on NVML, and a port with /metrics, /readings and /healthz.
[[nodiscard]] Result<> RunAgent(const Settings& settings, const std::string& node, Connection connection);

}  // namespace allot
