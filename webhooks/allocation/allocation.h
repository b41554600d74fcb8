#pragma once

#include <string>

#include "operator/runtime/http/http_server.h"
#include "reconcilers/caches.h"

namespace allot {

// Answers the AdmissionReview of another scheduler's write of a claim's allocation. It refuses only what that
// scheduler would not have chosen had it seen Allot's shares, so its next try passes. Any replica can answer.
// See DraDriver for the other half.
Task<HttpResponse> ReviewAllocation(Caches& caches, const Settings& settings, std::string body);

}  // namespace allot
