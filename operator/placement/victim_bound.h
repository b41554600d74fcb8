#pragma once

#include <limits>
#include <span>

#include "operator/ledger/node_book.h"

namespace allot {

inline constexpr std::size_t kImpossible = std::numeric_limits<std::size_t>::max();

// At least this many of `takeable` must leave the node before the pod fits. Arithmetic only, and so far
// cheaper than a trial: it lets a search skip the nodes that cannot beat the best plan so far.
[[nodiscard]] std::size_t FewestVictims(const NodeBook& book, const Pod& pod,
                                        std::span<const Booking* const> takeable);

}  // namespace allot
