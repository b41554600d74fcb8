#pragma once

#include <list>
#include <map>
#include <random>

#include "operator/runtime/async/loop.h"

namespace allot::test {

// Simulated time for several processes. Everything follows from the seed.
class SimClock {
 public:
  // One process's Loop.
  class Process final : public Loop {
   public:
    explicit Process(SimClock& clock) : clock_(clock) {}

    [[nodiscard]] Instant Now() const override { return std::max(clock_.now_, resumes_) - lost_; }
    [[nodiscard]] WallTime WallNow() const override { return clock_.WallNow(); }
    [[nodiscard]] std::uint64_t Random() override { return clock_.random_(); }
    void Post(std::function<void()> work, Duration delay = {}) override {
      due_.emplace(Now() + delay, std::move(work));
    }

    // As SIGSTOP does: its timers are all overdue when it resumes.
    void Pause(Duration time) { resumes_ = std::max(resumes_, clock_.now_ + time); }
    // As a suspended machine does: its own clock stands still too, so it cannot tell.
    void Freeze(Duration time);
    [[nodiscard]] Instant resumes() const { return resumes_; }

   private:
    friend class SimClock;
    SimClock& clock_;
    std::multimap<Instant, std::function<void()>> due_;
    Instant resumes_;
    Duration lost_{};
  };

  explicit SimClock(std::uint64_t seed) : random_(seed) {}

  [[nodiscard]] Process& AddProcess() { return processes_.emplace_back(*this); }
  [[nodiscard]] Instant Now() const { return now_; }
  [[nodiscard]] WallTime WallNow() const;
  void RunUntil(Instant end);

  // From 0 to `bound` - 1.
  [[nodiscard]] int Below(std::int64_t bound) {
    return static_cast<int>(random_() % static_cast<std::uint64_t>(bound));
  }
  [[nodiscard]] bool Chance(double probability) {
    return probability > 0 && Below(1'000'000) < probability * 1e6;
  }
  [[nodiscard]] Duration UpTo(Duration longest) { return Duration(Below(longest.count() + 1)); }

 private:
  std::mt19937_64 random_;
  Instant now_{1min};
  std::list<Process> processes_;
};

}  // namespace allot::test
