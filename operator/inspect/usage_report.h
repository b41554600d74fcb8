#pragma once

#include <string>
#include <vector>

#include "operator/base/result.h"
#include "operator/codec/usage_codec.h"

namespace allot::inspect {

// GPU time over whole days.
struct UsageReport {
  struct Row {
    std::vector<std::string> names;  // One for each of `by`.
    double gpu_seconds = 0;
  };

  std::vector<std::string> by;  // Some of "queue", "namespace" and "model".
  WallTime from;
  WallTime until;
  std::vector<Row> rows;  // The largest first.
};

// The day of a date ("2026-11-01"), or of so long before `now` ("30d", "12h"). An error says what is allowed.
[[nodiscard]] Result<Day> ParseDay(std::string_view text, WallTime now);

// From the start of `first` to the start of `end`, or for as far as has been counted.
[[nodiscard]] UsageReport SumUsage(const StoredUsage& usage, Day first, Day end, std::vector<std::string> by);

[[nodiscard]] std::string UsageCsv(const UsageReport& report);

}  // namespace allot::inspect
