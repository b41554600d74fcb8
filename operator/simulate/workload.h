#pragma once

#include <optional>

#include "operator/simulate/scenario.h"

namespace allot {

// The scenario as one run meets it, by the method of Weng et al. (USENIX ATC 2023): nodes and pods shuffled,
// then random pods removed or copies appended until GPU demand is `load` times capacity. With no load, each
// pod comes once. A seed gives the same run on every platform. The pods are unbound and have UIDs of their
// own.
[[nodiscard]] Result<Scenario> DrawWorkload(Scenario scenario, std::optional<double> load,
                                            std::uint64_t seed);

// For a timed run: nodes drawn at random until they have `gpus` GPUs, or all of them in a random order. The
// pods are as they were.
[[nodiscard]] Result<Scenario> DrawCluster(Scenario scenario, std::optional<std::int64_t> gpus,
                                           std::uint64_t seed);

}  // namespace allot
