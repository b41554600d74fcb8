#pragma once

#include <set>
#include <string>

#include "operator/inspect/saved_objects.h"
#include "operator/model/settings.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// A cluster's objects as they were written. The other commands keep only what the present settings make of
// them, which is too little to read them under others, or to make a pod again.
struct StoredCluster {
  SavedObjects objects;
  std::set<std::string, std::less<>> gang_kinds;  // That it serves, though it may have no object of them.
};

// Lists all that bears on a new pod. A kind that may not be listed counts as empty, but for nodes and pods.
Task<Result<>> ListCluster(Api& api, const Settings& settings, StoredCluster& cluster);

}  // namespace allot::inspect
