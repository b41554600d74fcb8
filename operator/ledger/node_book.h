#pragma once

#include <string>
#include <vector>

#include "operator/ledger/dra_book.h"
#include "operator/model/node.h"
#include "operator/model/pod.h"

namespace allot {

// An entry only ever moves down this list, unless it is released and begins again.
enum class Stage : std::uint8_t {
  kNominated,  // Room that a reclaim is still freeing. The only stage that may overlap with others.
  kHeld,       // Promised to kube-scheduler, not yet written anywhere.
  kRequested,  // The binder has accepted a BindRequest. A Binding may be in flight.
  kBound,
};

// One pod's place.
struct Booking {
  PodPtr pod;
  std::string node;
  Stage stage = Stage::kHeld;
  std::vector<Grant> grants;
  std::vector<std::string> uuids;  // What the binder has read from reservations, until the pod shows it.

  // The GPUs that the pod has been told to use, or is about to be.
  [[nodiscard]] const std::vector<std::string>& Uuids() const {
    return pod->bound() && pod->sharing ? pod->sharing->uuids : uuids;
  }
  [[nodiscard]] bool HasGrantOn(std::string_view device) const;
};

struct Load {
  GpuMemory memory = 0;
  int cores = 0;
  int slots = 0;

  Load& operator+=(const Load& other);
  Load& operator-=(const Load& other);
  bool operator==(const Load&) const = default;
};

// What one pod's containers take of one GPU.
class PodLoad {
 public:
  void Add(ContainerKind kind, const Load& load);
  // The most at any one time: sidecars run throughout, beside one init container or all the others.
  [[nodiscard]] Load Peak() const;

 private:
  Load sidecars_;
  Load apps_;
  Load largest_init_;
};

struct Tenant {
  const Booking* booking = nullptr;
  Load load;
};

enum class GpuState : std::uint8_t {
  kOpen,      // A registered device, or a group whose reservation is ready.
  kUnborn,    // A group that has been promised, and has no reservation yet.
  kStarting,  // Its reservation has not been opened.
  kEnding,    // Its reservation has failed or is being deleted, and no pod runs on it.
  kLost,      // Pods run on it with no reservation.
  kBlocker,   // Its reservation landed on a GPU that is cordoned or in use, and stays to keep others off it.
  kUnknown,   // Pods name a device that the node does not register.
};

// One physical GPU that is shared: a registered device or a group.
struct Gpu {
  std::string id;
  bool is_group = false;
  GpuState state = GpuState::kOpen;
  Device device;
  Load used;
  std::vector<Tenant> tenants;  // Those with a grant, then a pod for each claim that would end with its pods.
  std::vector<PodPtr> reservations;  // More than one beside a dead one, or if another binder left duplicates.
  bool vacating = false;             // Someone wants its reservation evicted.

  [[nodiscard]] GpuMemory Free() const { return std::max<GpuMemory>(device.Capacity() - used.memory, 0); }
  // It takes no new pod, whatever room it has.
  [[nodiscard]] bool Closed() const;
  // Nominations aside.
  [[nodiscard]] bool Overfull() const;
  [[nodiscard]] bool HasTenantAt(Stage stage) const;
  [[nodiscard]] bool HasGrants() const {
    return !tenants.empty() && !tenants.front().booking->grants.empty();
  }
  // The group of allot.gpu/share-with that has it to itself, or empty.
  [[nodiscard]] std::string_view Pin() const;
  // The reservation that pods use: of several, the oldest that is alive and has a UUID.
  [[nodiscard]] PodPtr Primary() const;
  // Its reservations are about to be cleaned up.
  [[nodiscard]] bool Idle() const { return is_group && tenants.empty() && state != GpuState::kBlocker; }
  // How many of the node's whole GPUs and pod slots the group takes.
  [[nodiscard]] int Footprint() const { return std::max<int>(static_cast<int>(reservations.size()), 1); }
};

// How a card that has partitions is in use.
struct Occupancy {
  std::vector<const Partition*> taken;
  bool undivided = false;  // Or in some partition that it no longer offers.
};

// Everything booked on one node. Only the ledger changes it.
struct NodeBook {
  std::string name;
  std::size_t index = 0;     // Passes to another node once this one is gone.
  std::uint64_t opened = 0;  // The first revision of the ledger at which the index meant this node.
  NodePtr node;              // Null if pods name a node that does not exist.
  NodePtr reported;          // The same, without what DRA drivers publish for it.
  Resources used;
  std::vector<const Booking*> bookings;
  std::vector<Gpu> gpus;         // Sorted by id.
  std::vector<DraGpu> dra_gpus;  // Likewise. Unless a plugin offers GPUs too, these are among the above.

  // Derived from the above.
  int reserved_gpus = 0;  // Of the allocatable ones, by groups or by claims.
  int reservation_pods = 0;
  int idle_reservations = 0;
  int absent_reservations = 0;   // Groups that have none. The memory that it will take counts as used.
  std::int64_t idle_memory = 0;  // What the idle ones take.
  int exposed_gpus = 0;          // Lost, cordoned or offered twice, yet free in the kubelet's eyes.
  bool exposed_unnamed = false;  // And we could not tell if a new reservation landed on one.

  std::uint64_t revision = 0;              // Differs after every change, so it can key a cache.
  std::uint64_t constraints_revision = 0;  // The ledger's revision when labels or taints last changed.
  bool refuses_reservations = false;       // The kubelet rejected one a moment ago.
  bool refuses_pods = false;               // It rejected one of the pods that Allot schedules.

  [[nodiscard]] bool Empty() const { return !node && bookings.empty() && gpus.empty() && dra_gpus.empty(); }
  [[nodiscard]] const Gpu* Find(std::string_view id) const;
  [[nodiscard]] const DraGpu* FindCard(std::string_view id) const;
  [[nodiscard]] Occupancy OccupancyOf(const Gpu& gpu) const;
  // Negative if others have overfilled the node.
  [[nodiscard]] std::int64_t FreeGpus() const { return node->allocatable.gpus - used.gpus - reserved_gpus; }
  [[nodiscard]] std::int64_t FreeSlots() const {
    return node->pod_slots - std::ssize(bookings) - reservation_pods;
  }
  // Nominations aside, more whole GPUs are taken than the node has.
  [[nodiscard]] bool Overfull() const;
  // A pod has been told to use this GPU, and is outside the group or has it through another of its groups.
  [[nodiscard]] bool UsedOutside(const Gpu& group, std::string_view uuid) const;
  // How many live reservations have reported this GPU. More than one means that it is offered in slices.
  [[nodiscard]] int Holders(std::string_view uuid) const;
  // The running pods that have a GPU which no reservation holds.
  [[nodiscard]] std::vector<const Booking*> Unprotected() const;
  // The lost group that a reservation of this GPU would make whole, if there is one.
  [[nodiscard]] const Gpu* LostOn(std::string_view uuid) const;

  // The names in the node's cordon that match none of `gpus`. The book must have a node.
  [[nodiscard]] std::vector<std::string> UnseenCordons() const;

  // A Settle must follow these.
  void Add(const Booking& booking);
  void Remove(const Booking& booking);
  // Takes the pod out of the group that had it. A Rebuild must follow.
  void SetReservation(const std::string& uid, PodPtr reservation);
  // What `node` should be, by `reported` and `dra_gpus`.
  [[nodiscard]] NodePtr WithDraGpus() const;
  // Works out all that is derived, as after a change to `dra_gpus`.
  void Settle();
  // Starts again from the node, the bookings and the reservations.
  void Rebuild();

 private:
  Gpu& FindOrAdd(const std::string& id, bool is_group);
  void Seat(const Booking& booking);
  void SeatClaims();
  void MarkBlockers();
  [[nodiscard]] bool Contested(const Gpu& group) const;
};

// A share of a GPU is charged by its memory or its cores, whichever is the larger part.
[[nodiscard]] std::int64_t GpuCharge(const Load& load, const Device& device);

}  // namespace allot
