#pragma once

#include <span>

#include "operator/ledger/node_book.h"

namespace allot {

// Memory that a pod would take on one of a node's GPUs.
struct Pick {
  const Gpu* gpu = nullptr;  // Null for a whole GPU that would become a new group.
  const Device* device = nullptr;
  GpuMemory memory = 0;
};

// Ranks the places that fit. It never decides whether one does.
class Packer {
 public:
  explicit Packer(Policy policy) : policy_(policy) {}

  // Tells the packer that such a pod has arrived.
  void Learn(const Pod& pod);

  // Lower is better. GpuCost compares the GPUs of one node; NodeCost compares nodes, given all the picks.
  [[nodiscard]] double GpuCost(const NodeBook& book, const Pod& pod, const Pick& pick);
  [[nodiscard]] double NodeCost(const NodeBook& book, const Pod& pod, std::span<const Pick> picks);

 private:
  Policy policy_;
};

}  // namespace allot
