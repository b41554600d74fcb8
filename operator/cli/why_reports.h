#pragma once

#include <span>
#include <string>

#include "operator/cli/terminal.h"
#include "operator/explain/explain.h"

// What `why` prints about several pods.
namespace allot::inspect {

[[nodiscard]] bool SaysItWaits(const Explanation& explanation);

void ShowWaiting(std::span<const Explanation> pods, Screen& screen);
// One whole answer for each cause of waiting.
void ShowWorkload(std::span<const Explanation> pods, const std::string& workload, bool has_queues,
                  Screen& screen);

}  // namespace allot::inspect
