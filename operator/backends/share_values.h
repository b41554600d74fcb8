#pragma once

#include <map>
#include <string>

#include "operator/backends/rules.h"
#include "operator/ledger/ledger.h"

// What every sharing container is told of its share, on any backend. A pod's variables are fixed before it
// has a GPU, so they refer to annotations that its Binding brings.
namespace allot {

void WireShareValues(const GpuRequest& request, Wiring& wiring);
// Those annotations. Where the GPU's size is unknown, there is none for the MiB.
[[nodiscard]] std::map<std::string, std::string> ShareValuesOf(const Ledger& ledger, const Booking& booking);
// The same at admission, for a pod that will have all of a device of that size.
void StampShareValues(std::int64_t mib, Wiring& wiring);
[[nodiscard]] bool IsShareValue(std::string_view annotation);

}  // namespace allot
