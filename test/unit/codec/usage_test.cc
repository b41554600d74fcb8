#include <gmock/gmock.h>

#include "operator/inspect/usage_report.h"

namespace allot::test {
namespace {

WallTime At(std::string_view time) { return *ParseTime(fmt::format("{}:00Z", time)); }

TEST(UsageTest, TimeIsSplitAtMidnightAndReportedByWholeDays) {
  StoredUsage usage{.through = At("2026-11-02T06:00")};
  usage.sheet.Add({"ml", "=cmd(), \"x\"", "l4"}, 0.5, At("2026-10-31T23:00"), At("2026-11-01T02:00"));
  usage.sheet.Add({"web", "", "l4"}, 2, At("2026-11-01T12:00"), At("2026-11-02T06:00"));
  usage = ReadUsageMap(JsonDocument(UsageMapJson("map", 0, usage)).root()).value();
  const auto csv = [&usage](std::string_view since, std::string_view until, std::vector<std::string> by) {
    const auto day = [&usage](std::string_view text) {
      return inspect::ParseDay(text, usage.through).value();
    };
    return inspect::UsageCsv(inspect::SumUsage(usage, day(since), day(until), std::move(by)));
  };
  EXPECT_EQ(csv("30d", "2027-01-01", {"model"}), "model,gpuSeconds,gpuHours\nl4,135000.000,37.500000\n");
  EXPECT_EQ(csv("2026-11-01", "1h", {"namespace", "queue"}),
            "namespace,queue,gpuSeconds,gpuHours\nweb,<none>,86400.000,24.000000\n"
            "ml,\"'=cmd(), \"\"x\"\"\",3600.000,1.000000\n");
  for (const char* text : {"", "d", "-3d", "1.5d", "2026-02-30", "11/01/2026", "99999999999d"})
    EXPECT_FALSE(inspect::ParseDay(text, usage.through)) << text;
}

TEST(UsageTest, AMonthOfTooManyPayersFitsAConfigMapAndKeepsItsTotalAndItsLargest) {
  constexpr int kPayers = 6000;
  StoredUsage usage;
  for (int i = 1; i <= kPayers; ++i)
    usage.sheet.Add({fmt::format("team-{}", i), i % 2 == 0 ? "even" : "odd", "l4"}, i / 1000.0,
                    At("2026-11-01T00:00"), At("2026-12-01T00:00"));
  const JsonDocument map(UsageMapJson("map", 0, usage));
  EXPECT_LT(map["data"]["usage.json"].View().size(), 1 << 20);
  const StoredUsage kept = ReadUsageMap(map.root()).value();
  const auto sum = [](const StoredUsage& of, const char* by) {
    return inspect::SumUsage(of, Day(), DayOf(At("2027-01-01T00:00")), {by}).rows;
  };
  for (const std::size_t queue : {0, 1})
    EXPECT_NEAR(sum(kept, "queue").at(queue).gpu_seconds, sum(usage, "queue").at(queue).gpu_seconds, 1);
  EXPECT_EQ(sum(kept, "namespace").at(0).names.at(0), kOthers);
  EXPECT_EQ(sum(kept, "namespace").at(1).names.at(0), "team-6000");
}

}  // namespace
}  // namespace allot::test
