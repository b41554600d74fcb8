#pragma once

#include <functional>
#include <map>
#include <string>

#include "reconcilers/answers/outbox.h"

namespace allot {

// Tells waiting pods what `allot why` would say. When there is not time or allowance for all, namespaces take
// turns, and within one each workload is told before any second replica.
class WaitingAnswers {
 public:
  // `has_time` is asked before each answer that has to be worked out.
  void Round(inspect::Snapshot& snapshot, const std::function<bool()>& has_time, Outbox& outbox);

 private:
  struct Visit {
    WallTime last;
    std::optional<WallTime> fits_since;
  };

  [[nodiscard]] std::vector<const inspect::SeenPod*> InTurn(const inspect::Snapshot& snapshot);

  std::map<std::string, Visit> visits_;  // By UID.
};

}  // namespace allot
