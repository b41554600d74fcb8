#include "webhooks/admission/review.h"

#include "operator/base/digest.h"
#include "operator/base/json_value.h"
#include "operator/base/json_writer.h"

namespace allot {
namespace {

template <typename WriteRest>
HttpResponse Answer(JsonView request, WriteRest write_rest) {
  JsonWriter review;
  review.Object().Field("apiVersion", "admission.k8s.io/v1").Field("kind", "AdmissionReview");
  write_rest(review.Text("response").Object().Field("uid", request["uid"].View()));
  return {.body = review.EndObject().EndObject().Done()};
}

}  // namespace

HttpResponse Allow(JsonView request, const Approval& approval) {
  return Answer(request, [&approval](JsonWriter& response) {
    response.Text("allowed").Raw("true");
    if (!approval.patch.empty())
      response.Field("patchType", "JSONPatch").PlainField("patch", Base64Encode(approval.patch.Text()));
    if (!approval.warnings.empty()) response.Text("warnings").Raw(Dump(approval.warnings));
  });
}

HttpResponse Deny(JsonView request, const Denial& denial) {
  const Json status = {{"code", denial.code}, {"reason", denial.reason}, {"message", denial.message}};
  return Answer(request, [&status](JsonWriter& response) {
    response.Text("allowed").Raw("false").Text("status").Raw(Dump(status));
  });
}

}  // namespace allot
