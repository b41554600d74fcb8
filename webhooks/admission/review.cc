#include "webhooks/admission/review.h"

#include <fmt/core.h>

#include "operator/base/digest.h"

namespace allot {
namespace {

HttpResponse Answer(JsonView request, std::string_view fields) {
  return {.body = fmt::format(
              R"({{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{{"uid":{},{}}}}})",
              JsonString(request["uid"].View()), fields)};
}

}  // namespace

HttpResponse Allow(JsonView request, const Approval& approval) {
  std::string json = R"("allowed":true)";
  if (!approval.patch.empty())
    json += fmt::format(R"(,"patchType":"JSONPatch","patch":"{}")", Base64Encode(approval.patch.Json()));
  for (const std::string& warning : approval.warnings)
    json.append(&warning == approval.warnings.data() ? R"(,"warnings":[)" : ",").append(JsonString(warning));
  return Answer(request, approval.warnings.empty() ? json : json + "]");
}

HttpResponse Deny(JsonView request, const Denial& denial) {
  return Answer(request, fmt::format(R"("allowed":false,"status":{{"code":{},"reason":{},"message":{}}})",
                                     denial.code, JsonString(denial.reason), JsonString(denial.message)));
}

}  // namespace allot
