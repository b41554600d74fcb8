#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "operator/explain/notices.h"

namespace allot {

// Decides which notices are worth a write: those that say something new, or would soon expire, as far as a
// steady allowance of writes reaches. No I/O.
class Outbox {
 public:
  // Between two versions of a notice that have the same reason. It doubles with each, from `first`.
  struct Pause {
    Duration first;
    Duration longest;
  };
  struct Write {
    std::string ns;
    std::string name;
    std::string event;   // JSON.
    bool known = false;  // It has been written before.
  };

  // An API server keeps an event for an hour after its last write, unless it is told otherwise.
  static constexpr Duration kRenewAfter = 30min;

  explicit Outbox(int writes_per_second) : rate_(writes_per_second) {}

  void BeginRound(WallTime now);
  void Offer(const inspect::Notice& notice, Pause pause);
  [[nodiscard]] std::vector<Write> TakeWrites() { return std::exchange(writes_, {}); }
  // The next offer of that notice counts as news.
  void Failed(const Write& write);

  // No more is taken in this round.
  [[nodiscard]] bool full() const { return allowance_ <= 0; }
  // Some news of this round has to wait for another.
  [[nodiscard]] bool behind() const { return deferred_ || full(); }
  // When the notice was last written, or the epoch.
  [[nodiscard]] WallTime WrittenAt(const inspect::Notice& notice) const;

 private:
  struct Sent {
    WallTime at;
    std::size_t digest = 0;
    std::string reason;
    Duration pause{};
    int count = 0;
  };

  const int rate_;
  WallTime now_;
  double allowance_ = 0;
  bool deferred_ = false;
  std::map<std::string, Sent> sent_;  // By the event's key.
  std::vector<Write> writes_;
};

}  // namespace allot
