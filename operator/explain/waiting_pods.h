#pragma once

#include <vector>

#include "operator/explain/explain.h"

namespace allot::inspect {

// The unbound pods that Allot schedules or that ask for a GPU, gated or not. The oldest first.
[[nodiscard]] std::vector<SeenPodPtr> WaitingPods(const Snapshot& snapshot);

// An answer for each of the pods. Most take a pass over all nodes, and after `most_passes` of those the cause
// is left empty. The members of a gang have one answer.
[[nodiscard]] std::vector<Explanation> ExplainEach(Snapshot& snapshot, const std::vector<SeenPodPtr>& pods,
                                                   std::size_t most_passes);

}  // namespace allot::inspect
