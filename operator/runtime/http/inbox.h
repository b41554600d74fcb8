#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "operator/runtime/http/transport.h"

namespace allot {

// Carries one reply from the network's thread to the loop. All that arrives while the loop is busy is
// taken in one batch. Thread-safe.
class Inbox {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Mode { kWhole, kLines };
  static constexpr std::size_t kLongestLine = 32 << 20;  // Above any object that etcd can store, escaped.
  static constexpr std::size_t kLongestReply = 1 << 30;
  static constexpr std::size_t kReadAhead = 1 << 20;

  struct Batch {
    std::string lines;  // Whole ones only.
    std::optional<ApiResponse> end;
  };

  // `wake` is called, under a lock, when there is something new to Take.
  Inbox(Mode mode, std::function<void()> wake) : mode_(mode), wake_(std::move(wake)) {}

  [[nodiscard]] Mode mode() const { return mode_; }

  // The network's side.
  void SetHead(int status, std::optional<Duration> retry_after);
  void Append(std::string_view bytes);
  // True if the loop is behind. Then read no more until WhenTaken calls back, which it may do on any thread.
  [[nodiscard]] bool Backlogged() const;
  void WhenTaken(std::function<void()> resume);
  void Finish();
  void Abort(std::string reason);

  // The loop's side.
  [[nodiscard]] Batch Take();
  // Now, while it is the loop that keeps the server waiting.
  [[nodiscard]] Clock::time_point last_heard() const;
  // No `wake` follows. Returns whether the reply was still under way.
  bool Close();

 private:
  [[nodiscard]] bool streaming() const { return mode_ == Mode::kLines && reply_.status == 200; }
  void FindLines(std::size_t from);
  void End(std::string failure);
  void Wake();

  const Mode mode_;
  mutable std::mutex mutex_;
  std::function<void()> wake_;
  std::function<void()> resume_;
  ApiResponse reply_;           // Its body is what has not been taken.
  std::size_t line_bytes_ = 0;  // How much of that is whole lines.
  std::string failure_;
  bool woken_ = false;
  bool ended_ = false;
  bool network_done_ = false;
  Clock::time_point heard_ = Clock::now();
};

}  // namespace allot
