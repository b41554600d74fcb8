#include "test/harness/sim/storm.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "operator/base/text.h"

namespace allot::test {
namespace {

TEST(StormTest, NoSeedBreaksAPromise) {
  const char* wanted = std::getenv("ALLOT_SIM_SEEDS");
  const std::int64_t seeds = ParseInt(wanted != nullptr ? wanted : "").value_or(2000);
  StormReport total;
  for (std::int64_t seed = 1; seed <= seeds; ++seed) {
    const StormReport report = RunStorm(seed);
    ASSERT_THAT(report.problems, ::testing::IsEmpty())
        << "to replay: ALLOT_SIM_LOG=1 build/allot-sim " << seed << " 1";
    total.binds += report.binds;
    total.evictions += report.evictions;
    total.faults += report.faults;
  }
  fmt::print("{} seeds, {} faults, {} binds, {} evictions\n", seeds, total.faults, total.binds,
             total.evictions);
  // A run in which nothing happens breaks no promise either.
  EXPECT_GT(total.binds, 3 * seeds);
  EXPECT_GT(total.faults, 3 * seeds);
  EXPECT_GT(total.evictions, seeds / 10);
}

TEST(StormTest, ASeedReplaysExactly) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    EXPECT_EQ(RunStorm(seed).digest, RunStorm(seed).digest) << seed;
    EXPECT_NE(RunStorm(seed).digest, RunStorm(seed + 1).digest) << seed;
  }
}

}  // namespace
}  // namespace allot::test
