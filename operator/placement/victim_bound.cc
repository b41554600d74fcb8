#include "operator/placement/victim_bound.h"

#include <algorithm>
#include <vector>

namespace allot {
namespace {

// How many of the sizes, largest first, add up to the shortfall.
std::size_t CountToCover(std::int64_t shortfall, std::vector<std::int64_t>& sizes) {
  std::ranges::sort(sizes, std::greater());
  std::size_t count = 0;
  for (; shortfall > 0 && count < sizes.size(); ++count) shortfall -= sizes[count];
  return shortfall > 0 ? kImpossible : count;
}

}  // namespace

std::size_t FewestVictims(const NodeBook& book, const Pod& pod, std::span<const Booking* const> takeable) {
  std::vector<std::int64_t> sizes;
  std::size_t bound = 0;
  // Any of the reservations might go, and give back what it takes.
  Resources used;
  for (const Booking* booking : book.bookings) {
    used.cpu_milli += booking->pod->requests.cpu_milli;
    used.memory += booking->pod->requests.memory;
  }
  for (const auto field : {&Resources::cpu_milli, &Resources::memory}) {
    const std::int64_t shortfall = pod.requests.*field + used.*field - book.node->allocatable.*field;
    if (pod.requests.*field == 0 || shortfall <= 0) continue;
    sizes.clear();
    for (const Booking* booking : takeable) sizes.push_back(booking->pod->requests.*field);
    bound = std::max(bound, CountToCover(shortfall, sizes));
  }

  const Ask* ask =
      pod.sharing && !pod.sharing->request.asks.empty() ? &pod.sharing->request.asks.front() : nullptr;
  const bool reservations = book.node->backend->uses_groups;
  const std::int64_t empty = reservations ? book.FreeGpus() + book.idle_reservations : 0;
  const std::int64_t missing =
      (ask != nullptr ? ask->count : pod.requests.gpus) - std::max<std::int64_t>(empty, 0);
  if (missing <= 0) return bound;

  // For each GPU, the victims it takes to make room there.
  std::vector<std::size_t> costs;
  bool overlapping = false;
  for (const Booking* booking : takeable) {
    costs.insert(costs.end(), std::min(booking->pod->requests.gpus, missing), 1);
    overlapping = overlapping || booking->pod->requests.gpus > 1 || booking->grants.size() > 1;
  }
  for (const Gpu& gpu : book.gpus) {
    if (gpu.Idle()) continue;
    sizes.clear();
    for (const Tenant& tenant : gpu.tenants) {
      if (std::ranges::find(takeable, tenant.booking) != takeable.end()) sizes.push_back(tenant.load.memory);
    }
    const GpuMemory wanted = ask != nullptr ? gpu.device.Size(ask->memory) : gpu.device.Capacity();
    costs.insert(costs.end(), gpu.Footprint(),
                 CountToCover(gpu.used.memory + wanted - gpu.device.Capacity(), sizes));
    overlapping = overlapping || gpu.Footprint() > 1;
  }
  std::ranges::sort(costs);
  if (std::ssize(costs) < missing || costs[missing - 1] == kImpossible) return kImpossible;
  // A victim with several GPUs makes room on all of them at once, and then the costs do not add up.
  std::size_t total = 0;
  for (std::int64_t i = 0; i < missing; ++i) total = overlapping ? costs[i] : total + costs[i];
  return std::max(bound, total);
}

}  // namespace allot
