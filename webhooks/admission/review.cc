#include "webhooks/admission/review.h"

#include "operator/base/digest.h"

namespace allot {
namespace {

HttpResponse Answer(JsonView request, Json response) {
  response["uid"] = request["uid"].View();
  return {.body = Dump({{"apiVersion", "admission.k8s.io/v1"},
                        {"kind", "AdmissionReview"},
                        {"response", std::move(response)}})};
}

}  // namespace

HttpResponse Allow(JsonView request, const Approval& approval) {
  Json response = {{"allowed", true}};
  if (!approval.patch.empty()) {
    response["patchType"] = "JSONPatch";
    response["patch"] = Base64Encode(approval.patch.Text());
  }
  if (!approval.warnings.empty()) response["warnings"] = approval.warnings;
  return Answer(request, std::move(response));
}

HttpResponse Deny(JsonView request, const Denial& denial) {
  return Answer(
      request, {{"allowed", false},
                {"status", {{"code", denial.code}, {"reason", denial.reason}, {"message", denial.message}}}});
}

}  // namespace allot
