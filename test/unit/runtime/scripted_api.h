#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "operator/runtime/kube/api.h"

namespace allot::fixtures {

// A loop whose time passes only when told to. Its calendar starts at the real date.
class ManualLoop final : public Loop {
 public:
  [[nodiscard]] Instant Now() const override { return Instant(elapsed_); }
  [[nodiscard]] WallTime WallNow() const override { return calendar_ + elapsed_; }
  [[nodiscard]] std::uint64_t Random() override { return 0; }
  void Post(std::function<void()> work, Duration delay = {}) override {
    queue_.emplace(elapsed_ + delay, std::move(work));
  }

  void RunFor(Duration time) {
    const Duration end = elapsed_ + time;
    while (!queue_.empty() && queue_.begin()->first <= end) {
      const auto next = queue_.extract(queue_.begin());
      elapsed_ = std::max(elapsed_, next.key());
      next.mapped()();
    }
    elapsed_ = end;
  }

  // Moves the date, and no timer.
  void SkipCalendar(Duration time) { calendar_ += time; }

 private:
  WallTime calendar_ = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  Duration elapsed_{};
  std::multimap<Duration, std::function<void()>> queue_;
};

// Answers each request with a function, a millisecond later. It has no streams.
class ScriptedTransport : public Transport {
 public:
  using Script = std::function<ApiResponse(const ApiRequest&)>;
  ScriptedTransport(Loop& loop, Script script) : loop_(loop), script_(std::move(script)) {}

  void Send(ApiRequest request, std::function<void(ApiResponse)> done) override {
    loop_.Post([reply = script_(request), done = std::move(done)] { done(reply); }, 1ms);
  }

  std::unique_ptr<Stream> Open(ApiRequest, std::function<void(std::string_view)>,
                               std::function<void(ApiResponse)> done) override {
    loop_.Post([done = std::move(done)] { done({.status = 405}); });
    return std::make_unique<Stream>();
  }

 protected:
  Loop& loop_;
  Script script_;
};

}  // namespace allot::fixtures
