#include "webhooks/eviction/eviction.h"

#include "operator/model/keys.h"
#include "operator/runtime/http/http_wire.h"
#include "reconcilers/eviction/vacator.h"
#include "webhooks/admission/review.h"

namespace allot {

Task<HttpResponse> ReviewEviction(Api& api, Cache<Pod>& pods, std::string body) {
  const JsonDocument review(body);
  const JsonView request = review["request"];
  if (!request["uid"].IsString() || request["name"].View().empty())
    co_return PlainResponse(400, "the body is not an AdmissionReview with a uid and a name");
  const std::string ns = request["namespace"].Str();
  const std::string name = request["name"].Str();
  if (const Result<> read = co_await pods.Fetch(ns, name); !read)
    co_return Deny(request, {429, "TooManyRequests", read.error()});

  const PodPtr pod = pods.Find(KeyOf(ns, name));
  // Were this allowed, it could hit a successor of the same name.
  if (!pod) co_return Deny(request, {404, "NotFound", fmt::format("pod {} not found", Quote(name))});
  if (!pod->reservation || !pod->alive()) co_return Allow(request, {});

  const WallTime now = api.loop().WallNow();
  const bool dry_run = request["dryRun"].IsTrue() || request["object"]["deleteOptions"]["dryRun"].Size() > 0;
  if (!dry_run && now - pod->reservation->vacate.value_or(WallTime()) > kVacateLifetime / 6) {
    co_await pods.Patch(MetadataPatch::For(pod->meta).Annotate(keys::kVacate, FormatTime(now)));
  }
  co_return Deny(request,
                 {429, "TooManyRequests",
                  "this pod holds a GPU that other pods share: Allot evicts those, and then deletes it"});
}

}  // namespace allot
