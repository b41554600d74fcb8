#pragma once

#include <array>

#include "operator/runtime/http/metrics.h"

namespace allot {

// The values of Eviction::cause.
inline constexpr std::array kEvictionCauses{"priority",         "reclaim", "gang", "drain", "gpu-drain",
                                            "lost-reservation", "overuse", "idle", "loan",  "move"};

inline constexpr Metric kQueueEvictions{"allot_queue_evictions_total",
                                        "Pods evicted, by their own queue and by cause."};

}  // namespace allot
