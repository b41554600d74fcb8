#include "operator/codec/usage_codec.h"

#include <cmath>

#include "operator/base/json_value.h"
#include "operator/base/text.h"

namespace allot {
namespace {

constexpr std::string_view kUsageKey = "usage.json";
constexpr std::string_view kRecentKey = "recent.json";
constexpr int kUsageFormat = 1;
constexpr std::size_t kLargestSheet = 1'000'000;  // A ConfigMap holds a mebibyte.

// A row for each payer, with its milliseconds on each of `days`.
std::string SheetJson(const StoredUsage& usage) {
  Json json{{"format", kUsageFormat},
            {"throughMs", usage.through.time_since_epoch().count()},
            {"days", Json::array()},
            {"rows", Json::array()}};
  std::map<Payer, std::vector<std::int64_t>> rows;
  for (const auto& [day, seconds] : usage.sheet.days) {
    json["days"].push_back(FormatTime(day));
    for (const auto& [payer, amount] : seconds) {
      rows[payer].resize(json["days"].size());
      rows[payer].back() = std::llround(amount * 1000);
    }
  }
  for (const auto& [payer, amounts] : rows)
    json["rows"].push_back(
        {{"namespace", payer.ns}, {"queue", payer.queue}, {"model", payer.model}, {"ms", amounts}});
  return Dump(json);
}

}  // namespace

std::chrono::year_month MonthOf(Day day) {
  const std::chrono::year_month_day date(day);
  return date.year() / date.month();
}

std::string UsageArchiveOf(std::chrono::year_month month) {
  return fmt::format("{}-{}", kOpenUsage, (month - MonthOf(Day())).count() % kUsageMonths);
}

std::string UsageMapJson(const std::string& name, Version version, StoredUsage usage) {
  const std::string recent =
      usage.recent.half_life > 0s
          ? Dump({{"halfLifeMs", usage.recent.half_life.count()}, {"gpus", usage.recent.gpus}})
          : "";
  const std::size_t room = kLargestSheet - std::min(recent.size(), kLargestSheet / 2);
  std::string text;
  while ((text = SheetJson(usage)).size() > room) usage.sheet.Condense();
  Json map{{"apiVersion", "v1"},
           {"kind", "ConfigMap"},
           {"metadata", {{"name", name}}},
           {"data", {{kUsageKey, text}}}};
  if (!recent.empty()) map["data"][kRecentKey] = recent;
  if (version != 0) map["metadata"]["resourceVersion"] = std::to_string(version);
  return Dump(map);
}

Result<StoredUsage> ReadUsageMap(JsonView config_map) {
  const auto damaged = [config_map](std::string_view how) {
    return Fail("ConfigMap {} cannot be read: {}; restore or delete it", ReadMeta(config_map).Key(), how);
  };
  const JsonDocument json(config_map["data"][kUsageKey].View());
  if (json["format"].Int() != kUsageFormat || !json["throughMs"].Int())
    return damaged(fmt::format("{} is not in format {}", kUsageKey, kUsageFormat));
  StoredUsage usage{.through = WallTime(Duration(*json["throughMs"].Int()))};
  std::vector<Day> days;
  for (const JsonView day : json["days"].Items()) {
    const std::optional<WallTime> start = ParseTime(day.View());
    if (!start) return damaged(Quote(day.View()) + " is no day");
    days.push_back(DayOf(*start));
  }
  for (const JsonView row : json["rows"].Items()) {
    const Payer payer{row["namespace"].Str(), row["queue"].Str(), row["model"].Str()};
    for (std::size_t index = 0; const JsonView amount : row["ms"].Items()) {
      if (index == days.size() || !(amount.Int() >= 0)) return damaged("a row does not match the days");
      if (amount.Int() > 0) usage.sheet.days[days[index]][payer] += static_cast<double>(*amount.Int()) / 1000;
      ++index;
    }
  }
  const JsonDocument recent(config_map["data"][kRecentKey].View());
  usage.recent.half_life = Duration(recent["halfLifeMs"].Int().value_or(0));
  usage.recent.at = usage.through;
  for (const auto& [queue, gpus] : recent["gpus"].Fields())
    usage.recent.gpus.emplace(queue, std::max(std::strtod(gpus.Dump().c_str(), nullptr), 0.0));
  return usage;
}

}  // namespace allot
