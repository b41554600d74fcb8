#include "webhooks/allocation/allocation.h"

#include "operator/backends/dra/claims.h"
#include "operator/runtime/http/http_wire.h"
#include "webhooks/admission/review.h"

namespace allot {
namespace {

// The claims of the pools in which that one is to be allocated, if a share is among them.
std::vector<ResourceClaimPtr> NeighboursOf(const ResourceClaim& claim, const Cache<ResourceClaim>& claims) {
  const auto in_one_pool = [](const ResourceClaim::Allocation& a, const ResourceClaim::Allocation& b) {
    return a.pool == b.pool && a.driver == b.driver;
  };
  std::vector<ResourceClaimPtr> neighbours;
  claims.ForEach([&](const ResourceClaimPtr& other) {
    if (std::ranges::find_first_of(other->devices, claim.devices, in_one_pool) != other->devices.end())
      neighbours.push_back(other);
  });
  const auto is_share = [](const ResourceClaimPtr& other) { return !other->share_of.uid.empty(); };
  return std::ranges::any_of(neighbours, is_share) ? neighbours : std::vector<ResourceClaimPtr>();
}

// Nothing if one of its devices is not known.
std::optional<bool> HasRival(const ResourceClaim& claim, const Caches& caches, const Settings& settings) {
  const std::vector<ResourceClaimPtr> neighbours = NeighboursOf(claim, caches.claims);
  if (neighbours.empty()) return false;
  DraBook book(settings.dra.drivers);
  caches.slices.ForEach([&](const ResourceSlicePtr& slice) {
    if (std::ranges::count(claim.devices, slice->pool, &ResourceClaim::Allocation::pool) > 0)
      book.Observe(slice);
  });
  for (const ResourceClaimPtr& other : neighbours) book.Observe(other);
  for (const ResourceClaim::Allocation& wanted : claim.devices) {
    const DraPool* pool = book.FindPool(KeyOf(wanted.driver, wanted.pool));
    if (pool != nullptr && pool->Find(wanted.device) == nullptr) return std::nullopt;
  }
  return !book.RivalOf(claim).empty();
}

}  // namespace

Task<HttpResponse> ReviewAllocation(Caches& caches, const Settings& settings, std::string body) {
  const JsonDocument review(body);
  const JsonView request = review["request"];
  if (!request["uid"].IsString() || !request["object"].IsObject())
    co_return PlainResponse(400, "the body is not an AdmissionReview with a uid and an object");
  // An error leaves it to the webhook's failure policy.
  if (const Result<> current = co_await caches.claims.Reach(ReadVersion(request["oldObject"])); !current)
    co_return PlainResponse(503, current.error());
  if (HasRival(ReadResourceClaim(request["object"], settings), caches, settings) == false)
    co_return Allow(request, {});
  co_return Deny(request,
                 {409, "DeviceInUse",
                  "the device has no room for this claim beside a share that Allot has just allocated"});
}

}  // namespace allot
