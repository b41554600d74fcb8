#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/model/settings.h"
#include "operator/model/usage.h"

namespace allot {

// What KAI's and Volcano's Queues report. Each includes the queues below.
struct QueueTotals {
  Usage allocated;
  Usage firm;
  Usage waiting;
  std::vector<std::string> children;
};

// A merge patch for the status of one of their Queues, unless it says all that already.
[[nodiscard]] std::optional<std::string> ForeignStatusJson(const Queue& queue, const QueueTotals& totals,
                                                           const Settings& settings);

}  // namespace allot
