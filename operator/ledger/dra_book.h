#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "operator/ledger/dra_pool.h"
#include "operator/model/pod.h"
#include "operator/model/usage.h"

namespace allot {

// What one claim takes of one card.
struct DraHolding {
  ResourceClaimPtr claim;  // Null for what claims on other cards keep from being used.
  std::string partition;
  GpuMemory memory = 0;
  int slots = 1;
  bool firm = false;     // It stays whatever becomes of the pods in the ledger.
  bool counted = false;  // By the NodeBook: it is in Gpu::used.
};

// One physical GPU of a DRA driver, its partitions folded into it.
struct DraGpu {
  std::string node;
  std::string pool;  // "<driver>/<pool>"
  std::string id;    // "<driver>/<pool>/<device>"
  std::string uuid;
  Device device;                    // It has no layout if only an allocation still names it.
  std::string obstacle;             // Why no share may claim its first device.
  std::int64_t used = 0;            // Millionths of the GPU.
  std::vector<std::string> claims;  // Keys.
  std::vector<DraHolding> holdings;
  bool oversubscribed = false;  // Allocated twice, or beyond its capacity.
};

// In millionths of a GPU. How a class's selectors are met, and which alternative is taken, shows only in an
// allocation, so this may be too little.
[[nodiscard]] inline std::int64_t ExpectedCharge(const ResourceClaim& claim) {
  return std::max(claim.gpus_wanted * kMillion, claim.last_charge);
}

// The ledger's record of what DRA drivers publish, and of the claims on it. A device is in use while any
// claim's allocation names it, whatever reservedFor says, and counts once however many do.
class DraBook {
 public:
  using Pools = std::set<std::string>;  // Their keys.

  // With no classes, shares use those that the drivers install.
  explicit DraBook(std::vector<std::string> gpu_drivers, std::vector<std::string> share_classes = {});

  // Each gives the pools that it has changed.
  Pools Observe(const ResourceSlicePtr& slice);
  Pools Forget(const ResourceSlice& slice);
  Pools Observe(const DeviceClassPtr& device_class);
  Pools Forget(const DeviceClass& device_class);
  Pools Observe(const DeviceTaintRulePtr& rule);
  Pools Forget(const DeviceTaintRule& rule);
  Pools Observe(const ResourceClaimPtr& claim);
  Pools Forget(const ResourceClaim& claim);
  // A pod that is yet to be bound keeps the claims that are reserved for it, though it has no entry.
  Pools SetAwaited(const Pod& pod, bool awaited);

  [[nodiscard]] bool IsGpuDriver(std::string_view driver) const;
  // Whether some class lets kube-scheduler serve nvidia.com/gpu with a claim.
  [[nodiscard]] bool ServesWholeGpus() const;
  // Whether kube-scheduler may have devices to allocate for the pod.
  [[nodiscard]] bool MayAllocateFor(const Pod& pod) const {
    return !pod.claims.empty() || (pod.requests.gpus > 0 && ServesWholeGpus());
  }
  [[nodiscard]] ResourceClaimPtr FindClaim(const std::string& key) const;
  [[nodiscard]] const DraPool* FindPool(const std::string& key) const;
  [[nodiscard]] std::vector<DraGpu> GpusOf(const std::string& pool) const;
  // The key of a claim beside which this one's allocation is not valid, or empty. These are kube-scheduler's
  // own rules: one device held outright, a capacity passed, or a counter overdrawn.
  [[nodiscard]] std::string RivalOf(const ResourceClaim& claim) const;
  // The pools in which it holds a GPU.
  [[nodiscard]] Pools PoolsOf(const ResourceClaim& claim) const;
  [[nodiscard]] std::vector<std::string> ClaimsIn(const std::string& pool) const;
  // Whether some GPU has been allocated to a request of that kind.
  [[nodiscard]] bool ServesKind(std::size_t kind) const { return kinds_.contains(kind); }
  // Whether the class selects a device of that GPU, or has selectors that cannot be judged.
  [[nodiscard]] bool MayServe(const DraGpu& gpu, const std::string& device_class) const;
  // What the claim holds, or if it is not allocated, is expected to. Or one of so many equal parts of that.
  [[nodiscard]] Usage ChargeOf(const ResourceClaim& claim, std::int64_t parts = 1) const;

 private:
  struct Pool {
    std::map<std::string, ResourceSlicePtr> slices;
    std::map<std::string, ResourceClaimPtr> claims;
    mutable std::shared_ptr<const DraPool> cards;  // Null until they are next asked for.
  };

  [[nodiscard]] const DraPool& CardsOf(const std::string& key, const Pool& pool) const;
  // With `only`, as if no other claim existed.
  [[nodiscard]] std::vector<DraGpu> Survey(const std::string& key, const Pool& pool,
                                           const ResourceClaim* only) const;
  [[nodiscard]] std::string RivalFor(const ResourceClaim& claim,
                                     const ResourceClaim::Allocation& wanted) const;
  void CloseStarvedCards(const std::string& key, const Pool& pool, std::vector<DraGpu>& gpus) const;
  Pools ChangePool(const std::string& key);
  Pools ChangeRules();
  void DropIfEmpty(const std::string& key);

  std::vector<std::string> drivers_;
  DraRules rules_;
  std::map<std::string, Pool> pools_;  // By "<driver>/<pool>".
  std::map<std::string, ResourceClaimPtr> claims_;
  std::set<std::string> awaited_;                                // UIDs of pods.
  std::multiset<std::size_t> kinds_;                             // Of the allocations of GPUs.
  mutable std::map<std::string, std::vector<DraGpu>> holdings_;  // Remembered answers, by claim.
};

}  // namespace allot
