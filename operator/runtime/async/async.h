#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "operator/runtime/async/loop.h"
#include "operator/runtime/async/task.h"

namespace allot {

// Awaits a callback. The first call of any Resolver resumes the waiter; later calls do nothing, nor do
// calls after the waiter was cancelled.
template <typename T>
class [[nodiscard]] Future {
 public:
  Future() = default;
  Future(Future&&) noexcept = default;

  [[nodiscard]] std::function<void(T)> Resolver() const {
    return [weak = std::weak_ptr(state_)](T value) {
      const auto state = weak.lock();
      if (!state || state->value) return;
      state->value.emplace(std::move(value));
      if (state->waiter) state->waiter.resume();
    };
  }

  [[nodiscard]] bool await_ready() const noexcept { return state_->value.has_value(); }
  void await_suspend(std::coroutine_handle<> waiter) noexcept { state_->waiter = waiter; }
  T await_resume() { return std::move(*state_->value); }

 private:
  struct State {
    std::optional<T> value;
    std::coroutine_handle<> waiter;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

Future<bool> Sleep(Loop& loop, Duration delay);

// Owns background tasks and timers, and cancels them when destroyed. Declare it after all that they use.
class Scope {
 public:
  explicit Scope(Loop& loop) : loop_(loop) {}
  Scope(const Scope&) = delete;

  // The task starts on the loop's next turn.
  void Spawn(Task<> task);
  void Post(std::function<void()> work, Duration delay = {});

 private:
  Task<> RunAndErase(Task<> task, std::list<std::optional<Task<>>>::iterator slot);

  Loop& loop_;
  std::list<std::optional<Task<>>> tasks_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// A condition variable for coroutines.
class Signal {
 public:
  explicit Signal(Loop& loop) : loop_(loop) {}

  // Waiters resume on the loop's next turn, so this is safe in the middle of an update.
  void Notify();
  // False if the time ran out first.
  Future<bool> Wait(Duration timeout);
  Task<bool> Until(std::function<bool()> condition, Duration timeout);

  [[nodiscard]] std::size_t waiters() const { return waiters_.size(); }

 private:
  struct Waiter {
    std::function<void(bool)> resolve;
    std::function<bool()> condition;  // If it has one, it sleeps on until that holds.
  };

  void Enlist(std::weak_ptr<Waiter> waiter);

  Loop& loop_;
  std::vector<std::weak_ptr<Waiter>> waiters_;
};

// A mutex for each name, for coroutines. It must outlive its locks.
class NamedMutex {
 public:
  using Lock = std::shared_ptr<void>;

  explicit NamedMutex(Loop& loop) : released_(loop) {}

  Task<Lock> Acquire(std::string name);

 private:
  std::set<std::string> held_;
  Signal released_;
};

// Lets so many coroutines through at a time, in the order that they came.
class Semaphore {
 public:
  using Permit = std::shared_ptr<void>;

  Semaphore(Loop& loop, int permits) : state_(std::make_shared<State>(loop, permits)) {}

  Future<Permit> Acquire();

 private:
  // Permits keep it, so they may outlive the semaphore.
  struct State : std::enable_shared_from_this<State> {
    State(Loop& loop, int free) : loop(loop), free(free) {}
    Permit Issue();

    Loop& loop;
    int free;
    std::deque<std::function<void(Permit)>> waiters;
  };
  std::shared_ptr<State> state_;
};

// `first`, doubled for each failure after the first up to `limit`, less up to a quarter at random.
[[nodiscard]] Duration Backoff(Loop& loop, int failures, Duration first, Duration limit);

// Sixteen hex digits that nobody has written before.
[[nodiscard]] std::string FreshToken(Loop& loop);

}  // namespace allot
