#include "reconcilers/resourceclaim/claims.h"

#include <algorithm>

#include "operator/base/log.h"
#include "operator/model/keys.h"
#include "reconcilers/resourceclaim/claim_writes.h"

namespace allot {

Claims::Claims(Context& context)
    : context_(context),
      users_(context.caches.pods,
             [](const Pod& pod) {
               std::vector<std::string> keys;
               keys.reserve(pod.claims.size());
               for (const ClaimRef& claim : pod.claims) keys.push_back(KeyOf(pod.meta.ns, claim.object));
               return keys;
             }),
      queue_(context.loop, "resourceclaim", 8,
             [this](std::string key) { return Reconcile(std::move(key)); }) {
  subscriptions_.push_back(
      context.caches.claims.Subscribe([this](const ResourceClaimPtr&, const ResourceClaimPtr& claim) {
        if (claim && (claim->abandoned || claim->Unreserved())) queue_.Add(claim->meta.Key());
      }));
  subscriptions_.push_back(
      context.caches.slices.Subscribe([this](const ResourceSlicePtr&, const ResourceSlicePtr& slice) {
        if (slice) NoteDriver(slice->driver);
      }));
}

void Claims::NoteDriver(const std::string& driver) {
  if (!drivers_seen_.insert(driver).second || context_.cluster.ledger.dra().IsGpuDriver(driver)) return;
  if (Lower(driver).find("gpu") == std::string::npos) return;
  log::Warning(
      "a DRA driver looks like a GPU driver, but is not in the setting dra.drivers, so its devices are not "
      "counted",
      {{"driver", driver}});
}

Task<Reconciled> Claims::Reconcile(std::string key) {
  Cache<ResourceClaim>& claims = context_.caches.claims;
  const ResourceClaimPtr claim = claims.Find(key);
  if (!claim) co_return Next::OnChange();
  const Use use = UseOf(*claim);
  if (!claim->abandoned) {
    // The bind may have failed with no leader there to mark the claim.
    if (!claim->Unreserved()) co_return Next::OnChange();
    if (use != Use::kWanted) co_return Next::After(5s);
    const Written marked =
        co_await claims.Patch(MarkAbandoned(MetadataPatch::IfUnchanged(claim->meta), *claim));
    co_return marked.Outcome("marking claim").map(Next::OnChange);
  }
  const bool in_use = use == Use::kBound;
  if (use == Use::kBeingBound || (!in_use && !claim->consumers.empty())) co_return Next::After(1s);

  Written written;
  if (in_use) {
    written = co_await claims.Patch(MetadataPatch::For(claim->meta).Annotate(keys::kAbandoned, std::nullopt));
  } else if (claim->allocated) {
    // A successor binds only a pod that has the claim reserved, and to reserve it makes the write fail.
    if (Result<> leading = co_await context_.elector.Confirm(); !leading) co_return Fail(leading);
    written =
        co_await claims.Patch(claim->meta, ClaimStatusPatch(claim->meta.version, {}, "null"), "/status");
  } else {
    written = co_await claims.Patch(claim->meta, FreedClaimPatch(*claim));
  }
  co_return written.Outcome("writing claim").map(Next::OnChange);
}

Task<Result<>> Claims::Abandon(PodPtr pod) {
  for (const ClaimRef& ref : pod->claims) {
    if (ref.object.empty()) continue;
    if (Result<> read = co_await context_.caches.claims.Fetch(pod->meta.ns, ref.object); !read)
      co_return read;
    const ResourceClaimPtr claim = context_.caches.claims.Find(KeyOf(pod->meta.ns, ref.object));
    if (!claim || !claim->freed_with_pods) continue;
    if (std::ranges::count(claim->consumers, pod->meta.uid) != 1 || UseOf(*claim) == Use::kBound) continue;
    const Written marked =
        co_await context_.caches.claims.Patch(MarkAbandoned(MetadataPatch::For(claim->meta), *claim));
    if (!marked.ok()) co_return marked.Outcome("marking claim");
  }
  co_return Result<>();
}

// A claim that turned out dearer than it looked keeps its price, so that its pod waits for that much.
MetadataPatch Claims::MarkAbandoned(MetadataPatch patch, const ResourceClaim& claim) const {
  const std::int64_t charge = context_.ledger.dra().ChargeOf(claim).Of("gpu");
  if (charge > ExpectedCharge(claim)) patch.Annotate(keys::kLastCharge, FormatAmount("gpu", charge));
  return patch.Annotate(keys::kAbandoned, "true");
}

Claims::Use Claims::UseOf(const ResourceClaim& claim) const {
  Use use = Use::kNone;
  for (const PodPtr& pod : users_.Find(claim.meta.Key())) {
    if (context_.ledger.IsAt(pod->meta.uid, Stage::kBound)) return Use::kBound;
    // kube-scheduler unreserves when its bind call fails, though the request may still be on its way.
    const bool requested = !context_.requests_by_pod.Find(pod->meta.Key()).empty();
    if (requested || context_.ledger.IsAt(pod->meta.uid, Stage::kRequested)) use = Use::kBeingBound;
    if (pod->scheduling && pod->bindable()) use = std::max(use, Use::kWanted);
  }
  return use;
}

}  // namespace allot
