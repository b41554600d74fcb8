#pragma once

#include "operator/model/keys.h"
#include "operator/model/settings.h"

namespace allot {

// HAMi's monitor finds its node's pods by the label.
inline constexpr BackendTraits kHamiBackend{
    .name = "hami", .count_resource = keys::kHami.count, .node_label = keys::kHami.node};
inline constexpr BackendTraits kVolcanoBackend{.name = "volcano", .count_resource = keys::kVolcano.count};

[[nodiscard]] inline const keys::VgpuDialect& DialectOf(Backend backend) {
  return backend == kHamiBackend ? keys::kHami : keys::kVolcano;
}

// The MiB in one unit of the dialect's memory resource.
[[nodiscard]] inline int MemoryFactorOf(Backend backend, const Settings& settings) {
  return backend == kHamiBackend ? settings.hami.memory_factor : settings.volcano.memory_factor;
}

}  // namespace allot
