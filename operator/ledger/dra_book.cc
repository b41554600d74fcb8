#include "operator/ledger/dra_book.h"

#include <algorithm>

namespace allot {
namespace {

using Allocation = ResourceClaim::Allocation;

// All of it, if either is unknown.
std::int64_t PartOf(std::int64_t bytes, std::int64_t total) {
  if (bytes <= 0 || total <= 0) return kMillion;
  return static_cast<std::int64_t>(
      std::min<__int128>(static_cast<__int128>(bytes) * kMillion / total, 2 * kMillion));
}

// Adds what an allocation of that device takes of its card.
void Take(DraGpu& gpu, const DraPool::Card& card, const DraDevice& device, const Allocation& result,
          DraHolding holding) {
  const std::int64_t bytes = result.Consumed("memory");
  if (const Partition* partition = card.device.layout->Find(device.name)) {
    const std::int64_t size = result.shared && bytes > 0 ? bytes : partition->mib * kMebibyte;
    gpu.used += size > 0 ? PartOf(size, card.bytes) : partition->millionths;
    holding.partition = partition->name;
    holding.memory = partition->mib > 0 ? FromMib((size + kMebibyte - 1) / kMebibyte)
                                        : partition->millionths * (card.device.Capacity() / kMillion);
  } else if (result.shared) {
    gpu.used += PartOf(bytes, card.bytes);
    holding.memory = FromMib(std::min((bytes + kMebibyte - 1) / kMebibyte, card.device.mib));
    holding.slots = SlotsOf(device, result);
    // One that names no amount may use all that there is.
    GpuMemory left = card.device.Capacity();
    for (const DraHolding& other : gpu.holdings) left -= other.memory;
    if (bytes == 0) holding.memory = std::max<GpuMemory>(left, 0);
  } else {
    gpu.used += kMillion;
    holding.memory = card.device.Capacity();
  }
  gpu.holdings.push_back(std::move(holding));
}

}  // namespace

DraBook::DraBook(std::vector<std::string> gpu_drivers, std::vector<std::string> share_classes)
    : drivers_(std::move(gpu_drivers)), rules_{std::move(share_classes)} {
  if (!rules_.share_classes.empty()) return;
  rules_.share_classes = drivers_;
  if (IsGpuDriver("gpu.nvidia.com")) rules_.share_classes.emplace_back("mig.nvidia.com");
}

DraBook::Pools DraBook::Observe(const ResourceSlicePtr& slice) {
  if (!IsGpuDriver(slice->driver)) return {};
  const std::string key = KeyOf(slice->driver, slice->pool);
  pools_[key].slices[slice->meta.name] = slice;
  return ChangePool(key);
}

DraBook::Pools DraBook::Forget(const ResourceSlice& slice) {
  if (!IsGpuDriver(slice.driver)) return {};
  const std::string key = KeyOf(slice.driver, slice.pool);
  pools_[key].slices.erase(slice.meta.name);
  return ChangePool(key);
}

DraBook::Pools DraBook::Observe(const DeviceClassPtr& device_class) {
  rules_.classes[device_class->meta.name] = device_class;
  return ChangeRules();
}

DraBook::Pools DraBook::Forget(const DeviceClass& device_class) {
  rules_.classes.erase(device_class.meta.name);
  return ChangeRules();
}

DraBook::Pools DraBook::Observe(const DeviceTaintRulePtr& rule) {
  rules_.taints[rule->meta.name] = rule;
  return ChangeRules();
}

DraBook::Pools DraBook::Forget(const DeviceTaintRule& rule) {
  rules_.taints.erase(rule.meta.name);
  return ChangeRules();
}

DraBook::Pools DraBook::Observe(const ResourceClaimPtr& claim) {
  Pools changed = Forget(*claim);
  claims_[claim->meta.Key()] = claim;
  for (const Allocation& result : claim->devices) {
    if (IsGpuDriver(result.driver)) kinds_.insert(result.kind);
  }
  for (const std::string& key : PoolsOf(*claim)) {
    pools_[key].claims[claim->meta.Key()] = claim;
    changed.insert(key);
  }
  return changed;
}

DraBook::Pools DraBook::Forget(const ResourceClaim& claim) {
  holdings_.erase(claim.meta.Key());
  const auto known = claims_.extract(claim.meta.Key());
  if (!known) return {};
  for (const Allocation& result : known.mapped()->devices) {
    if (IsGpuDriver(result.driver)) kinds_.erase(kinds_.find(result.kind));
  }
  Pools changed = PoolsOf(*known.mapped());
  for (const std::string& key : changed) {
    pools_[key].claims.erase(known.key());
    DropIfEmpty(key);
  }
  return changed;
}

DraBook::Pools DraBook::SetAwaited(const Pod& pod, bool awaited) {
  const bool changed = awaited ? awaited_.insert(pod.meta.uid).second : awaited_.erase(pod.meta.uid) > 0;
  Pools pools;
  for (const ClaimRef& ref : changed ? pod.claims : std::span<const ClaimRef>()) {
    if (const ResourceClaimPtr claim = FindClaim(KeyOf(pod.meta.ns, ref.object)))
      pools.merge(PoolsOf(*claim));
  }
  return pools;
}

bool DraBook::IsGpuDriver(std::string_view driver) const { return std::ranges::count(drivers_, driver) > 0; }

ResourceClaimPtr DraBook::FindClaim(const std::string& key) const {
  const auto found = claims_.find(key);
  return found == claims_.end() ? nullptr : found->second;
}

std::vector<DraGpu> DraBook::GpusOf(const std::string& pool) const {
  return pools_.contains(pool) ? Survey(pool, pools_.at(pool), nullptr) : std::vector<DraGpu>();
}

bool DraBook::ServesWholeGpus() const {
  return std::ranges::any_of(rules_.classes,
                             [](const auto& named) { return named.second->serves_whole_gpus; });
}

bool DraBook::MayServe(const DraGpu& gpu, const std::string& device_class) const {
  const auto named = rules_.classes.find(device_class);
  const DraPool* pool = FindPool(gpu.pool);
  if (named == rules_.classes.end() || pool == nullptr) return false;
  const auto card = std::ranges::find(pool->cards(), gpu.device.uuid,
                                      [](const DraPool::Card& any) -> auto& { return any.device.uuid; });
  return card != pool->cards().end() && std::ranges::any_of(card->entries, [&](const DraPool::Entry* entry) {
           return named->second->selects(*entry->device).value_or(true);
         });
}

const DraPool* DraBook::FindPool(const std::string& key) const {
  return pools_.contains(key) ? &CardsOf(key, pools_.at(key)) : nullptr;
}

std::string DraBook::RivalOf(const ResourceClaim& claim) const {
  for (const Allocation& wanted : claim.devices) {
    if (std::string rival = RivalFor(claim, wanted); !rival.empty()) return rival;
  }
  return {};
}

std::string DraBook::RivalFor(const ResourceClaim& claim, const Allocation& wanted) const {
  const auto pool = pools_.find(KeyOf(wanted.driver, wanted.pool));
  if (pool == pools_.end()) return {};
  const DraPool& cards = CardsOf(pool->first, pool->second);
  const DraPool::Entry* entry = cards.Find(wanted.device);
  DraAmounts consumed = wanted.consumed;
  DraAmounts drawn = entry != nullptr ? entry->device->draws : DraAmounts();
  std::set<const DraPool::Entry*> drawing{entry, nullptr};
  const auto passes_a_limit = [&](const Allocation& held) {
    if (held.IsOn(wanted)) {
      if (!held.shared || !wanted.shared) return true;
      if (entry == nullptr) return false;
      return std::ranges::any_of(entry->device->capacities, [&](const auto& capacity) {
        const auto& [name, limit] = capacity;
        return (consumed[name] += held.Consumed(name)) > limit.value && wanted.Consumed(name) > 0;
      });
    }
    const DraPool::Entry* other = cards.Find(held.device);
    if (held.pool != wanted.pool || held.driver != wanted.driver || !drawing.insert(other).second)
      return false;
    return std::ranges::any_of(other->device->draws, [&](const auto& draw) {
      const auto sum = drawn.find(draw.first);
      return sum != drawn.end() && (sum->second += draw.second) > cards.Counter(draw.first);
    });
  };
  for (const Allocation& own : claim.devices) {
    if (&own != &wanted) passes_a_limit(own);  // It only adds to the sums.
  }
  for (const auto& [key, other] : pool->second.claims) {
    if (key != claim.meta.Key() && std::ranges::any_of(other->devices, passes_a_limit)) return key;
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
  for (const std::string& key : fresh ? PoolsOf(claim) : Pools()) {
    if (pools_.contains(key))
      std::ranges::move(Survey(key, pools_.at(key), &claim), std::back_inserter(held->second));
    std::erase_if(held->second, [](const DraGpu& gpu) { return gpu.used == 0; });
  }
  for (const DraGpu& gpu : held->second) charge.AddGpus(gpu.device, gpu.used / parts);
  return charge;
}

const DraPool& DraBook::CardsOf(const std::string& key, const Pool& pool) const {
  if (pool.cards) return *pool.cards;
  std::vector<ResourceSlicePtr> slices;
  slices.reserve(pool.slices.size());
  for (const auto& [name, slice] : pool.slices) slices.push_back(slice);
  return *(pool.cards = std::make_shared<const DraPool>(key, std::move(slices), rules_));
}

std::vector<DraGpu> DraBook::Survey(const std::string& key, const Pool& pool,
                                    const ResourceClaim* only) const {
  const DraPool& cards = CardsOf(key, pool);
  std::vector<DraGpu> gpus;
  for (const DraPool::Card& card : cards.cards())
    gpus.push_back(
        {cards.node(), key, KeyOf(key, card.name), card.uuid, card.device, card.entries.front()->obstacle});

  std::set<std::string_view> taken;
  const auto awaited = [this](const std::string& uid) { return awaited_.contains(uid); };
  for (const auto& [claim_key, claim] : pool.claims) {
    if (only != nullptr && only->meta.uid != claim->meta.uid) continue;
    for (const Allocation& result : claim->devices) {
      if (KeyOf(result.driver, result.pool) != key) continue;
      const DraPool::Entry* entry = cards.Find(result.device);  // An allocation can outlive its slice.
      auto gpu = entry != nullptr ? gpus.begin() + static_cast<std::ptrdiff_t>(entry->card)
                                  : std::ranges::find(gpus, KeyOf(key, result.device), &DraGpu::id);
      if (gpu == gpus.end()) gpu = gpus.insert(gpu, {cards.node(), key, KeyOf(key, result.device)});
      if (gpu->claims.empty() || gpu->claims.back() != claim_key) gpu->claims.push_back(claim_key);
      if (!result.shared && !taken.insert(result.device).second) {
        gpu->oversubscribed = true;
      } else if (entry == nullptr) {
        gpu->used = kMillion;
      } else {
        const bool firm = claim->Outlasts() || std::ranges::any_of(claim->consumers, awaited);
        Take(*gpu, cards.cards()[entry->card], *entry->device, result, {.claim = claim, .firm = firm});
      }
    }
  }
  for (DraGpu& gpu : gpus) {
    GpuMemory memory = 0;
    for (const DraHolding& holding : gpu.holdings) memory += holding.memory;
    // Each was rounded up to a MiB.
    gpu.oversubscribed |=
        memory > gpu.device.Capacity() + FromMib(gpu.device.mib > 0 ? std::ssize(gpu.holdings) : 0);
    gpu.used = std::min(gpu.used, kMillion);
  }
  if (cards.entangled() && only == nullptr) CloseStarvedCards(key, pool, gpus);
  return gpus;
}

// An unused card is as good as full if others have drawn what it needs of their common counters.
void DraBook::CloseStarvedCards(const std::string& key, const Pool& pool, std::vector<DraGpu>& gpus) const {
  for (std::size_t i = 0; const DraPool::Card& card : CardsOf(key, pool).cards()) {
    DraGpu& gpu = gpus[i++];
    const ResourceSlice& slice = *pool.slices.begin()->second;
    const std::string rival =
        gpu.claims.empty() ? RivalOf({.devices = {{slice.driver, slice.pool, card.name}}}) : "";
    if (!rival.empty()) gpu.holdings.push_back({.memory = gpu.device.Capacity(), .firm = true});
  }
}

DraBook::Pools DraBook::ChangePool(const std::string& key) {
  holdings_.clear();
  pools_[key].cards = nullptr;
  DropIfEmpty(key);
  return {key};
}

DraBook::Pools DraBook::ChangeRules() {
  Pools all;
  for (auto& [key, pool] : pools_) {
    pool.cards = nullptr;
    all.insert(key);
  }
  return all;
}

DraBook::Pools DraBook::PoolsOf(const ResourceClaim& claim) const {
  Pools keys;
  for (const Allocation& result : claim.devices) {
    if (IsGpuDriver(result.driver)) keys.insert(KeyOf(result.driver, result.pool));
  }
  return keys;
}

void DraBook::DropIfEmpty(const std::string& key) {
  if (const Pool& pool = pools_[key]; pool.slices.empty() && pool.claims.empty()) pools_.erase(key);
}

}  // namespace allot
