#pragma once

#include <string>

#include "operator/runtime/http/http_server.h"
#include "reconcilers/caches.h"

namespace allot {

// Answers the AdmissionReview of a reservation's eviction. A reservation that holds a GPU is never evicted:
// the answer is 429, which a drain takes as "try again", and a mark on the reservation has the leader evict
// the GPU's pods and then delete it. Any replica can answer.
Task<HttpResponse> ReviewEviction(Api& api, Cache<Pod>& pods, std::string body);

}  // namespace allot
