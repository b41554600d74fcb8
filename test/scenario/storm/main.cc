// allot-sim FIRST COUNT runs those seeds of the simulation, and exits with 1 at the first that breaks a
// promise. A third argument is a pattern, and then only problems that start with it count. With
// ALLOT_SIM_KEEP_GOING set, it runs the remaining seeds before it exits.
#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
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
  const bool keep_going = std::getenv("ALLOT_SIM_KEEP_GOING") != nullptr;
  allot::test::StormReport total;
  int failures = 0;
  for (std::int64_t seed = *first; seed < *first + *count; ++seed) {
    allot::test::StormReport report = allot::test::RunStorm(seed);
    std::erase_if(report.problems,
                  [&wanted](const std::string& problem) { return !std::regex_search(problem, wanted); });
    for (const std::string& problem : report.problems) fmt::print("seed {}: {}\n", seed, problem);
    std::fflush(stdout);
    failures += report.problems.empty() ? 0 : 1;
    if (failures > 0 && !keep_going) return 1;
    total.binds += report.binds;
    total.evictions += report.evictions;
    total.faults += report.faults;
  }
  fmt::print("{} seeds, {} faults, {} binds, {} evictions, {}\n", *count, total.faults, total.binds,
             total.evictions, failures == 0 ? "no promise broken" : fmt::format("{} seeds failed", failures));
  return failures == 0 && total.binds > 0 ? 0 : 1;
}
