#include "reconcilers/usage/usage_store.h"

namespace allot {

Task<Result<UsageStore::Stored>> UsageStore::Read(std::string name) {
  const ApiResponse reply = co_await api_.Get(kConfigMaps.Path(ns_, name));
  if (reply.absent()) co_return Stored();
  if (!reply.ok()) co_return Fail("reading ConfigMap {}: {}", KeyOf(ns_, name), reply.Message());
  const JsonDocument object(reply.body);
  co_return ReadUsageMap(object.root()).map([&object](StoredUsage usage) {
    return Stored{std::move(usage), ReadVersion(object.root())};
  });
}

Task<Result<Version>> UsageStore::Write(std::string name, Stored stored) {
  std::string body = UsageMapJson(name, stored.version, std::move(stored.usage));
  const ApiResponse reply =
      co_await (stored.version == 0 ? api_.Create(kConfigMaps.Path(ns_), std::move(body))
                                    : api_.Replace(kConfigMaps.Path(ns_, name), std::move(body)));
  if (!reply.ok()) co_return Fail("writing ConfigMap {}: {}", KeyOf(ns_, name), reply.Message());
  co_return ReadVersion(JsonDocument(reply.body).root());
}

Task<Result<>> UsageStore::Archive(Day day, Timesheet::Seconds seconds) {
  const std::string name = UsageArchiveOf(MonthOf(day));
  Result<Stored> month = co_await Read(name);
  if (!month) co_return Fail(month);
  auto& days = month->usage.sheet.days;
  std::erase_if(days, [day](const auto& kept) { return MonthOf(kept.first) != MonthOf(day); });
  days[day] = std::move(seconds);
  co_return (co_await Write(name, *std::move(month))).map([](Version) {});
}

// A day enters its month before it leaves the open ones. So with those read first, none is missed.
Task<Result<StoredUsage>> UsageStore::ReadSince(Day first) {
  const Result<Stored> open = co_await Read(std::string(kOpenUsage));
  if (!open) co_return Fail(open);
  if (open->version == 0)
    co_return Fail("there is no ConfigMap {}: Allot has not run here", KeyOf(ns_, kOpenUsage));
  StoredUsage all{.through = open->usage.through};
  const std::chrono::year_month last = MonthOf(DayOf(all.through));
  for (auto month = std::max(MonthOf(first), last - std::chrono::months(kUsageMonths - 1)); month <= last;
       month += std::chrono::months(1)) {
    const Result<Stored> archive = co_await Read(UsageArchiveOf(month));
    if (!archive) co_return Fail(archive);
    for (const auto& [day, seconds] : archive->usage.sheet.days) {
      if (MonthOf(day) == month) all.sheet.days[day] = seconds;
    }
  }
  all.sheet.Overlay(open->usage.sheet);
  all.sheet.days.erase(all.sheet.days.begin(), all.sheet.days.lower_bound(first));
  co_return all;
}

}  // namespace allot
