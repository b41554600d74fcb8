#include "test/harness/sim/sim_loop.h"

namespace allot::test {

void SimClock::Process::Freeze(Duration time) {
  const Instant stopped = std::max(clock_.now_, resumes_);
  Pause(time);
  lost_ += resumes_ - stopped;
}

WallTime SimClock::WallNow() const {
  return std::chrono::sys_days(std::chrono::year(2026) / 8 / 1) + now_.time_since_epoch();
}

void SimClock::RunUntil(Instant end) {
  for (;;) {
    Process* next = nullptr;
    Instant earliest = end + 1ms;
    for (Process& process : processes_) {
      if (process.due_.empty()) continue;
      const Instant due = std::max({process.due_.begin()->first + process.lost_, process.resumes_, now_});
      if (due >= earliest) continue;
      next = &process;
      earliest = due;
    }
    if (next == nullptr) break;
    now_ = earliest;
    next->due_.extract(next->due_.begin()).mapped()();
  }
  now_ = std::max(now_, end);
}

}  // namespace allot::test
