#include "operator/ledger/node_book.h"

#include <algorithm>
#include <tuple>

namespace allot {
namespace {

Load Larger(const Load& a, const Load& b) {
  return {std::max(a.memory, b.memory), std::max(a.cores, b.cores), std::max(a.slots, b.slots)};
}

Load LoadOn(const Gpu& gpu, const Booking& booking) {
  PodLoad load;
  for (const Grant& grant : booking.grants) {
    const bool over = grant.kind == ContainerKind::kInit && booking.pod->initialized;
    if (grant.device == gpu.id && !over)
      load.Add(grant.kind, {gpu.device.Size(grant.memory), grant.cores, 1});
  }
  return load.Peak();
}

// Allot's own reservations ask for nothing but their GPU, which is counted as the group's. Adopted ones may.
Resources OverheadOf(const Pod& reservation) {
  Resources overhead = reservation.requests;
  overhead.gpus = 0;
  return overhead;
}

bool Alive(const Pod& reservation) { return !reservation.meta.deleting && !reservation.finished(); }

GpuState StateOfGroup(const Gpu& group, const PodPtr& primary) {
  const bool open =
      primary && Alive(*primary) && !primary->reservation->closed && !primary->reservation->uuid.empty();
  const auto elsewhere = [&primary](const Tenant& tenant) {
    const Booking& booking = *tenant.booking;
    return booking.stage == Stage::kBound && !booking.Uuids().empty() &&
           std::ranges::count(booking.Uuids(), primary->reservation->uuid) == 0;
  };
  if (open && std::ranges::none_of(group.tenants, elsewhere)) return GpuState::kOpen;
  if (group.HasTenantAt(Stage::kBound)) return GpuState::kLost;
  if (!primary) return GpuState::kUnborn;
  return Alive(*primary) ? GpuState::kStarting : GpuState::kEnding;
}

// Pods remember their GPU, so a group keeps its name when the reservation is lost.
std::string_view UuidOfGroup(const Gpu& group, const PodPtr& primary) {
  if (group.state != GpuState::kLost) return primary ? primary->reservation->uuid : std::string_view();
  for (const Tenant& tenant : group.tenants) {
    const Booking& booking = *tenant.booking;
    if (booking.Uuids().size() == 1) return booking.Uuids().front();
  }
  return {};
}

}  // namespace

Load& Load::operator+=(const Load& other) {
  return *this = {memory + other.memory, cores + other.cores, slots + other.slots};
}

Load& Load::operator-=(const Load& other) { return *this += {-other.memory, -other.cores, -other.slots}; }

void PodLoad::Add(ContainerKind kind, const Load& load) {
  switch (kind) {
    case ContainerKind::kInit: largest_init_ = Larger(largest_init_, load); break;
    case ContainerKind::kSidecar: sidecars_ += load; break;
    case ContainerKind::kApp: apps_ += load; break;
  }
}

Load PodLoad::Peak() const { return Larger(apps_, largest_init_) += sidecars_; }

std::int64_t GpuCharge(const Load& load, const Device& device) {
  const std::int64_t by_memory = load.memory / (device.Capacity() / kMillion);
  return std::min(kMillion, std::max(by_memory, load.cores * kMillion / std::max(device.cores, 1)));
}

bool Gpu::Overfull() const {
  if (state == GpuState::kUnknown) return false;
  Load real = used;
  for (const Tenant& tenant : tenants) {
    if (tenant.booking->stage == Stage::kNominated) real -= tenant.load;
  }
  return real.memory > device.Capacity() || real.cores > device.cores ||
         (device.slots > 0 && real.slots > device.slots);
}

bool Gpu::HasTenantAt(Stage stage) const {
  return std::ranges::any_of(tenants,
                             [stage](const Tenant& tenant) { return tenant.booking->stage == stage; });
}

PodPtr Gpu::Primary() const {
  if (reservations.empty()) return nullptr;
  return *std::ranges::min_element(reservations, {}, [](const PodPtr& pod) {
    return std::tuple(!Alive(*pod), pod->reservation->uuid.empty(), pod->meta.created,
                      std::string_view(pod->meta.name));
  });
}

const Gpu* NodeBook::Find(std::string_view id) const {
  const auto found = std::ranges::find(gpus, id, &Gpu::id);
  return found == gpus.end() ? nullptr : &*found;
}

bool NodeBook::Overfull() const {
  if (!node || node->backend != Backend::kReservation) return false;
  std::int64_t free = FreeGpus();
  for (const Booking* booking : bookings) {
    if (booking->stage == Stage::kNominated) free += booking->pod->requests.gpus;
  }
  for (const Gpu& gpu : gpus) {
    const auto nominated = [](const Tenant& tenant) { return tenant.booking->stage == Stage::kNominated; };
    if (gpu.state == GpuState::kUnborn && std::ranges::all_of(gpu.tenants, nominated)) ++free;
  }
  return free < 0;
}

bool NodeBook::UsedOutside(const Gpu& group, std::string_view uuid) const {
  return std::ranges::any_of(bookings, [&](const Booking* booking) {
    return std::ranges::count(booking->Uuids(), uuid) > 0 &&
           std::ranges::count(booking->grants, group.id, &Grant::device) == 0;
  });
}

void NodeBook::Add(const Booking& booking) {
  bookings.push_back(&booking);
  Seat(booking);
  Settle();
}

void NodeBook::Remove(const Booking& booking) {
  std::erase(bookings, &booking);
  used -= booking.pod->requests;
  for (Gpu& gpu : gpus) {
    const auto tenant = std::ranges::find(gpu.tenants, &booking, &Tenant::booking);
    if (tenant == gpu.tenants.end()) continue;
    gpu.used -= tenant->load;
    gpu.tenants.erase(tenant);
  }
  Settle();
}

void NodeBook::SetReservation(const std::string& group, const std::string& uid, PodPtr reservation) {
  std::vector<PodPtr>& reservations = FindOrAdd(group, true).reservations;
  const auto known =
      std::ranges::find_if(reservations, [&uid](const PodPtr& pod) { return pod->meta.uid == uid; });
  if (known != reservations.end()) {
    used -= OverheadOf(**known);
    reservations.erase(known);
  }
  if (reservation) used += OverheadOf(*reservations.emplace_back(std::move(reservation)));
  Settle();
}

void NodeBook::Rebuild() {
  const std::vector<Gpu> before = std::exchange(gpus, {});
  if (node) {
    for (const Device& device : node->devices) {
      Gpu& gpu = FindOrAdd(device.uuid, false);
      gpu.device = device;
      gpu.state = GpuState::kOpen;
    }
  }
  used = {};
  for (const Gpu& gpu : before) {
    for (const PodPtr& reservation : gpu.reservations) used += OverheadOf(*reservation);
    if (!gpu.reservations.empty()) FindOrAdd(gpu.id, true).reservations = gpu.reservations;
  }
  for (const Booking* booking : bookings) Seat(*booking);
  Settle();
}

Gpu& NodeBook::FindOrAdd(const std::string& id, bool is_group) {
  const auto at = std::ranges::lower_bound(gpus, id, {}, &Gpu::id);
  if (at != gpus.end() && at->id == id) return *at;
  Gpu gpu{.id = id, .is_group = is_group, .state = GpuState::kUnknown};
  if (node) gpu.device = node->typical;
  if (!is_group) gpu.device.uuid = id;
  return *gpus.insert(at, std::move(gpu));
}

void NodeBook::Seat(const Booking& booking) {
  used += booking.pod->requests;
  for (const Grant& grant : booking.grants) {
    Gpu& gpu = FindOrAdd(grant.device, booking.pod->Uses(Backend::kReservation));
    if (!gpu.tenants.empty() && gpu.tenants.back().booking == &booking) continue;
    const Load load = LoadOn(gpu, booking);
    if (load.slots == 0) continue;
    gpu.tenants.push_back({&booking, load});
    gpu.used += load;
  }
}

void NodeBook::Settle() {
  ++revision;
  std::erase_if(gpus, [](const Gpu& gpu) {
    return (gpu.is_group || gpu.state == GpuState::kUnknown) && gpu.tenants.empty() &&
           gpu.reservations.empty();
  });
  reserved_gpus = reservation_pods = idle_reservations = exposed_gpus = 0;
  exposed_unnamed = false;
  for (Gpu& gpu : gpus) {
    if (!gpu.is_group) continue;
    const PodPtr primary = gpu.Primary();
    gpu.state = StateOfGroup(gpu, primary);
    gpu.device.uuid = UuidOfGroup(gpu, primary);
    gpu.device.cordoned = node && IsCordoned(*node, gpu.device.uuid);
    gpu.device.healthy = !primary || !primary->reservation->unhealthy;
    reservation_pods += gpu.Footprint();
    reserved_gpus += gpu.Footprint();

    if (gpu.state == GpuState::kLost) {
      ++exposed_gpus;
      exposed_unnamed = exposed_unnamed || std::ranges::any_of(gpu.tenants, [](const Tenant& tenant) {
                          return tenant.booking->stage == Stage::kBound && tenant.booking->Uuids().empty();
                        });
    } else if (gpu.state == GpuState::kStarting && !gpu.device.uuid.empty() &&
               UsedOutside(gpu, gpu.device.uuid)) {
      gpu.state = GpuState::kShield;
      --reserved_gpus;  // The lost group already counts this GPU.
      --exposed_gpus;
    } else if (gpu.device.cordoned && !node->unschedulable && gpu.state != GpuState::kEnding &&
               !gpu.HasTenantAt(Stage::kBound)) {
      gpu.state = GpuState::kShield;
    }
    if (gpu.Idle()) idle_reservations += gpu.Footprint();
  }
  if (node && node->backend == Backend::kReservation)
    exposed_gpus += static_cast<int>(UnseenCordons().size());
}

std::vector<std::string> NodeBook::UnseenCordons() const {
  std::vector<std::string> unseen = node->cordoned;
  for (const Gpu& gpu : gpus)
    std::erase_if(unseen, [&gpu](const std::string& name) { return NamesGpu(name, gpu.device.uuid); });
  return unseen;
}

}  // namespace allot
