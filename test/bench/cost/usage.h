#pragma once

#include <chrono>
#include <vector>

#include "test/harness/cluster/process.h"

// What processes and the machine have used, from /proc.
namespace allot::test {

using BenchClock = std::chrono::steady_clock;

[[nodiscard]] double SecondsBetween(BenchClock::time_point from, BenchClock::time_point to);
// User and system time of all its threads. These four throw if the process has ended.
[[nodiscard]] double CpuSeconds(const Daemon& daemon);
[[nodiscard]] double PeakMib(const Daemon& daemon);
[[nodiscard]] double ResidentMib(const Daemon& daemon);
[[nodiscard]] int OpenSockets(const Daemon& daemon);
// Over the last minute.
[[nodiscard]] double LoadAverage();
// Waits until the process has used under a tenth of a core for half a second, or a minute has passed.
void AwaitQuiet(const Daemon& daemon);

}  // namespace allot::test
