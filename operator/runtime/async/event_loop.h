#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "operator/runtime/async/async.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace allot {

// The real Loop, on Boost.Asio.
class EventLoop final : public Loop {
 public:
  EventLoop();
  ~EventLoop() override;

  [[nodiscard]] Instant Now() const override;
  [[nodiscard]] WallTime WallNow() const override;
  [[nodiscard]] std::uint64_t Random() override;
  void Post(std::function<void()> work, Duration delay = {}) override;

  // For sockets that are served on the loop itself.
  [[nodiscard]] boost::asio::io_context& io();
  // How long to rest when out of work, so that sockets and timers are served in batches. What another thread
  // posts ends the rest. A thread that wakes for each packet spends most of its time refilling CPU caches.
  void SetNap(std::chrono::microseconds nap);

  // Runs on the calling thread until Stop. May be called again afterwards.
  void Run();
  void Stop();
  // Calls `handler` on the loop for each SIGTERM or SIGINT.
  void OnTermination(std::function<void()> handler);

  // Runs the loop until the task is done. For commands and tests.
  template <typename T>
  T Await(Task<T> task) {
    internal::TaskResult<T> result;
    Scope scope(*this);
    scope.Spawn(StoreAndStop(std::move(task), result));
    Run();
    return result.Take();
  }

 private:
  template <typename T>
  Task<> StoreAndStop(Task<T> task, internal::TaskResult<T>& result) {
    if constexpr (std::is_void_v<T>) {
      co_await task;
    } else {
      result.return_value(co_await task);
    }
    Stop();
  }

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace allot
