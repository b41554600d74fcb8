#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "operator/model/dra.h"
#include "operator/model/usage.h"

namespace allot {

// One physical GPU of a DRA driver, its partitions folded into it.
struct DraGpu {
  std::string node;
  std::string pool;  // "<driver>/<pool>"
  std::string id;    // "<driver>/<pool>/<device>"
  std::string uuid;
  std::string model;
  std::int64_t mib = 0;
  std::int64_t used = 0;            // Millionths of the GPU.
  std::vector<std::string> claims;  // Keys.
  bool oversubscribed = false;      // Allocated twice, or beyond its capacity.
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
  explicit DraBook(std::vector<std::string> gpu_drivers) : drivers_(std::move(gpu_drivers)) {}

  // Each gives the keys of the pools that it has changed.
  std::set<std::string> Observe(const ResourceSlicePtr& slice);
  std::set<std::string> Forget(const ResourceSlice& slice);
  std::set<std::string> Observe(const ResourceClaimPtr& claim);
  std::set<std::string> Forget(const ResourceClaim& claim);

  [[nodiscard]] bool IsGpuDriver(std::string_view driver) const;
  [[nodiscard]] ResourceClaimPtr FindClaim(const std::string& key) const;
  [[nodiscard]] std::vector<DraGpu> GpusOf(const std::string& pool) const;
  // The key of another claim that holds one of this claim's devices outright, or empty.
  [[nodiscard]] std::string RivalOf(const ResourceClaim& claim) const;
  // The keys of the pools in which it holds a GPU.
  [[nodiscard]] std::set<std::string> PoolsOf(const ResourceClaim& claim) const;
  [[nodiscard]] std::vector<std::string> ClaimsIn(const std::string& pool) const;
  // Whether some GPU has been allocated to a request of that kind.
  [[nodiscard]] bool ServesKind(std::size_t kind) const { return kinds_.contains(kind); }
  // What the claim holds, or if it is not allocated, is expected to. Or one of so many equal parts of that.
  [[nodiscard]] Usage ChargeOf(const ResourceClaim& claim, std::int64_t parts = 1) const;

 private:
  struct Pool {
    std::map<std::string, ResourceSlicePtr> slices;
    std::map<std::string, ResourceClaimPtr> claims;
  };
  // With `only`, as if no other claim existed.
  [[nodiscard]] static std::vector<DraGpu> Survey(const std::string& key, const Pool& pool,
                                                  const ResourceClaim* only);

  void DropIfEmpty(const std::string& key);

  std::vector<std::string> drivers_;
  std::map<std::string, Pool> pools_;  // By "<driver>/<pool>".
  std::map<std::string, ResourceClaimPtr> claims_;
  std::multiset<std::size_t> kinds_;                             // Of the allocations of GPUs.
  mutable std::map<std::string, std::vector<DraGpu>> holdings_;  // Remembered answers, by claim.
};

}  // namespace allot
