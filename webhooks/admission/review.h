#pragma once

#include <string>
#include <vector>

#include "operator/base/json_patch.h"
#include "operator/runtime/http/http_server.h"

// The answers to an AdmissionReview's `request`.
namespace allot {

struct Approval {
  JsonPatch patch;
  std::vector<std::string> warnings;
};

// Clients act on the code and the reason, as on those of any other error.
struct Denial {
  int code = 400;
  std::string_view reason;
  std::string message;
};

[[nodiscard]] HttpResponse Allow(JsonView request, const Approval& approval);
[[nodiscard]] HttpResponse Deny(JsonView request, const Denial& denial);

}  // namespace allot
