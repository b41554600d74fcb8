#include "operator/ledger/dra_book.h"

#include <algorithm>

namespace allot {
namespace {

using DeviceMap = std::map<std::string, const DraDevice*>;

bool SameGpu(const DraDevice& partition, const DraDevice& other) {
  if (!partition.counter_set.empty() && partition.counter_set == other.counter_set) return true;
  return !partition.parent_uuid.empty() &&
         (partition.parent_uuid == other.uuid || partition.parent_uuid == other.parent_uuid);
}

// The device that stands for the physical GPU: the whole one if it is published, else its first partition.
const DraDevice* PhysicalOf(const DraDevice* device, const DeviceMap& devices) {
  if (!device->partition) return device;
  const DraDevice* first = nullptr;
  for (const auto& [name, other] : devices) {
    if (!SameGpu(*device, *other)) continue;
    if (!other->partition) return other;
    if (first == nullptr) first = other;
  }
  return first != nullptr ? first : device;
}

std::int64_t PartOf(std::int64_t bytes, std::int64_t total) {
  if (bytes <= 0 || total <= 0) return kMillion;
  return static_cast<std::int64_t>(
      std::min<__int128>(static_cast<__int128>(bytes) * kMillion / total, 2 * kMillion));
}

}  // namespace

std::set<std::string> DraBook::Observe(const ResourceSlicePtr& slice) {
  if (!IsGpuDriver(slice->driver)) return {};
  holdings_.clear();
  const std::string key = KeyOf(slice->driver, slice->pool);
  pools_[key].slices[slice->meta.name] = slice;
  return {key};
}

std::set<std::string> DraBook::Forget(const ResourceSlice& slice) {
  if (!IsGpuDriver(slice.driver)) return {};
  holdings_.clear();
  const std::string key = KeyOf(slice.driver, slice.pool);
  pools_[key].slices.erase(slice.meta.name);
  DropIfEmpty(key);
  return {key};
}

std::set<std::string> DraBook::Observe(const ResourceClaimPtr& claim) {
  std::set<std::string> changed = Forget(*claim);
  claims_[claim->meta.Key()] = claim;
  for (const ResourceClaim::Allocation& result : claim->devices) {
    if (IsGpuDriver(result.driver)) kinds_.insert(result.kind);
  }
  for (const std::string& key : PoolsOf(*claim)) {
    pools_[key].claims[claim->meta.Key()] = claim;
    changed.insert(key);
  }
  return changed;
}

std::set<std::string> DraBook::Forget(const ResourceClaim& claim) {
  holdings_.erase(claim.meta.Key());
  const auto known = claims_.extract(claim.meta.Key());
  if (!known) return {};
  for (const ResourceClaim::Allocation& result : known.mapped()->devices) {
    if (IsGpuDriver(result.driver)) kinds_.erase(kinds_.find(result.kind));
  }
  std::set<std::string> changed = PoolsOf(*known.mapped());
  for (const std::string& key : changed) {
    pools_[key].claims.erase(known.key());
    DropIfEmpty(key);
  }
  return changed;
}

bool DraBook::IsGpuDriver(std::string_view driver) const { return std::ranges::count(drivers_, driver) > 0; }

ResourceClaimPtr DraBook::FindClaim(const std::string& key) const {
  const auto found = claims_.find(key);
  return found == claims_.end() ? nullptr : found->second;
}

std::vector<DraGpu> DraBook::GpusOf(const std::string& pool) const {
  return pools_.contains(pool) ? Survey(pool, pools_.at(pool), nullptr) : std::vector<DraGpu>();
}

std::string DraBook::RivalOf(const ResourceClaim& claim) const {
  for (const ResourceClaim::Allocation& wanted : claim.devices) {
    const auto pool = pools_.find(KeyOf(wanted.driver, wanted.pool));
    if (pool == pools_.end()) continue;
    const auto clashes = [&wanted](const ResourceClaim::Allocation& held) {
      return held.driver == wanted.driver && held.pool == wanted.pool && held.device == wanted.device &&
             !(held.shared && wanted.shared);
    };
    for (const auto& [key, other] : pool->second.claims) {
      if (key != claim.meta.Key() && std::ranges::any_of(other->devices, clashes)) return key;
    }
  }
  return {};
}

std::vector<std::string> DraBook::ClaimsIn(const std::string& pool) const {
  std::vector<std::string> keys;
  if (!pools_.contains(pool)) return keys;
  for (const auto& [key, claim] : pools_.at(pool).claims) keys.push_back(key);
  return keys;
}

Usage DraBook::ChargeOf(const ResourceClaim& claim, std::int64_t parts) const {
  Usage charge;
  if (!claim.allocated) charge.AddGpus({}, ExpectedCharge(claim) / parts);
  const auto [held, fresh] = holdings_.try_emplace(claim.meta.Key());
  for (const std::string& key : fresh ? PoolsOf(claim) : std::set<std::string>()) {
    if (pools_.contains(key))
      std::ranges::move(Survey(key, pools_.at(key), &claim), std::back_inserter(held->second));
    std::erase_if(held->second, [](const DraGpu& gpu) { return gpu.used == 0; });
  }
  for (const DraGpu& gpu : held->second)
    charge.AddGpus({.model = gpu.model, .mib = std::min(gpu.mib, kMaxGpuMib)}, gpu.used / parts);
  return charge;
}

std::vector<DraGpu> DraBook::Survey(const std::string& key, const Pool& pool, const ResourceClaim* only) {
  std::int64_t newest = 0;
  for (const auto& [name, slice] : pool.slices) newest = std::max(newest, slice->generation);
  DeviceMap devices;
  std::string node;
  for (const auto& [name, slice] : pool.slices) {
    if (slice->generation != newest) continue;
    node = slice->node;
    for (const DraDevice& device : slice->devices) devices.emplace(device.name, &device);
  }

  std::map<std::string, DraGpu> gpus;
  std::map<std::string, std::int64_t> bytes;  // Of each physical GPU.
  for (const auto& [name, device] : devices) {
    const DraDevice& physical = *PhysicalOf(device, devices);
    // With no whole device to say how large the GPU is, its partitions do.
    std::int64_t& total = bytes[physical.name] +=
        physical.partition || device == &physical ? device->bytes : 0;
    gpus[physical.name] = {node,
                           key,
                           KeyOf(key, physical.name),
                           physical.partition ? physical.parent_uuid : physical.uuid,
                           physical.model,
                           total / kMebibyte};
  }

  std::set<std::string> taken;
  for (const auto& [claim_key, claim] : pool.claims) {
    if (only != nullptr && only->meta.uid != claim->meta.uid) continue;
    for (const ResourceClaim::Allocation& result : claim->devices) {
      if (KeyOf(result.driver, result.pool) != key) continue;
      const auto known = devices.find(result.device);  // An allocation can outlive its slice.
      const DraDevice* device = known == devices.end() ? nullptr : known->second;
      const std::string& name = device != nullptr ? PhysicalOf(device, devices)->name : result.device;
      DraGpu& gpu = gpus.try_emplace(name, DraGpu{node, key, KeyOf(key, name)}).first->second;
      if (std::ranges::count(gpu.claims, claim_key) == 0) gpu.claims.push_back(claim_key);
      if (!result.shared && !taken.insert(result.device).second) {
        gpu.oversubscribed = true;
        continue;
      }
      gpu.used += PartOf(result.shared ? result.bytes : device != nullptr ? device->bytes : 0, bytes[name]);
      gpu.oversubscribed = gpu.oversubscribed || gpu.used > kMillion;
      gpu.used = std::min(gpu.used, kMillion);
    }
  }

  std::vector<DraGpu> all;
  all.reserve(gpus.size());
  for (auto& [name, gpu] : gpus) all.push_back(std::move(gpu));
  return all;
}

std::set<std::string> DraBook::PoolsOf(const ResourceClaim& claim) const {
  std::set<std::string> keys;
  for (const ResourceClaim::Allocation& result : claim.devices) {
    if (IsGpuDriver(result.driver)) keys.insert(KeyOf(result.driver, result.pool));
  }
  return keys;
}

void DraBook::DropIfEmpty(const std::string& key) {
  if (const Pool& pool = pools_[key]; pool.slices.empty() && pool.claims.empty()) pools_.erase(key);
}

}  // namespace allot
