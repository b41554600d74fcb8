#pragma once

#include <string>

#include "test/harness/cluster/http.h"
#include "test/harness/cluster/process.h"

namespace allot::test {

struct AdmissionCost {
  double cpu_us = 0;  // For one review.
  double per_second = 0;
  double load = 0;
};

// The AdmissionReview of a half-GPU pod for KAI's scheduler.
[[nodiscard]] std::string BuiltInReview();

// Posts the review on 16 keep-alive TLS connections: a second to warm up, then five that count. Throws unless
// every reply allows the pod with a patch.
[[nodiscard]] AdmissionCost MeasureAdmission(const Daemon& process, const LoopbackServer& webhook,
                                             const std::string& path, const std::string& review);

}  // namespace allot::test
