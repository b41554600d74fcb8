// The part of NodeBook that sets DRA's claims, and partitions, beside the bookings.
#include <algorithm>

#include "operator/ledger/node_book.h"

namespace allot {
namespace {

bool Uses(const Pod& pod, const Meta& claim) {
  return pod.meta.ns == claim.ns && std::ranges::count(pod.claims, claim.name, &ClaimRef::object) > 0;
}

bool IsShareOf(const Pod& pod, const Meta& claim) {
  return pod.sharing && pod.sharing->claim == claim.name && pod.meta.ns == claim.ns;
}

// A share counts by its grant. Any other claim is a tenant under the name of one of its pods, so that
// releasing them all frees it. With no pod it is about to be freed; nothing is allocated over it until then.
void SeatHolding(DraHolding& holding, Gpu& gpu, std::span<const Booking* const> claimants) {
  const auto user = std::ranges::find_if(claimants, [&](const Booking* booking) {
    return holding.claim && Uses(*booking->pod, holding.claim->meta);
  });
  const auto granted = [&](const Tenant& tenant) {
    return holding.claim && IsShareOf(*tenant.booking->pod, holding.claim->meta);
  };
  holding.counted = (holding.firm || user != claimants.end()) && std::ranges::none_of(gpu.tenants, granted);
  if (!holding.counted) return;
  const Load load{holding.memory, 0, holding.slots};
  gpu.used += load;
  if (holding.firm) return;
  auto tenant = std::ranges::find(gpu.tenants, *user, &Tenant::booking);
  if (tenant == gpu.tenants.end()) tenant = gpu.tenants.insert(tenant, {*user});
  tenant->load += load;
}

}  // namespace

const DraGpu* NodeBook::FindCard(std::string_view id) const {
  const auto found =
      std::ranges::find(dra_gpus, id, [](const DraGpu& card) -> auto& { return card.device.uuid; });
  return found == dra_gpus.end() ? nullptr : &*found;
}

Occupancy NodeBook::OccupancyOf(const Gpu& gpu) const {
  Occupancy occupancy;
  const auto note = [&](std::string_view name) {
    const Partition* partition = gpu.device.layout->Find(name);
    if (partition != nullptr) occupancy.taken.push_back(partition);
    occupancy.undivided |= partition == nullptr;
  };
  for (const Tenant& tenant : gpu.tenants) {
    for (const Grant& grant : tenant.booking->grants) {
      if (grant.device == gpu.id) note(grant.partition);
    }
  }
  if (const DraGpu* card = FindCard(gpu.id)) {
    for (const DraHolding& holding : card->holdings) {
      if (holding.counted) note(holding.partition);
    }
  }
  return occupancy;
}

NodePtr NodeBook::WithDraGpus() const {
  const auto published = [](const DraGpu& card) { return card.device.layout.get() != nullptr; };
  // A vGPU plugin's registration outlives it.
  if (!reported || reported->allocatable.gpus > 0 || std::ranges::none_of(dra_gpus, published) ||
      reported->allocatable.Extended(reported->backend->count_resource) > 0)
    return reported;
  Node served = *reported;
  served.devices.clear();
  served.backend = kDraBackend;
  served.capping = Capping::kYes;  // Admission lets an enforced share have only a partition.
  for (const DraGpu& card : dra_gpus) {
    if (!published(card)) continue;
    Device& device = served.devices.emplace_back(card.device);
    device.healthy = device.healthy && !IsFaulty(served, device.uuid);
    device.cordoned = IsCordoned(served, device.uuid);
    served.allocatable.gpus += device.claimable ? 1 : 0;
  }
  served.typical = {.model = served.devices.front().model, .mib = served.devices.front().mib};
  return std::make_shared<const Node>(std::move(served));
}

void NodeBook::SeatClaims() {
  std::vector<const Booking*> claimants;
  std::ranges::copy_if(bookings, std::back_inserter(claimants),
                       [](const Booking* booking) { return !booking->pod->claims.empty(); });
  for (DraGpu& card : dra_gpus) {
    const auto gpu = std::ranges::find(gpus, card.device.uuid, &Gpu::id);
    if (gpu == gpus.end()) continue;
    std::erase_if(gpu->tenants, [](const Tenant& tenant) { return tenant.booking->grants.empty(); });
    gpu->used = {};
    for (const Tenant& tenant : gpu->tenants) gpu->used += tenant.load;
    for (DraHolding& holding : card.holdings) SeatHolding(holding, *gpu, claimants);
    reserved_gpus += gpu->device.claimable && gpu->used.slots > 0 ? 1 : 0;
  }
}

}  // namespace allot
