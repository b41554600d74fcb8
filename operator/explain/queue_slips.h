#pragma once

#include <string>
#include <vector>

#include "operator/ledger/cluster.h"

// What is allowed in a Queue, and probably not meant. `kubectl apply`, `check` and `doctor` all ask here.
namespace allot::inspect {

struct QueueSlip {
  std::string message;
  std::string fix;

  [[nodiscard]] std::string Text() const { return message + ": " + fix; }
  bool operator==(const QueueSlip&) const = default;
};

// All that the nodes have, cordoned or not. Empty if that is no GPU, and so nothing to go by.
[[nodiscard]] Amounts InstalledOn(const Ledger& ledger);

// Those in which that queue has a part. Queues with a part in the same slip give equal ones.
[[nodiscard]] std::vector<QueueSlip> SlipsOf(const QueueBook& queues, std::string_view queue,
                                             const Amounts& installed);
// The same, as it would be if this Queue were stored.
[[nodiscard]] std::vector<QueueSlip> SlipsOfStoring(const Cluster& cluster, const QueuePtr& queue);
[[nodiscard]] std::vector<QueueSlip> SlipsOfDeleting(const Cluster& cluster, const std::string& queue);

// Why that namespace's pods would wait in that queue, if they would. It names only queues that they may use.
[[nodiscard]] std::optional<QueueSlip> SlipOfNaming(const QueueBook& queues, std::string_view queue,
                                                    std::string_view ns);

}  // namespace allot::inspect
