#include "operator/inspect/usage_report.h"

#include <algorithm>

#include "operator/base/csv.h"
#include "operator/base/text.h"

namespace allot::inspect {

Result<Day> ParseDay(std::string_view text, WallTime now) {
  constexpr std::int64_t kMostDays = 10'000;
  if (const auto date = ParseTime(std::string(text) + "T00:00:00Z")) return DayOf(*date);
  if (const auto ago = ParseDuration(text); ago && *ago <= std::chrono::days(kMostDays))
    return DayOf(now - *ago);
  const auto days = text.ends_with('d') ? ParseInt(text.substr(0, text.size() - 1)) : std::nullopt;
  if (days >= 0 && days <= kMostDays) return DayOf(now) - std::chrono::days(*days);
  return Fail("{} is neither a date, such as 2026-11-01, nor a time ago, such as 30d or 12h", Quote(text));
}

UsageReport SumUsage(const StoredUsage& usage, Day first, Day end, std::vector<std::string> by) {
  std::map<std::vector<std::string>, double> sums;
  for (const auto& [day, seconds] : usage.sheet.days) {
    if (day < first || day >= end) continue;
    for (const auto& [payer, amount] : seconds) {
      std::vector<std::string> names;
      for (const std::string& field : by) {
        const std::string& name = field == "queue" ? payer.queue : field == "model" ? payer.model : payer.ns;
        names.push_back(name.empty() ? "<none>" : name);
      }
      sums[names] += amount;
    }
  }
  UsageReport report{std::move(by), first, std::clamp<WallTime>(usage.through, first, end)};
  for (const auto& [names, amount] : sums) report.rows.push_back({names, amount});
  std::ranges::sort(report.rows, [](const UsageReport::Row& a, const UsageReport::Row& b) {
    return std::tie(b.gpu_seconds, a.names) < std::tie(a.gpu_seconds, b.names);
  });
  return report;
}

std::string UsageCsv(const UsageReport& report) {
  std::vector<std::string> cells = report.by;
  cells.insert(cells.end(), {"gpuSeconds", "gpuHours"});
  std::string text = CsvLine(cells);
  for (const auto& [names, seconds] : report.rows) {
    cells = names;
    cells.insert(cells.end(), {fmt::format("{:.3f}", seconds), fmt::format("{:.6f}", seconds / 3600)});
    text += CsvLine(cells);
  }
  return text;
}

}  // namespace allot::inspect
