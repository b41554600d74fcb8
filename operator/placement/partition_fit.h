#pragma once

#include "operator/ledger/node_book.h"
#include "operator/placement/reason.h"

// What a card's layout allows, beyond the sum of its memory.
namespace allot {

// Whether the device could take a share of that kind if it were empty.
[[nodiscard]] Reason CheckShape(const Device& device, Share share);

// Of the smallest profiles that hold the share, the free place that leaves the most room for large ones. Null
// if there is none.
[[nodiscard]] const Partition* ChoosePartition(const Layout& layout, Share share, Occupancy occupancy);

// What the ask gets on that device, in that partition or in none.
[[nodiscard]] Grant GrantOn(const Device& device, const Ask& ask, const Partition* partition);

}  // namespace allot
