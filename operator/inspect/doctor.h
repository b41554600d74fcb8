#pragma once

#include <string>
#include <vector>

#include "operator/explain/snapshot.h"
#include "operator/runtime/kube/api.h"

namespace allot::inspect {

// One line of `allot doctor`.
struct Checkup {
  enum class Outcome { kOk, kWarning, kFailure };

  Outcome outcome = Outcome::kOk;
  std::string detail;
  std::string fix;
  std::string name;
};

// For a check whose read failed.
[[nodiscard]] inline Checkup Unchecked(const ApiResponse& reply) {
  return {Checkup::Outcome::kWarning, "could not be checked: " + reply.Message(),
          reply.status == 403 ? "run this as an administrator" : "try again"};
}

// Looks at all that Allot needs of a cluster. Its one write is a dry run of a pod in `ns`, which is not
// stored. A check that the caller may not make is a warning.
[[nodiscard]] Task<std::vector<Checkup>> Examine(Api& api, const Snapshot& snapshot, std::string ns);

// Runs a real sharing pod in `ns`, compares the GPU that it saw with the one that it was booked, and deletes
// it.
Task<Checkup> CheckCanary(Api& api, const Settings& settings, std::string ns, Duration timeout);

// One of those that Examine makes.
[[nodiscard]] Checkup CheckDra(const Snapshot& snapshot);

}  // namespace allot::inspect
