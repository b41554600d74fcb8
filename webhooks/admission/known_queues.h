#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "operator/ledger/queue_book.h"

namespace allot {

// The queues of every source, as admission last heard of them. Thread-safe.
class KnownQueues {
 public:
  void Observe(const QueuePtr& queue);
  void Forget(const Queue& queue);

  [[nodiscard]] bool empty() const;
  // Whether `queue` is `top`, or is known to be below it.
  [[nodiscard]] bool IsWithin(std::string_view queue, std::string_view top) const;
  // Why that namespace's pods would wait in that queue, if they would.
  [[nodiscard]] std::optional<std::string> Objection(std::string_view queue, std::string_view ns) const;

 private:
  mutable std::mutex mutex_;  // Not shared, since the book links itself when it is read.
  QueueBook book_;
};

}  // namespace allot
