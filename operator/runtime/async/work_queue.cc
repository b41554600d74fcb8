#include "operator/runtime/async/work_queue.h"

#include "operator/base/log.h"

namespace allot {

WorkQueue::WorkQueue(Loop& loop, std::string name, int workers,
                     std::function<Task<Reconciled>(std::string)> reconcile)
    : loop_(loop),
      name_(std::move(name)),
      reconcile_(std::move(reconcile)),
      idle_workers_(workers),
      scope_(loop) {}

void WorkQueue::Add(const std::string& key) {
  Item& item = items_[key];
  if (item.state == State::kRunning) item.dirty = true;
  if (item.state == State::kSleeping) Enqueue(key, item);
}

void WorkQueue::Hurry(const std::string& key) {
  const auto found = items_.find(key);
  if (found == items_.end() || found->second.state != State::kQueued) return;
  found->second.state = State::kHurried;
  hurried_.splice(hurried_.end(), ready_, found->second.place);
}

void WorkQueue::Enqueue(const std::string& key, Item& item) {
  item.state = State::kQueued;
  item.timer = 0;
  item.place = ready_.insert(ready_.end(), key);
  if (idle_workers_ == 0) return;
  --idle_workers_;
  scope_.Spawn(Work());
}

void WorkQueue::WakeAfter(const std::string& key, Item& item, State state, Duration delay) {
  item.state = state;
  item.timer = ++timers_;
  scope_.Post(
      [this, key, timer = item.timer] {
        const auto found = items_.find(key);
        if (found != items_.end() && found->second.timer == timer) Enqueue(key, found->second);
      },
      delay);
}

std::string WorkQueue::TakeNext() {
  const bool in_order = hurried_.empty() || (!ready_.empty() && ++turns_ % 4 == 0);
  std::list<std::string>& line = in_order ? ready_ : hurried_;
  std::string key = std::move(line.front());
  line.pop_front();
  return key;
}

Task<> WorkQueue::Work() {
  // A reconcile that has nothing to do never waits, and thousands of those would hold up the loop.
  for (int done = 1; backlog() > 0; ++done) {
    if (done % 256 == 0) {
      co_await Sleep(loop_, 0s);
      continue;
    }
    const std::string key = TakeNext();
    Item& item = items_.at(key);
    item.state = State::kRunning;
    item.dirty = false;

    const Reconciled outcome = co_await reconcile_(key);
    item.failures = outcome ? 0 : item.failures + 1;
    if (!outcome) {
      log::Write(item.failures > 2 ? log::Level::kWarning : log::Level::kDebug, "reconcile will be retried",
                 {{"reconciler", name_}, {"key", key}, {"error", outcome.error()}});
      WakeAfter(key, item, State::kBackingOff, Backoff(loop_, item.failures, 25ms, 4s));
    } else if (item.dirty) {
      Enqueue(key, item);
    } else if (outcome->delay) {
      WakeAfter(key, item, State::kSleeping, *outcome->delay);
    } else {
      items_.erase(key);
    }
  }
  ++idle_workers_;
}

}  // namespace allot
