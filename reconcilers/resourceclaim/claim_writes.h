#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "operator/base/json_value.h"
#include "operator/model/dra.h"

namespace allot {

// A claim's key for a message that the namespace `reader` will see, which is to learn no other's names.
[[nodiscard]] inline std::string ClaimAsSeenBy(const std::string& reader, const std::string& key) {
  return key.starts_with(reader + "/") ? key : "(of another namespace)";
}

// Its finalizers, with kDeleteProtection among them.
[[nodiscard]] std::vector<std::string> ProtectedFinalizers(const ResourceClaim& claim);

// Both fail if the claim has changed. `allocation` is JSON text; an empty `allocation` leaves it.
[[nodiscard]] std::string ClaimStatusPatch(Version version, const std::vector<Json>& consumers,
                                           std::string_view allocation);
// Takes that finalizer and Allot's annotations off a claim that has no allocation.
[[nodiscard]] std::string FreedClaimPatch(const ResourceClaim& claim);

}  // namespace allot
