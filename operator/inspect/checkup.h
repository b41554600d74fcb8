#pragma once

#include <string>

#include "operator/runtime/http/transport.h"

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

}  // namespace allot::inspect
