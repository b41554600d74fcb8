#pragma once

#include <functional>
#include <string>

#include "operator/ledger/ledger.h"

namespace allot {

// The ResourceClaim that stands for a booked share, as JSON: the object to create, and its allocation.
struct ShareClaim {
  std::string object;
  std::string allocation;
};

// As kube-scheduler would have allocated it. Fails if a device can no longer be claimed. `token` gives 16
// random hexadecimal digits.
[[nodiscard]] Result<ShareClaim> WriteShareClaim(const Ledger& ledger, const Booking& booking,
                                                 std::string_view api_version, const std::string& attempt,
                                                 const std::function<std::string()>& token);

}  // namespace allot
