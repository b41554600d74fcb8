#include "test/bench/cost/usage.h"

#include <unistd.h>

#include <stdexcept>

#include "operator/base/text.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

std::filesystem::path ProcPath(const Daemon& daemon, std::string_view name) {
  const auto pid = daemon.pid();
  if (!pid) throw std::runtime_error(fmt::format("{} is not running. {}", daemon.name(), daemon.LogTail()));
  return fmt::format("/proc/{}/{}", *pid, name);
}

double StatusMib(const Daemon& daemon, std::string_view field) {
  const std::string status = ReadFile(ProcPath(daemon, "status"));
  return std::stod(status.substr(status.find(field) + field.size())) / 1024;
}

}  // namespace

double SecondsBetween(BenchClock::time_point from, BenchClock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

double CpuSeconds(const Daemon& daemon) {
  // The fields of proc_pid_stat(5), counted from the one after the program's name.
  constexpr std::size_t kUserTicks = 11, kSystemTicks = 12;
  const std::string stat = ReadFile(ProcPath(daemon, "stat"));
  const auto fields = Split(std::string_view(stat).substr(stat.rfind(") ") + 2), ' ');
  const auto ticks = ParseInt(fields.at(kUserTicks)).value() + ParseInt(fields.at(kSystemTicks)).value();
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

double PeakMib(const Daemon& daemon) { return StatusMib(daemon, "VmHWM:"); }

double ResidentMib(const Daemon& daemon) { return StatusMib(daemon, "VmRSS:"); }

int OpenSockets(const Daemon& daemon) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(ProcPath(daemon, "fd"))) {
    std::error_code closed_meanwhile;
    count += file.is_socket(closed_meanwhile) ? 1 : 0;
  }
  return count;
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
