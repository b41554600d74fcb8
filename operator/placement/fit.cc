#include "operator/placement/fit.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/model/keys.h"
#include "operator/placement/device_fit.h"
#include "operator/placement/link_choice.h"
#include "operator/placement/partition_fit.h"

namespace allot {
namespace {

constexpr int kRetriesPerNode = 64;  // Bounds the search for pods with several GPU containers.

// As in kube-scheduler, asking for none of a resource fits even a node that is over its capacity.
bool Exceeds(std::int64_t wanted, std::int64_t free) { return wanted > 0 && wanted > free; }

// Of two refusals, the one that came closer to fitting says more.
Reason Closer(Reason a, Reason b) { return std::max(a, b); }

// Cards may offer different profiles, and the smallest goes before all that packing has to say.
double InstanceCost(const Pod& pod, GpuMemory memory) {
  return pod.sharing->request.isolated() ? 10.0 * static_cast<double>(ToMib(memory)) : 0;
}

bool IsBeingEmptied(const Cluster& cluster, const Gpu& gpu) {
  return !cluster.emptying.empty() && std::ranges::any_of(gpu.tenants, [&cluster](const Tenant& tenant) {
    return cluster.emptying.contains(tenant.booking->pod->meta.uid);
  });
}

bool HadGpus(const NodeBook& book) {
  return !book.gpus.empty() ||
         (!book.node->typical.model.empty() && std::ranges::count(book.node->withdrawn, keys::kWholeGpu) > 0);
}

}  // namespace

std::string_view ScarceResource(const NodeBook& book, const Pod& pod) {
  for (const auto& [name, amount] : pod.requests.extended) {
    const std::int64_t free = book.node->allocatable.Extended(name) - book.used.Extended(name);
    if (Exceeds(amount, free) && book.node->Enforces(name)) return name;
  }
  return {};
}

bool Accepts(const Pod& pod, const Device& device) {
  if (pod.scheduling && !pod.scheduling->models.empty() && !AllowsModel(pod.scheduling->models, device.model))
    return false;
  return !pod.sharing || pod.sharing->request.uuids.empty() ||
         AllowsUuid(pod.sharing->request.uuids, device.uuid);
}

bool CouldEverFit(const Cluster& cluster, const Pod& pod, const NodeSize& size) {
  const Node& node = *size.node;
  const Resources& total = size.allocatable;
  const auto lacking = [&total](const auto& wanted) {
    return !keys::IsVgpuResource(wanted.first) && wanted.second > total.Extended(wanted.first);
  };
  if (pod.requests.cpu_milli > total.cpu_milli || pod.requests.memory > total.memory ||
      pod.requests.gpus > total.gpus || std::ranges::any_of(pod.requests.extended, lacking))
    return false;
  std::int64_t devices = 0;
  for (const ClaimRef& ref : pod.claims) {
    const ResourceClaimPtr claim = cluster.ledger.dra().FindClaim(KeyOf(pod.meta.ns, ref.object));
    if (!claim) return false;
    devices += claim->gpus_wanted;
  }
  if (devices > size.dra_gpus || (pod.requests.gpus > 0 && !Accepts(pod, node.typical))) return false;
  if (!pod.sharing) return true;
  if (!pod.sharing->error.empty() || !pod.Uses(node.backend)) return false;
  if (pod.sharing->request.enforced && !cluster.ledger.Caps(node)) return false;
  return std::ranges::all_of(pod.sharing->request.asks, [&](const Ask& ask) {
    const auto serves = [&](const Device& device) {
      return (!pod.scheduling || AllowsModel(pod.scheduling->models, device.model)) &&
             CheckShape(device, ask.memory) == Reason::kFits &&
             (device.mib == 0 || device.Size(ask.memory) <= device.Capacity());
    };
    if (!node.backend->uses_groups) return std::ranges::count_if(node.devices, serves) >= ask.count;
    return node.shareable && total.gpus >= ask.count && serves(node.typical);
  });
}

Fitter::Fitter(const Cluster& cluster, PodPtr pod, Packer& packer, When when)
    : cluster_(cluster), pod_(std::move(pod)), packer_(packer), when_(when) {
  if (pod_->sharing) ranked_.resize(pod_->sharing->request.asks.size());
}

Fitter::Fitter(const Cluster& cluster, const PendingPod& pending, Packer& packer, When when)
    : Fitter(cluster, pending.pod, packer, when) {
  if (pending.capped) caps_ = CapsOf(cluster, *pod_);
  if (pending.ruled && peers_.emplace(cluster, *pod_).empty()) peers_.reset();
  if (!pod_->claims.empty()) devices_vouched_ = pending.vouched;
  topology_ = TopologyFit(cluster, *pod_);
  veto_ = pending.veto;
}

void Fitter::RereadCaps() {
  if (!caps_.empty()) caps_ = CapsOf(cluster_, *pod_);
}

Reason Fitter::Try(const NodeBook& book) {
  if (const Reason reason = CheckNode(book); reason != Reason::kFits) return reason;
  if (book.refuses_pods) return Reason::kKubeletBackoff;
  if (!pod_->sharing) return CheckChosen();
  if (PlainlyFull()) return Reason::kGpuMemory;
  const Reason excluded = GatherCandidates();
  retries_ = kRetriesPerNode;
  const Reason reason = Choose(0);
  if (reason == Reason::kFits) return CheckChosen();
  if (reason == Reason::kMemory) return reason;  // For the reservation of a GPU that is free.
  const Reason closest = Closer(reason, excluded);
  return closest == Reason::kUnknownNode ? Reason::kGpuUnusable
                                         : closest;  // The node has no GPU left to try.
}

Reason Fitter::Verify(const NodeBook& book, std::span<const Grant> grants) {
  if (const Reason reason = CheckNode(book); reason != Reason::kFits) return reason;
  for (const Grant& grant : grants) {
    const Gpu* gpu = book.Find(grant.device);
    const bool is_group = pod_->UsesGroups();
    if (gpu == nullptr && !is_group) return Reason::kGpuUnusable;
    if (gpu == nullptr && !cluster_.ledger.NodesOfGroup(grant.device).empty()) return Reason::kGroupElsewhere;
    if (const Reason reason = gpu != nullptr ? CheckGpu(*gpu) : CheckNewGroup(); reason != Reason::kFits)
      return reason;

    auto candidate =
        gpu != nullptr ? std::ranges::find(candidates_, gpu, &Candidate::gpu) : candidates_.end();
    if (candidate == candidates_.end()) {
      candidate = candidates_.insert(candidate, {gpu, gpu != nullptr ? &gpu->device : &book.node->typical});
    }
    if (!grant.partition.empty()) {
      if (const Reason reason = VerifyPartition(candidate - candidates_.begin(), grant);
          reason != Reason::kFits)
        return reason;
      continue;
    }
    const Ask ask{grant.position, grant.kind, 1, grant.memory, grant.cores};
    if (const Reason reason = CheckRoom(*candidate, ask); reason != Reason::kFits) return reason;
    candidate->own.Add(ask.kind, {candidate->device->Size(ask.memory), ask.cores, 1});
  }
  const Reason reason = CheckEmptyGpus();
  return reason == Reason::kFits ? CheckChosen() : reason;
}

Reason Fitter::VerifyPartition(std::size_t candidate, const Grant& grant) {
  const Layout* layout = candidates_[candidate].device->layout.get();
  const Partition* partition = layout != nullptr ? layout->Find(grant.partition) : nullptr;
  if (partition == nullptr || !partition->usable) return Reason::kNoProfile;
  const Occupancy occupancy = OccupancyOf(candidates_[candidate]);
  if (occupancy.undivided || !layout->HasRoomFor(*partition, occupancy.taken)) return Reason::kNoPlacement;
  Add({.candidate = candidate, .partition = partition});
  return Reason::kFits;
}

double Fitter::Cost() {
  picks_.clear();
  for (const Candidate& candidate : candidates_) {
    const Load load = candidate.own.Peak();
    if (load.slots > 0) picks_.push_back({candidate.gpu, candidate.device, load.memory});
  }
  double cost = packer_.NodeCost(*book_, *pod_, picks_);
  for (const Pick& pick : picks_) cost += InstanceCost(*pod_, pick.memory);
  return cost;
}

Booking Fitter::Take(Stage stage) const {
  Booking booking{.pod = pod_, .node = book_->name, .stage = stage};
  for (const auto& [index, ask, partition] : choices_) {
    const Candidate& candidate = candidates_[index];
    if (pod_->UsesGroups()) {
      const std::string id = candidate.gpu != nullptr ? candidate.gpu->id : NewGroupId(index);
      booking.grants.push_back(GrantGroups(*ask, {id}).front());
    } else {
      booking.grants.push_back(GrantOn(*candidate.device, *ask, partition));
    }
  }
  return booking;
}

Reason Fitter::CheckNode(const NodeBook& book) {
  book_ = &book;
  candidates_.clear();
  choices_.clear();
  if (!book.node) return Reason::kUnknownNode;
  if (const Reason reason = topology_.Check(book); reason != Reason::kFits) return reason;
  const Node& node = *book.node;
  const Resources& wanted = pod_->requests;
  const Resources& total = node.allocatable;
  const int going = when_ == When::kAfterCleanup ? book.idle_reservations : 0;

  if (pod_->sharing) {
    if (!pod_->sharing->error.empty()) return Reason::kBadRequest;
    const bool has_gpus = !node.backend->uses_groups || (node.shareable && (total.gpus > 0 || HadGpus(book)));
    if (!pod_->Uses(node.backend) || !has_gpus) return Reason::kOtherBackend;
    if (pod_->sharing->request.enforced && !cluster_.ledger.Caps(node)) return Reason::kNoCap;
    if (node.backend->uses_groups && total.gpus == 0) return Reason::kGpusWithdrawn;
  }
  if (wanted.gpus > 0) {
    if (wanted.gpus > book.FreeGpus() + going) return Reason::kWholeGpus;
    if (!Accepts(*pod_, node.typical)) return Reason::kGpuModel;
    if (book.exposed_gpus > 0) return Reason::kExposedGpu;
    if (node.backend->uses_claims && wanted.gpus > SpareDevices(cluster_.ledger, book))
      return Reason::kWholeGpus;
  }
  if (book.FreeSlots() + going < 1) return Reason::kPodSlots;
  if (Exceeds(wanted.cpu_milli, total.cpu_milli - book.used.cpu_milli)) return Reason::kCpu;
  if (Exceeds(wanted.memory, FreeMemory())) return Reason::kMemory;
  if (Exceeds(wanted.ephemeral, total.ephemeral - book.used.ephemeral)) return Reason::kEphemeralStorage;
  // A shortage of vGPU resources is better told by the GPUs themselves, so it comes last.
  if (const std::string_view scarce = ScarceResource(book, *pod_);
      !scarce.empty() && !keys::IsVgpuResource(scarce)) {
    return Reason::kExtendedResource;
  }
  if (devices_vouched_ && !HasDevicesFor(cluster_.ledger, book, *pod_, *devices_vouched_))
    return Reason::kDevices;
  return peers_ ? peers_->Check(book) : Reason::kFits;
}

Reason Fitter::CheckGpu(const Gpu& gpu) const {
  if (!Accepts(*pod_, gpu.device)) return Reason::kGpuModel;
  if (gpu.Closed()) return Reason::kGpuUnusable;
  // A deposed leader's reservation may arrive after its group has been given to another node.
  const auto uses_it = [&gpu](const NodeBook* book) {
    const Gpu* twin = book->Find(gpu.id);
    return twin != nullptr && !twin->tenants.empty();
  };
  if (gpu.Idle() && std::ranges::any_of(cluster_.ledger.NodesOfGroup(gpu.id), uses_it))
    return Reason::kGroupElsewhere;
  if (book_->exposed_unnamed && gpu.Idle()) return Reason::kExposedGpu;
  // A reclaim is emptying this group to get the whole GPU back.
  if (gpu.is_group && book_->FreeGpus() < 0 && !gpu.tenants.empty() && Vacating(gpu))
    return Reason::kGpuMemory;
  const int going = when_ == When::kAfterCleanup ? book_->idle_reservations : 0;
  const auto nominated = [](const Tenant& tenant) { return tenant.booking->stage == Stage::kNominated; };
  // A reclaim has yet to get the GPU for this one.
  if (gpu.state == GpuState::kUnborn && book_->FreeGpus() + going < 0 &&
      std::ranges::all_of(gpu.tenants, nominated))
    return Reason::kGpuMemory;
  if (pod_->sharing->request.exclusive && gpu.used.slots > 0) return Reason::kGpuCores;
  if (!pod_->group_key.empty()) {
    for (const Tenant& tenant : gpu.tenants) {
      if (pod_->SpreadsFrom(*tenant.booking->pod)) return Reason::kSpread;
    }
  }
  return book_->node->backend->uses_claims ? CheckPin(gpu) : Reason::kFits;
}

// With no reservation to bear the group's name, the first of its pods takes an empty GPU.
Reason Fitter::CheckPin(const Gpu& gpu) const {
  const GpuRequest& request = pod_->sharing->request;
  if (MatchesPin(request, gpu)) return Reason::kFits;
  const auto homes = cluster_.ledger.NodesOfGroup(request.pinned_group);
  if (!homes.empty() && homes.front() != book_) return Reason::kGroupElsewhere;
  return homes.empty() && gpu.used.slots == 0 ? Reason::kFits : Reason::kGpuMemory;
}

Occupancy Fitter::OccupancyOf(const Candidate& candidate) const {
  Occupancy occupancy = book_->OccupancyOf(*candidate.gpu);
  for (const Choice& choice : choices_) {
    if (&candidates_[choice.candidate] == &candidate && choice.partition != nullptr)
      occupancy.taken.push_back(choice.partition);
  }
  return occupancy;
}

Reason Fitter::CheckNewGroup() const {
  if (!Accepts(*pod_, book_->node->typical)) return Reason::kGpuModel;
  return book_->exposed_unnamed ? Reason::kExposedGpu : Reason::kFits;
}

Reason Fitter::CheckRoom(const Candidate& candidate, const Ask& ask) const {
  const Device& device = *candidate.device;
  // A cap is a number of MiB, however the share was asked for.
  if (device.mib == 0 && (ask.memory.mib > 0 || pod_->sharing->request.enforced))
    return Reason::kGpuMemoryUnknown;
  if (device.layout || ask.memory.isolated) {
    if (const Reason reason = CheckShape(device, ask.memory); reason != Reason::kFits) return reason;
    if (device.Cuts(ask.memory)) {
      const bool placed = ChoosePartition(*device.layout, ask.memory, OccupancyOf(candidate)) != nullptr;
      return placed ? Reason::kFits : Reason::kNoPlacement;
    }
    if (device.HasPartitions() && !OccupancyOf(candidate).taken.empty()) return Reason::kGpuMemory;
  }
  const Load others = candidate.gpu != nullptr ? candidate.gpu->used : Load{};
  PodLoad own = candidate.own;
  own.Add(ask.kind, {device.Size(ask.memory), ask.cores, 1});
  const Load total = own.Peak() += others;
  if (total.memory > device.Capacity()) return Reason::kGpuMemory;
  if (device.slots > 0 && total.slots > device.slots) return Reason::kGpuSlots;
  const bool wants_all_cores = ask.cores == 100 && device.cores == 100;
  // Asking for no cores means unthrottled, which would take from a GPU whose cores are all promised.
  const bool all_promised = ask.cores == 0 && total.cores >= device.cores && total.slots > 1;
  if (total.cores > device.cores || (wants_all_cores && total.slots > 1) || all_promised)
    return Reason::kGpuCores;
  return Reason::kFits;
}

// A new group takes a whole GPU, a pod slot and some memory. An idle one has them, unless they are promised
// away.
Reason Fitter::CheckEmptyGpus() const {
  if (book_->node->backend->uses_claims) return CheckEmptyDevices();
  int fresh = 0;
  int idle = 0;
  std::int64_t memory = pod_->requests.memory;
  for (const Candidate& candidate : candidates_) {
    if (candidate.own.Peak().slots == 0) continue;
    fresh += candidate.gpu == nullptr ? 1 : 0;
    if (candidate.gpu == nullptr) memory += book_->node->reservation_memory;
    if (candidate.gpu == nullptr || !candidate.gpu->Idle()) continue;
    ++idle;
    // FreeMemory counts on this reservation's going.
    for (const PodPtr& kept : candidate.gpu->reservations)
      memory += when_ == When::kAfterCleanup ? kept->requests.memory : 0;
  }
  if (fresh + idle == 0) return Reason::kFits;
  const int going = book_->idle_reservations - idle;
  const int usable = when_ == When::kAfterCleanup ? going : 0;
  if (book_->FreeGpus() + going < fresh || Exceeds(fresh, book_->FreeGpus() + usable))
    return Reason::kWholeGpus;
  if (Exceeds(memory, FreeMemory())) return Reason::kMemory;
  return book_->FreeSlots() + usable < 1 + fresh ? Reason::kPodSlots : Reason::kFits;
}

// Pods for which kube-scheduler is to allocate whole devices have been promised some of the empty ones.
Reason Fitter::CheckEmptyDevices() const {
  const auto opened = std::ranges::count_if(candidates_, [](const Candidate& candidate) {
    return candidate.own.Peak().slots > 0 && candidate.gpu->used.slots == 0;
  });
  return opened > 0 && opened > SpareDevices(cluster_.ledger, *book_) ? Reason::kGpuMemory : Reason::kFits;
}

Reason Fitter::CheckChosen() const {
  return ScarceResource(*book_, *pod_).empty() ? CheckCaps() : Reason::kExtendedResource;
}

std::int64_t Fitter::FreeMemory() const {
  return book_->node->allocatable.memory - book_->used.memory +
         (when_ == When::kAfterCleanup ? book_->idle_memory : 0);
}

Reason Fitter::CheckCaps() const {
  if (caps_.empty()) return Reason::kFits;
  Usage charge = PriceOfClaims(
      cluster_, *pod_, book_->dra_gpus.empty() ? book_->node->typical : book_->dra_gpus.front().device);
  charge.AddRequests(pod_->requests, book_->node->typical);
  for (const Candidate& candidate : candidates_) {
    if (const Load load = candidate.own.Peak(); load.slots > 0)
      AddShareTo(charge, *pod_, *candidate.device, load);
  }
  const Cap* passed = FirstPassed(caps_, charge);
  return passed != nullptr ? passed->reason : Reason::kFits;
}

bool Fitter::Vacating(const Gpu& gpu) const {
  return std::ranges::all_of(gpu.tenants, [this](const Tenant& tenant) {
    const Meta& meta = tenant.booking->pod->meta;
    return meta.deleting || cluster_.condemned.contains(meta.uid);
  });
}

// The commonest refusal in a busy cluster, found without a look at each GPU.
bool Fitter::PlainlyFull() const {
  const GpuRequest& request = pod_->sharing->request;
  const int going = when_ == When::kAfterCleanup ? book_->idle_reservations : 0;
  return book_->FreeGpus() + going <= 0 && request.asks.size() == 1 && request.pinned_group.empty() &&
         !request.isolated() && packer_.ExceedsEveryGap(*book_, request.asks.front().memory);
}

// Returns why the GPUs that were left out were, or kFits.
Reason Fitter::GatherCandidates() {
  const GpuRequest& request = pod_->sharing->request;
  const std::string& pinned = request.pinned_group;
  const bool reservations = request.backend->uses_groups;
  const std::int64_t empty_gpus = book_->FreeGpus() + book_->idle_reservations;
  const Ask& first = request.asks.front();
  Reason excluded = Reason::kFits;
  for (const Gpu& gpu : book_->gpus) {
    if (gpu.is_group != reservations || (veto_ != nullptr && (*veto_)(*book_, &gpu))) continue;
    if ((gpu.device.layout || first.memory.isolated) && request.asks.size() == 1) {
      if (const Reason shape = CheckShape(gpu.device, first.memory); shape != Reason::kFits) {
        excluded = Closer(excluded, Accepts(*pod_, gpu.device) ? shape : Reason::kGpuModel);
        continue;
      }
    }
    // Most GPUs of a busy cluster are simply full, so that is tested first.
    const bool full = gpu.device.Size(first.memory) > gpu.Free() && request.asks.size() == 1 &&
                      (gpu.device.mib > 0 || first.memory.mib == 0);
    if (full && excluded >= Reason::kGpuMemory) continue;
    Reason reason = full ? Reason::kGpuMemory : CheckGpu(gpu);
    if (reason == Reason::kFits && IsBeingEmptied(cluster_, gpu)) reason = Reason::kBeingFreed;
    if (reservations) {
      if (!MatchesPin(request, gpu)) continue;
      if ((gpu.Idle() && empty_gpus < 1) || (gpu.state == GpuState::kEnding && pinned.empty())) continue;
      if (reason == Reason::kFits && gpu.state != GpuState::kOpen && book_->refuses_reservations)
        reason = Reason::kReservationBackoff;
    }
    if (reason == Reason::kFits) candidates_.push_back({&gpu, &gpu.device});
    excluded = Closer(excluded, reason);
  }
  if (!reservations || (veto_ != nullptr && (*veto_)(*book_, nullptr))) return excluded;

  if (!pinned.empty() && !cluster_.ledger.NodesOfGroup(pinned).empty()) {
    return book_->Find(pinned) != nullptr ? excluded : Reason::kGroupElsewhere;
  }
  const int going = when_ == When::kAfterCleanup ? book_->idle_reservations : 0;
  const std::int64_t fresh =
      std::min({std::int64_t{first.count}, book_->FreeGpus() + going, book_->FreeSlots() + going - 1});
  if (fresh <= 0)
    return book_->FreeGpus() + going > 0 ? Reason::kPodSlots : Closer(excluded, Reason::kGpuMemory);
  const Reason reason = book_->refuses_reservations ? Reason::kReservationBackoff : CheckNewGroup();
  if (reason != Reason::kFits) return reason;
  candidates_.insert(candidates_.end(), static_cast<std::size_t>(fresh), {nullptr, &book_->node->typical});
  return excluded;
}

// Gives this ask and those after it their GPUs, best first. If a later ask finds none, the next best is
// tried.
Reason Fitter::Choose(std::size_t ask_index) {
  const GpuRequest& request = pod_->sharing->request;
  if (ask_index == request.asks.size()) return CheckEmptyGpus();
  const Ask& ask = request.asks[ask_index];
  const auto count = static_cast<std::size_t>(ask.count);

  auto& ranked = ranked_[ask_index];
  ranked.clear();
  Reason refusal = Reason::kUnknownNode;  // The least of reasons: any other is closer.
  for (std::size_t i = 0; i < candidates_.size(); ++i) {
    const Reason reason = CheckRoom(candidates_[i], ask);
    refusal = Closer(refusal, reason);
    if (reason == Reason::kFits) ranked.emplace_back(0, i);
  }
  if (ranked.size() < count) return ranked.empty() ? refusal : Closer(refusal, Reason::kGpuMemory);
  if (ranked.size() > count) Rank(ranked, ask);

  refusal = Reason::kGpuMemory;
  const std::size_t chosen_before = choices_.size();
  for (std::size_t start = 0; start + count <= ranked.size() && retries_-- > 0; ++start) {
    const int numa = candidates_[ranked[start].second].device->numa;
    for (std::size_t k = start; k < ranked.size() && choices_.size() < chosen_before + count; ++k) {
      const std::size_t i = ranked[k].second;
      if (!request.one_numa_node || candidates_[i].device->numa == numa) Assign(i, ask);
    }
    if (choices_.size() == chosen_before + count) {
      const Reason reason = Choose(ask_index + 1);
      if (reason == Reason::kFits) return reason;
      refusal = reason == Reason::kMemory ? reason : Closer(refusal, reason);
    }
    // A peak cannot be subtracted from, so the loads are summed again from the choices that remain.
    const std::vector<Choice> kept(choices_.begin(),
                                   choices_.begin() + static_cast<std::ptrdiff_t>(chosen_before));
    choices_.clear();
    for (Candidate& candidate : candidates_) candidate.own = {};
    for (const Choice& choice : kept) Add(choice);
  }
  return refusal;
}

void Fitter::Rank(Ranking& ranked, const Ask& ask) {
  const GpuRequest& request = pod_->sharing->request;
  for (auto& [cost, i] : ranked) {
    const Candidate& candidate = candidates_[i];
    const GpuMemory memory = candidate.own.Peak().memory + candidate.device->Size(ask.memory);
    cost = packer_.GpuCost(*book_, *pod_, {candidate.gpu, candidate.device, memory}) +
           InstanceCost(*pod_, memory);
  }
  if (pod_->UsesGroups()) return void(std::ranges::sort(ranked));
  std::ranges::sort(ranked, {}, [&](const auto& entry) {
    const Device& device = *candidates_[entry.second].device;
    return std::tuple(request.spares_links && ask.count == 1 ? Connectedness(*book_->node, device) : 0,
                      request.by_numa_node ? device.numa : 0, entry.first, device.numa, entry.second);
  });
  if (ask.count > 1) PreferLinked(ranked, static_cast<std::size_t>(ask.count));
}

// Brings the best-linked set to the front.
void Fitter::PreferLinked(Ranking& ranked, std::size_t count) const {
  const auto numa_of = [this](const auto& entry) { return candidates_[entry.second].device->numa; };
  const auto first = std::span(ranked).first(count);
  if (!book_->node->links && std::ranges::adjacent_find(first, std::not_equal_to(), numa_of) == first.end())
    return;
  std::vector<const Device*> gpus;
  for (const auto& [cost, i] : ranked) gpus.push_back(candidates_[i].device);
  auto front = ranked.begin();
  for (const std::size_t position :
       BestLinked(*book_->node, gpus, count, pod_->sharing->request.one_numa_node)) {
    const auto chosen = ranked.begin() + static_cast<std::ptrdiff_t>(position);
    std::rotate(front++, chosen, chosen + 1);
  }
}

void Fitter::Assign(std::size_t candidate, const Ask& ask) {
  const Device& device = *candidates_[candidate].device;
  Add({candidate, &ask,
       device.Cuts(ask.memory)
           ? ChoosePartition(*device.layout, ask.memory, OccupancyOf(candidates_[candidate]))
           : nullptr});
}

void Fitter::Add(const Choice& choice) {
  Candidate& candidate = candidates_[choice.candidate];
  if (const Partition* partition = choice.partition) {
    const GpuMemory memory = candidate.device->Size(GrantOn(*candidate.device, {}, partition));
    candidate.own.Add(ContainerKind::kApp, {memory, partition->cores, 1});
  } else {
    const Ask& ask = *choice.ask;
    candidate.own.Add(pod_->UsesGroups() ? ContainerKind::kApp : ask.kind,
                      {candidate.device->Size(ask.memory), ask.cores, 1});
  }
  choices_.push_back(choice);
}

// The revision keeps a second attempt from meeting the remains of the first.
std::string Fitter::NewGroupId(std::size_t ordinal) const {
  const std::string& pinned = pod_->sharing->request.pinned_group;
  if (!pinned.empty()) return pinned;
  const std::string seed =
      fmt::format("{}/{}/{}/{}", pod_->meta.uid, book_->name, cluster_.ledger.revision(), ordinal);
  return fmt::format("g{:016x}", std::hash<std::string>{}(seed));
}

}  // namespace allot
