#pragma once

#include <optional>
#include <string>

#include "operator/explain/snapshot.h"

namespace allot::inspect {

struct Misfit {
  std::string_view cause;
  std::string answer;
  std::string remedy;
};

// Why no node that the pod may use would take it even if it were empty. Nothing where that cannot be told,
// as when a node does not say what its GPUs are. A node that is cordoned or down counts: it may come back.
[[nodiscard]] std::optional<Misfit> WhyItNeverFits(const Snapshot& snapshot, const Pod& pod,
                                                   const NodeWishes& wishes);

}  // namespace allot::inspect
