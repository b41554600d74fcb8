#pragma once

#include <span>
#include <string>

#include "operator/simulate/report.h"

namespace allot {

// An SVG of allocation against demand, with one line for each policy's mean. It starts shortly before the
// first policy falls behind demand, since all are the same until then.
[[nodiscard]] std::string PlotAllocation(std::span<const PolicyRuns> results);

}  // namespace allot
