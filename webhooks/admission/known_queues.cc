#include "webhooks/admission/known_queues.h"

#include "operator/explain/queue_slips.h"

namespace allot {

void KnownQueues::Observe(const QueuePtr& queue) {
  const std::lock_guard lock(mutex_);
  book_.Observe(queue);
}

void KnownQueues::Forget(const Queue& queue) {
  const std::lock_guard lock(mutex_);
  book_.Forget(queue);
}

bool KnownQueues::empty() const {
  const std::lock_guard lock(mutex_);
  return book_.empty();
}

bool KnownQueues::IsWithin(std::string_view queue, std::string_view top) const {
  const std::lock_guard lock(mutex_);
  for (const QueueBook::Account* account = book_.Find(queue); account != nullptr; account = account->parent) {
    if (account->name == top) return true;
  }
  return queue == top;
}

std::optional<std::string> KnownQueues::Objection(std::string_view queue, std::string_view ns) const {
  const std::lock_guard lock(mutex_);
  const std::optional<inspect::QueueSlip> slip = inspect::SlipOfNaming(book_, queue, ns);
  return slip ? std::optional(slip->Text()) : std::nullopt;
}

}  // namespace allot
