// allot-sim FIRST COUNT runs those seeds of the simulation, and exits with 1 at the first that breaks a
// promise. A third argument is a pattern, and then only problems that start with it count.
#include <fmt/core.h>

#include <regex>

#include "operator/base/text.h"
#include "test/harness/sim/storm.h"

int main(int argc, char** argv) {
  const auto first = argc >= 3 ? allot::ParseInt(argv[1]) : std::nullopt;
  const auto count = argc >= 3 ? allot::ParseInt(argv[2]) : std::nullopt;
  if (!first || !count) {
    fmt::print(stderr, "usage: allot-sim FIRST_SEED COUNT [PROMISE]\n");
    return 2;
  }
  const std::regex wanted(fmt::format("^{}", argc > 3 ? argv[3] : ""));
  allot::test::StormReport total;
  for (std::int64_t seed = *first; seed < *first + *count; ++seed) {
    allot::test::StormReport report = allot::test::RunStorm(seed);
    std::erase_if(report.problems,
                  [&wanted](const std::string& problem) { return !std::regex_search(problem, wanted); });
    for (const std::string& problem : report.problems) fmt::print("seed {}: {}\n", seed, problem);
    if (!report.problems.empty()) return 1;
    total.binds += report.binds;
    total.evictions += report.evictions;
    total.faults += report.faults;
  }
  fmt::print("{} seeds, {} faults, {} binds, {} evictions, no promise broken\n", *count, total.faults,
             total.binds, total.evictions);
  return total.binds > 0 ? 0 : 1;
}
