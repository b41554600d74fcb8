#pragma once

#include "operator/base/json.h"
#include "operator/model/timesheet.h"

// GPU time is kept in ConfigMaps of Allot's namespace. One has the days that are still open, with the moment
// up to which they count, so that one write moves both. The others are a ring with one for each month. Where
// two have the same day, the open one counts.
namespace allot {

inline constexpr std::string_view kOpenUsage = "allot-usage";
inline constexpr int kUsageMonths = 14;  // Thirteen whole ones, and the present.

[[nodiscard]] std::chrono::year_month MonthOf(Day day);
[[nodiscard]] std::string UsageArchiveOf(std::chrono::year_month month);

struct StoredUsage {
  Timesheet sheet;
  WallTime through;  // For the open days,
  RecentUse recent;  // and beside them, if it has a half-life.
};

// Condenses the sheet until it fits in an object. A version of zero is for a new one.
[[nodiscard]] std::string UsageMapJson(const std::string& name, Version version, StoredUsage usage);
[[nodiscard]] Result<StoredUsage> ReadUsageMap(JsonView config_map);

}  // namespace allot
