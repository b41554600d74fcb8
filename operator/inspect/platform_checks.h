#pragma once

#include <optional>
#include <tl/expected.hpp>

#include "operator/explain/snapshot.h"
#include "operator/inspect/checkup.h"
#include "operator/runtime/kube/api.h"

// The doctor's checks of whether Allot's settings suit the nodes.
namespace allot::inspect {

// What the GPU Operator's ClusterPolicy calls for, if there is one; or the reply that failed.
Task<tl::expected<std::optional<Injection>, ApiResponse>> ReadOperatorInjection(Api& api);
[[nodiscard]] Checkup CheckInjection(const Settings& settings, std::optional<Injection> followed);

[[nodiscard]] Checkup CheckNodePlatforms(const Snapshot& snapshot, Injection injection);
[[nodiscard]] Checkup CheckTaints(const Snapshot& snapshot);
[[nodiscard]] Checkup CheckReservations(const Snapshot& snapshot);
Task<Checkup> CheckDrains(Api& api, const Snapshot& snapshot);

}  // namespace allot::inspect
