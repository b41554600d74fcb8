#pragma once

#include <span>
#include <vector>

#include "operator/model/node.h"

// Which of a node's GPUs go well together. Where its links are unknown, those of one NUMA node do.
namespace allot {

// The positions of the `count` whose pairs score highest in sum; of equal sets, the one that comes first.
// Exact for up to 12 GPUs, and a bounded search for more. Empty if there is no such set.
[[nodiscard]] std::vector<std::size_t> BestLinked(const Node& node, std::span<const Device* const> gpus,
                                                  std::size_t count, bool one_numa_node);

// What one GPU scores with all the others of its node.
[[nodiscard]] int Connectedness(const Node& node, const Device& gpu);

}  // namespace allot
