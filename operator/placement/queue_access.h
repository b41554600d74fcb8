#pragma once

#include <string_view>

#include "operator/ledger/queue_book.h"
#include "operator/placement/reason.h"

// Who may name which queue.
namespace allot {

// kFits, or why that namespace's pods may not be in that queue. With no Queue objects, all may.
[[nodiscard]] Reason AccessTo(const QueueBook& queues, std::string_view queue, std::string_view ns,
                              bool under_kueue = false);

// Whether the queue takes no pods of its own: it lists no namespaces, and its children, which have quotas,
// are each kept for some. Naming it would otherwise be a way round those lists.
[[nodiscard]] bool IsLeftToChildren(const QueueBook::Account& account);

}  // namespace allot
