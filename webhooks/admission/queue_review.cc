#include "webhooks/admission/queue_review.h"

#include "crds/queue_codec.h"
#include "operator/explain/queue_slips.h"
#include "operator/runtime/http/http_wire.h"
#include "webhooks/admission/review.h"

namespace allot {

Task<HttpResponse> ReviewQueue(Caches& caches, std::function<const Cluster&()> books, std::string body) {
  const JsonDocument review(body);
  const JsonView request = review["request"];
  const bool deleted = request["operation"].View() == "DELETE";
  const JsonView object = request[deleted ? "oldObject" : "object"];
  if (!request["uid"].IsString() || !object.IsObject())
    co_return PlainResponse(400, "the body is not an AdmissionReview with a uid and an object");
  const auto queue = std::make_shared<const Queue>(ReadQueue(object));
  // It may be the document before this one in the same file.
  if (!deleted && IsLabelName(queue->parent)) std::ignore = co_await caches.FetchQueue(queue->parent);
  Approval approval;
  for (const inspect::QueueSlip& slip : deleted ? inspect::SlipsOfDeleting(books(), queue->meta.name)
                                                : inspect::SlipsOfStoring(books(), queue))
    approval.warnings.push_back(slip.Text());
  co_return Allow(request, approval);
}

}  // namespace allot
