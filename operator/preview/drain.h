#pragma once

#include <string>
#include <vector>

#include "operator/preview/rehearsal.h"

namespace allot::inspect {

// Empties a node, as `kubectl drain --ignore-daemonsets --force` does, or as its loss would.
class Drain {
 public:
  enum class Kind { kDrain, kLoss };

  Drain(std::string node, Kind kind) : node_(std::move(node)), kind_(kind) {}

  // Closes the node to new pods, before the cluster is read.
  [[nodiscard]] Result<> Close(SavedObjects& cluster) const;
  // Evicts what disruption budgets allow for now. True if that is anything.
  bool Sync(const Snapshot& snapshot, Rehearsal& rehearsal);
  void Report(Preview& preview) const;

 private:
  std::string node_;
  Kind kind_;
  std::map<std::string, std::vector<std::string>> kept_;  // By the budget that keeps them.
  std::vector<std::string> bare_;
};

}  // namespace allot::inspect
