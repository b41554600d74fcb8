#pragma once

#include <string>
#include <vector>

#include "operator/ledger/cluster.h"

namespace allot::inspect {

struct QueueRow {
  std::string name;
  std::string parent;
  int depth = 0;
  std::int64_t weight = 1;
  Amounts quota;
  Amounts limit;
  QueueStatus status;  // As the operator would write it.
};

// Each queue followed by its children; then the names that pods give and no Queue has.
[[nodiscard]] std::vector<QueueRow> ListQueues(const Cluster& cluster);

}  // namespace allot::inspect
