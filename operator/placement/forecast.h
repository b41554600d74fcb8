#pragma once

#include <vector>

#include "operator/ledger/ledger.h"
#include "operator/placement/node_room.h"
#include "operator/placement/request_mix.h"

namespace allot {

// A shape, and how much of the cluster could serve it.
struct Prospect {
  Shape shape;        // The weights of a forecast add up to one.
  float demand = 0;   // Its part of all the GPU that is asked for.
  float allowed = 0;  // The part of all GPUs that are of a kind it can use.
  float reach = 0;    // The part that it could occupy if the cluster were empty.
};

// The pods that are expected next: more of those that came before, the commonest first. Shapes that no node
// could take are left out.
using Forecast = std::vector<Prospect>;

[[nodiscard]] Forecast MakeForecast(const RequestMix& mix, const Ledger& ledger);

}  // namespace allot
