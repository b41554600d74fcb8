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
    if (grant.device == gpu.id && !over) load.Add(grant.kind, {gpu.device.Size(grant), grant.cores, 1});
  }
  return load.Peak();
}

// A reservation's GPU is counted as its group's.
Resources OverheadOf(const Pod& reservation) {
  Resources overhead = reservation.requests;
  overhead.gpus = 0;
  return overhead;
}

int HoldersIn(const Gpu& group, std::string_view uuid) {
  const auto holds = [uuid](const PodPtr& pod) { return pod->alive() && pod->reservation->uuid == uuid; };
  return static_cast<int>(std::ranges::count_if(group.reservations, holds));
}

bool Interrupted(const PodPtr& pod) { return pod->alive() && pod->reservation->interrupted; }

bool ToldAGpu(const Tenant& tenant) { return !tenant.booking->Uuids().empty(); }

GpuState StateOfGroup(const Gpu& group, const PodPtr& primary) {
  const bool open =
      primary && primary->alive() && !primary->reservation->closed && !primary->reservation->uuid.empty();
  const auto elsewhere = [&primary](const Tenant& tenant) {
    const Booking& booking = *tenant.booking;
    return booking.stage == Stage::kBound && !booking.Uuids().empty() &&
           std::ranges::count(booking.Uuids(), primary->reservation->uuid) == 0;
  };
  if (open && std::ranges::none_of(group.tenants, elsewhere)) return GpuState::kOpen;
  if (group.HasTenantAt(Stage::kBound)) return GpuState::kLost;
  if (!primary) return GpuState::kUnborn;
  return primary->alive() ? GpuState::kStarting : GpuState::kEnding;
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

bool Booking::HasGrantOn(std::string_view device) const {
  return std::ranges::count(grants, device, &Grant::device) > 0;
}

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

bool Gpu::Closed() const {
  return state == GpuState::kLost || state == GpuState::kBlocker || state == GpuState::kUnknown || vacating ||
         !device.healthy || device.cordoned || device.IsOpaque();
}

bool Gpu::Overfull() const {
  if (state == GpuState::kUnknown) return false;
  Load real = used;
  for (const Tenant& tenant : tenants) {
    if (tenant.booking->stage == Stage::kNominated) real -= tenant.load;
  }
  if (device.HasPartitions()) return real.memory > device.Capacity();
  return real.memory > device.Capacity() || real.cores > device.cores ||
         (device.slots > 0 && real.slots > device.slots);
}

bool Gpu::HasTenantAt(Stage stage) const {
  return std::ranges::any_of(tenants,
                             [stage](const Tenant& tenant) { return tenant.booking->stage == stage; });
}

std::string_view Gpu::Pin() const {
  if (is_group) return id.starts_with(kPinnedGroupPrefix) ? id : std::string_view();
  const Sharing* first = tenants.empty() ? nullptr : tenants.front().booking->pod->sharing.get();
  return first != nullptr ? first->request.pinned_group : std::string_view();
}

PodPtr Gpu::Primary() const {
  if (reservations.empty()) return nullptr;
  return *std::ranges::min_element(reservations, {}, [](const PodPtr& pod) {
    return std::tuple(!pod->alive(), pod->reservation->uuid.empty(), pod->meta.created,
                      std::string_view(pod->meta.name));
  });
}

const Gpu* NodeBook::Find(std::string_view id) const {
  const auto found = std::ranges::find(gpus, id, &Gpu::id);
  return found == gpus.end() ? nullptr : &*found;
}

bool NodeBook::Overfull() const {
  if (!node || !node->backend->uses_groups) return false;
  // While a lost GPU is looked for, an idle reservation that has yet to report may be on it.
  const auto lost = std::ranges::count(gpus, GpuState::kLost, &Gpu::state);
  std::int64_t free = FreeGpus() + std::min<std::int64_t>(lost, idle_reservations);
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
    if (std::ranges::count(booking->Uuids(), uuid) == 0) return false;
    const auto rival = [&](const Gpu& gpu) {
      return gpu.id != group.id && booking->HasGrantOn(gpu.id) && HoldersIn(gpu, uuid) > 0;
    };
    return !booking->HasGrantOn(group.id) || std::ranges::any_of(gpus, rival);
  });
}

int NodeBook::Holders(std::string_view uuid) const {
  int holders = 0;
  for (const Gpu& gpu : gpus) holders += HoldersIn(gpu, uuid);
  return holders;
}

std::vector<const Booking*> NodeBook::Unprotected() const {
  const auto unheld = [this](const std::string& uuid) { return Holders(uuid) == 0; };
  std::vector<const Booking*> found;
  for (const Gpu& gpu : gpus) {
    if (gpu.state != GpuState::kLost) continue;
    for (const auto& [booking, load] : gpu.tenants) {
      const bool runs = booking->stage == Stage::kBound && booking->pod->alive();
      if (runs && (booking->Uuids().empty() || std::ranges::any_of(booking->Uuids(), unheld)) &&
          std::ranges::count(found, booking) == 0) {
        found.push_back(booking);
      }
    }
  }
  return found;
}

// A pod with several GPUs does not record which is which group's, so groups are told apart by their pods.
const Gpu* NodeBook::LostOn(std::string_view uuid) const {
  const auto elsewhere = [uuid](const Tenant& tenant) {
    return tenant.booking->stage == Stage::kBound && std::ranges::count(tenant.booking->Uuids(), uuid) == 0;
  };
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
    return gpu.state == GpuState::kLost && std::ranges::none_of(gpu.reservations, &Pod::alive) &&
           std::ranges::none_of(gpu.tenants, elsewhere) && !UsedOutside(gpu, uuid);
  });
  return found == gpus.end() ? nullptr : &*found;
}

void NodeBook::Add(const Booking& booking) {
  bookings.push_back(&booking);
  Seat(booking);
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
}

void NodeBook::SetReservation(const std::string& uid, PodPtr reservation) {
  for (Gpu& gpu : gpus)
    std::erase_if(gpu.reservations, [&uid](const PodPtr& pod) { return pod->meta.uid == uid; });
  if (reservation) FindOrAdd(reservation->reservation->group, true).reservations.push_back(reservation);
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
  absent_reservations = 0;
  for (const Gpu& gpu : before) {
    if (gpu.reservations.empty()) continue;
    for (const PodPtr& reservation : gpu.reservations) used += OverheadOf(*reservation);
    Gpu& group = FindOrAdd(gpu.id, true);
    group.reservations = gpu.reservations;
    if (node) group.device = node->GpuOf(group.Primary()->reservation->type);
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
    Gpu& gpu = FindOrAdd(grant.device, booking.pod->UsesGroups());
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
  const int absent_before = absent_reservations;
  reserved_gpus = reservation_pods = idle_reservations = absent_reservations = exposed_gpus = 0;
  idle_memory = 0;
  exposed_unnamed = false;
  for (Gpu& gpu : gpus) {
    if (!gpu.is_group) continue;
    const PodPtr primary = gpu.Primary();
    gpu.state = StateOfGroup(gpu, primary);
    gpu.vacating = primary && primary->reservation->vacate;
    gpu.device.uuid = UuidOfGroup(gpu, primary);
    gpu.device.cordoned = node && IsCordoned(*node, gpu.device.uuid);
    gpu.device.healthy =
        (!primary || !primary->reservation->unhealthy) && !(node && IsFaulty(*node, gpu.device.uuid));
    reservation_pods += gpu.Footprint();
    reserved_gpus += gpu.Footprint();
    absent_reservations += primary ? 0 : 1;
    if (gpu.state != GpuState::kLost) continue;
    ++exposed_gpus;
    exposed_unnamed = exposed_unnamed || std::ranges::any_of(gpu.tenants, [](const Tenant& tenant) {
                        return tenant.booking->stage == Stage::kBound && !ToldAGpu(tenant);
                      });
  }
  MarkBlockers();
  if (node && node->backend->uses_claims) SeatClaims();
  for (const Gpu& gpu : gpus) {
    if (std::ranges::any_of(gpu.reservations, Interrupted)) ++exposed_gpus;
    if (!gpu.Idle()) continue;
    idle_reservations += gpu.Footprint();
    for (const PodPtr& reservation : gpu.reservations) idle_memory += reservation->requests.memory;
  }
  if (!node) return;
  used.memory += (absent_reservations - absent_before) * node->reservation_memory;
  if (node->backend->uses_groups) exposed_gpus += static_cast<int>(UnseenCordons().size());
}

void NodeBook::MarkBlockers() {
  int uncovered = exposed_gpus;
  const bool any_lost = uncovered > 0;
  for (Gpu& gpu : gpus) {
    const std::string& uuid = gpu.device.uuid;
    if (!gpu.is_group || uuid.empty() || (gpu.state != GpuState::kStarting && gpu.state != GpuState::kOpen))
      continue;
    const bool sliced = Holders(uuid) > 1;
    if (sliced) ++exposed_gpus;  // It may be offered yet again.
    if ((sliced || any_lost || gpu.state == GpuState::kStarting) && Contested(gpu)) {
      gpu.state = GpuState::kBlocker;
      if (sliced || uncovered == 0) continue;
      --uncovered;
      --exposed_gpus;
      --reserved_gpus;  // The lost group already counts this GPU.
    } else if (gpu.device.cordoned && !node->unschedulable && !gpu.vacating &&
               !gpu.HasTenantAt(Stage::kBound)) {
      gpu.state = GpuState::kBlocker;
    }
  }
}

// A UUID is one GPU. It belongs to the group whose pods have been told to use it, or else to the first that
// wants it.
bool NodeBook::Contested(const Gpu& group) const {
  const std::string& uuid = group.device.uuid;
  if (UsedOutside(group, uuid)) return true;
  const auto ahead = [&](const Gpu& other) {
    return other.id < group.id && other.is_group && other.device.uuid == uuid && !other.tenants.empty() &&
           (other.state == GpuState::kStarting || other.state == GpuState::kOpen);
  };
  return std::ranges::none_of(group.tenants, ToldAGpu) && std::ranges::any_of(gpus, ahead);
}

std::vector<std::string> NodeBook::UnseenCordons() const {
  std::vector<std::string> unseen = node->cordoned;
  for (const Gpu& gpu : gpus)
    std::erase_if(unseen, [&gpu](const std::string& name) { return NamesGpu(name, gpu.device.uuid); });
  return unseen;
}

}  // namespace allot
