#include "test/bench/cost/usage.h"

#include <unistd.h>

#include <stdexcept>

#include "operator/base/text.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

std::string ProcFile(const Daemon& daemon, std::string_view name) {
  const auto pid = daemon.pid();
  if (!pid) throw std::runtime_error(fmt::format("{} is not running. {}", daemon.name(), daemon.LogTail()));
  return ReadFile(fmt::format("/proc/{}/{}", *pid, name));
}

}  // namespace

double SecondsBetween(BenchClock::time_point from, BenchClock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

double CpuSeconds(const Daemon& daemon) {
  // The fields of proc_pid_stat(5), counted from the one after the program's name.
  constexpr std::size_t kUserTicks = 11, kSystemTicks = 12;
  const std::string stat = ProcFile(daemon, "stat");
  const auto fields = Split(std::string_view(stat).substr(stat.rfind(") ") + 2), ' ');
  const auto ticks = ParseInt(fields.at(kUserTicks)).value() + ParseInt(fields.at(kSystemTicks)).value();
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

double PeakMib(const Daemon& daemon) {
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = ProcFile(daemon, "status");
  return std::stod(status.substr(status.find(kField) + kField.size())) / 1024;
}

double LoadAverage() { return std::stod(ReadFile("/proc/loadavg")); }

void AwaitQuiet(const Daemon& daemon) {
  auto since = BenchClock::now();
  double used = CpuSeconds(daemon);
  Eventually([&] {
    const double seconds = SecondsBetween(since, BenchClock::now());
    if (seconds < 0.5) return false;
    since = BenchClock::now();
    const double before = std::exchange(used, CpuSeconds(daemon));
    return used - before < seconds / 10;
  });
}

}  // namespace allot::test
