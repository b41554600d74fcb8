#include "operator/runtime/async/async.h"

#include <fmt/core.h>

#include <algorithm>

namespace allot {

Future<bool> Sleep(Loop& loop, Duration delay) {
  Future<bool> done;
  loop.Post([resolve = done.Resolver()] { resolve(true); }, delay);
  return done;
}

void Scope::Spawn(Task<> task) {
  const auto slot = tasks_.emplace(tasks_.end());
  slot->emplace(RunAndErase(std::move(task), slot));
  Post([slot] { (*slot)->handle_.resume(); });
}

Task<> Scope::RunAndErase(Task<> task, std::list<std::optional<Task<>>>::iterator slot) {
  co_await task;
  Post([this, slot] { tasks_.erase(slot); });  // A running coroutine cannot destroy itself.
}

void Scope::Post(std::function<void()> work, Duration delay) {
  loop_.Post(
      [alive = std::weak_ptr(alive_), work = std::move(work)] {
        if (!alive.expired()) work();
      },
      delay);
}

// `this` is used only for a waiter in Until, which the signal must outlive.
void Signal::Notify() {
  if (waiters_.empty()) return;
  loop_.Post([this, waiters = std::exchange(waiters_, {})] {
    for (const auto& weak : waiters) {
      const auto waiter = weak.lock();
      if (!waiter) continue;
      if (waiter->condition && !waiter->condition()) {
        Enlist(waiter);
      } else {
        waiter->resolve(true);
      }
    }
  });
}

void Signal::Enlist(std::weak_ptr<Waiter> waiter) {
  // Only when it would otherwise grow, so that many waiters do not cost their square.
  if (waiters_.size() == waiters_.capacity())
    std::erase_if(waiters_, [](const auto& other) { return other.expired(); });
  waiters_.push_back(std::move(waiter));
}

Future<bool> Signal::Wait(Duration timeout) {
  Future<bool> notified;
  const auto waiter = std::make_shared<Waiter>(notified.Resolver());
  Enlist(waiter);
  loop_.Post([waiter] { waiter->resolve(false); }, timeout);
  return notified;
}

Task<bool> Signal::Until(std::function<bool()> condition, Duration timeout) {
  if (condition()) co_return true;
  if (timeout <= 0s) co_return false;
  Future<bool> met;
  const auto waiter = std::make_shared<Waiter>(met.Resolver(), std::move(condition));
  Enlist(waiter);
  loop_.Post([resolve = waiter->resolve] { resolve(false); }, timeout);
  co_return co_await met || waiter->condition();
}

Task<NamedMutex::Lock> NamedMutex::Acquire(std::string name) {
  while (!held_.insert(name).second) co_await released_.Wait(1min);
  co_return Lock(nullptr, [this, name](void*) {
    held_.erase(name);
    released_.Notify();
  });
}

Future<Semaphore::Permit> Semaphore::Acquire() {
  Future<Permit> permit;
  if (state_->free > 0) {
    --state_->free;
    permit.Resolver()(state_->Issue());
  } else {
    state_->waiters.push_back(permit.Resolver());
  }
  return permit;
}

// A waiter that has been cancelled drops its permit, which so passes to the next.
Semaphore::Permit Semaphore::State::Issue() {
  return {nullptr, [self = shared_from_this()](void*) {
            if (self->waiters.empty()) return void(++self->free);
            self->loop.Post([self, next = std::move(self->waiters.front())] { next(self->Issue()); });
            self->waiters.pop_front();
          }};
}

Duration Backoff(Loop& loop, int failures, Duration first, Duration limit) {
  const Duration full = std::min(limit, first * (std::int64_t{1} << std::clamp(failures - 1, 0, 20)));
  return full - Duration(loop.Random() % (full.count() / 4 + 1));
}

std::string FreshToken(Loop& loop) { return fmt::format("{:016x}", loop.Random()); }

}  // namespace allot
