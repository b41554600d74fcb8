#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>

#include "operator/base/result.h"
#include "operator/runtime/async/async.h"

namespace allot {

// What a reconcile wants next: nothing until the key is added again, or another turn after a while.
struct Next {
  std::optional<Duration> delay;

  [[nodiscard]] static Next OnChange() { return {}; }
  [[nodiscard]] static Next After(Duration delay) { return {delay}; }
};

// A failure is logged and retried with backoff.
using Reconciled = Result<Next>;

// Runs a reconcile function for keys, never twice at once for the same one. A key that is added while it runs
// runs again; one that is backing off keeps waiting, so that its own writes cannot make it spin.
class WorkQueue {
 public:
  WorkQueue(Loop& loop, std::string name, int workers,
            std::function<Task<Reconciled>(std::string)> reconcile);

  void Add(const std::string& key);
  // If the key waits for a worker, it goes before those that were not hurried, which keep one turn in four.
  void Hurry(const std::string& key);
  // How many keys wait for a worker, and how many of those were hurried.
  [[nodiscard]] std::size_t backlog() const { return ready_.size() + hurried_.size(); }
  [[nodiscard]] std::size_t hurried() const { return hurried_.size(); }

 private:
  enum class State { kQueued, kHurried, kRunning, kSleeping, kBackingOff };
  struct Item {
    State state = State::kSleeping;
    bool dirty = false;
    int failures = 0;
    std::uint64_t timer = 0;
    std::list<std::string>::iterator place;  // While it is queued.
  };

  void Enqueue(const std::string& key, Item& item);
  void WakeAfter(const std::string& key, Item& item, State state, Duration delay);
  [[nodiscard]] std::string TakeNext();
  Task<> Work();

  Loop& loop_;
  const std::string name_;
  const std::function<Task<Reconciled>(std::string)> reconcile_;
  int idle_workers_;
  std::uint64_t timers_ = 0;
  std::unordered_map<std::string, Item> items_;
  std::list<std::string> ready_;
  std::list<std::string> hurried_;
  std::uint64_t turns_ = 0;
  Scope scope_;
};

}  // namespace allot
