#include "operator/placement/device_fit.h"

#include <algorithm>

namespace allot {
namespace {

using DeviceRequest = ResourceClaim::Request;

// Null for one that has not been seen.
std::vector<ResourceClaimPtr> ClaimsOf(const Ledger& ledger, const Pod& pod) {
  std::vector<ResourceClaimPtr> claims;
  claims.reserve(pod.claims.size());
  for (const ClaimRef& ref : pod.claims)
    claims.push_back(ledger.dra().FindClaim(KeyOf(pod.meta.ns, ref.object)));
  return claims;
}

bool IsForGpus(const Ledger& ledger, const NodeBook& book, const DeviceRequest& request) {
  return request.any_gpu || ledger.dra().ServesKind(request.kind) ||
         std::ranges::any_of(book.dra_gpus, [&](const DraGpu& gpu) {
           return ledger.dra().MayServe(gpu, request.device_class);
         });
}

bool HasShares(const NodeBook& book, const DraGpu& card) {
  const Gpu* gpu = book.Find(card.device.uuid);
  return gpu != nullptr && gpu->HasGrants();
}

// The devices that kube-scheduler has yet to allocate for the pods that have a place on the node.
std::int64_t Promised(const Ledger& ledger, const NodeBook& book, std::set<ResourceClaimPtr> counted,
                      bool vouched) {
  std::int64_t promised = 0;
  for (const Booking* other : book.bookings) {
    if (other->stage == Stage::kBound && other->pod->bound()) continue;
    promised += book.node && book.node->backend->uses_claims ? other->pod->requests.gpus : 0;
    for (const ResourceClaimPtr& claim : ClaimsOf(ledger, *other->pod)) {
      if (!claim || claim->allocated || !counted.insert(claim).second) continue;
      // One GPU may serve many requests that have selectors, so those count only where they were counted.
      const bool was_counted = !vouched || other->stage == Stage::kNominated;
      for (const DeviceRequest& request : claim->requests)
        promised += request.any_gpu || (was_counted && IsForGpus(ledger, book, request)) ? request.count : 0;
    }
  }
  return promised;
}

// The devices of one node that are free, or will be since the pods of their claims are not in the ledger.
struct Supply {
  Supply(const Ledger& ledger, const NodeBook& book, const std::vector<ResourceClaimPtr>& own) {
    std::set<ResourceClaimPtr> ending;
    const auto ends = [&](const std::string& key) {
      const ResourceClaimPtr claim = ledger.dra().FindClaim(key);
      if (claim->Outlasts() || !ledger.accounts().UsersOf(key).empty() || std::ranges::count(own, claim) > 0)
        return false;
      ending.insert(claim);
      return true;
    };
    for (const DraGpu& gpu : book.dra_gpus) {
      const bool shared = HasShares(book, gpu);
      whole += std::ranges::count_if(gpu.claims, ends) == std::ssize(gpu.claims) && !shared ? 1 : 0;
      unfilled += gpu.used < kMillion ? 1 : 0;
    }
    for (const ResourceClaimPtr& claim : ending) {
      for (const ResourceClaim::Allocation& device : claim->devices) ++by_kind[device.kind];
    }
  }

  std::int64_t whole = 0;
  std::int64_t unfilled = 0;                    // GPUs with room, which may or may not serve a selector.
  std::map<std::size_t, std::int64_t> by_kind;  // Those being freed, by the kind of request that they served.
};

}  // namespace

bool HasDevicesFor(const Ledger& ledger, const NodeBook& book, const Pod& pod, bool vouched) {
  const std::vector<ResourceClaimPtr> own = ClaimsOf(ledger, pod);
  // kube-scheduler offered the node without knowing of these shares, and may take all of their GPU for any
  // selector.
  const auto looks_free = [&book](const DraGpu& gpu) {
    return HasShares(book, gpu) &&
           (gpu.claims.empty() || !book.Find(gpu.device.uuid)->HasTenantAt(Stage::kBound));
  };
  const bool hidden = std::ranges::any_of(book.dra_gpus, looks_free);
  std::int64_t promised = Promised(ledger, book, {own.begin(), own.end()}, vouched && !hidden);
  if (vouched && promised == 0 && !hidden) return true;

  Supply supply(ledger, book, own);
  for (const ResourceClaimPtr& claim : own) {
    if (!claim) continue;
    if (claim->allocated && !claim->node.empty() && claim->node != book.name) return false;
    for (const DeviceRequest& request :
         claim->allocated ? std::span<const DeviceRequest>() : claim->requests) {
      if (!IsForGpus(ledger, book, request)) continue;
      promised += request.count;
      if (promised >
          (request.any_gpu || hidden ? supply.whole : supply.unfilled + supply.by_kind[request.kind]))
        return false;
    }
  }
  return true;
}

std::int64_t SpareDevices(const Ledger& ledger, const NodeBook& book) {
  const auto empty = [](const Gpu& gpu) { return gpu.used.slots == 0 && !gpu.is_group && !gpu.Closed(); };
  return std::ranges::count_if(book.gpus, empty) - Promised(ledger, book, {}, /*vouched=*/false);
}

bool CanCountDevices(const Ledger& ledger, const NodeBook& book, const Pod& pod) {
  const bool filled =
      std::ranges::all_of(book.dra_gpus, [](const DraGpu& gpu) { return gpu.used >= kMillion; });
  const auto countable = [&](const DeviceRequest& request) {
    return request.any_gpu || (filled && IsForGpus(ledger, book, request));
  };
  return std::ranges::all_of(ClaimsOf(ledger, pod), [&](const ResourceClaimPtr& claim) {
    if (!claim) return false;
    return claim->allocated ? claim->node == book.name
                            : !claim->intricate && std::ranges::all_of(claim->requests, countable);
  });
}

}  // namespace allot
