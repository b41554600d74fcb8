// Strings and times.

#include "operator/base/text.h"

#include <gmock/gmock.h>

#include "operator/base/time.h"

namespace allot {
namespace {

using testing::ElementsAre;

TEST(TextTest, SplitKeepsEmptyFieldsAndSplitListDoesNot) {
  EXPECT_THAT(Split(",a,,b,", ','), ElementsAre("", "a", "", "b", ""));
  EXPECT_THAT(Split(std::string_view(), ','), ElementsAre(""));
  EXPECT_THAT(SplitList(" a b\t,, \r\n,c"), ElementsAre("a b", "c"));
  EXPECT_EQ(Trim(std::string_view()), "");
}

TEST(TimeTest, ReadsRfc3339) {
  for (const char* text : {"2026-08-01T10:00:00Z", "2026-08-01T10:00:00.999999Z", "2026-08-01T15:30:00+05:30",
                           "2026-07-31T23:00:00.123456789-11:00"}) {
    EXPECT_EQ(FormatTime(ParseTime(text).value_or(WallTime())), "2026-08-01T10:00:00Z") << text;
  }
  for (const char* text : {"", "2026-08-01", "2026-08-01T10:00:00", "2026-08-01 10:00:00Z",
                           "2026-02-30T10:00:00Z", "2026-08-01T10:00:00Z!"}) {
    EXPECT_EQ(ParseTime(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace allot
