#pragma once

#include <functional>
#include <string>

#include "operator/runtime/http/http_server.h"
#include "reconcilers/caches.h"

namespace allot {

// Answers an AdmissionReview of a Queue that is stored or deleted: always yes, with a warning for each slip.
// `books` gives a Cluster that is fed from those caches, and need last only until the next await.
[[nodiscard]] Task<HttpResponse> ReviewQueue(Caches& caches, std::function<const Cluster&()> books,
                                             std::string body);

}  // namespace allot
