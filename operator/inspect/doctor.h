#pragma once

#include <string>
#include <vector>

#include "operator/explain/snapshot.h"
#include "operator/inspect/checkup.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// Looks at all that Allot needs of a cluster. Its one write is a dry run of a pod in `ns`, which is not
// stored. A check that the caller may not make is a warning.
[[nodiscard]] Task<std::vector<Checkup>> Examine(Api& api, const Snapshot& snapshot, std::string ns);

}  // namespace allot::inspect
