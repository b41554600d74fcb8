#pragma once

#include <string>
#include <vector>

#include "operator/explain/snapshot.h"

namespace allot::inspect {

// Whether kubectl would take the word for a kind of workload: "deploy", "jobs", "StatefulSet.apps".
[[nodiscard]] bool MeansWorkload(std::string_view word);

// The pods of a workload, oldest first, from every namespace if `ns` is empty. It goes by what the pods say
// of themselves, so it takes no right to read the workload. Any kind works that owns its pods directly.
[[nodiscard]] std::vector<SeenPodPtr> PodsOfWorkload(const Snapshot& snapshot, std::string_view kind,
                                                     std::string_view name, std::string_view ns);

}  // namespace allot::inspect
