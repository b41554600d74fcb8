#pragma once

#include <string>
#include <vector>

#include "operator/model/node_wishes.h"

namespace allot::inspect {

struct Exclusion {
  std::string reason;  // The same text for all nodes with the same cause.
  std::string remedy;  // Lacks only the node's name at its end.
};

// All of its labels and taints that keep the pod off the node. A taint's value often names a tenant.
[[nodiscard]] std::vector<Exclusion> Exclusions(const NodeWishes& pod, const NodeTraits& node,
                                                bool with_taint_values = true);

}  // namespace allot::inspect
