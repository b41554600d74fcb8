#include "operator/explain/gpu_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "operator/backends/reservation/instances.h"
#include "operator/base/text.h"
#include "operator/ledger/audit.h"
#include "operator/placement/partition_fit.h"

namespace allot::inspect {
namespace {

constexpr std::int64_t kMostGpusOnANode = 4096;  // Bounds the list when a count is absurd.

std::int64_t MillionthsOf(GpuMemory memory, const Device& device) {
  return memory == 0 ? 0 : std::max<std::int64_t>(memory / (device.Capacity() / kMillion), 1);
}

std::int64_t KnownMib(GpuMemory memory, const Device& device) { return device.mib > 0 ? ToMib(memory) : 0; }

std::string_view HealthOf(const Gpu& gpu) {
  if (gpu.Overfull()) return "overfull";
  if (gpu.state == GpuState::kLost) return "lost";
  if (gpu.state == GpuState::kUnknown) return "unregistered";
  if (!gpu.device.healthy) return "unhealthy";
  if (gpu.device.cordoned) return "cordoned";
  if (gpu.vacating) return "vacating";
  if (gpu.device.mig) return "mig";
  if (gpu.state == GpuState::kUnborn || gpu.state == GpuState::kStarting) return "starting";
  return gpu.state == GpuState::kEnding ? "ending" : "ok";
}

void AddInstance(GpuRow& card, const Device& device, std::string_view name, std::vector<PodPtr> pods,
                 bool taken = true) {
  const Partition* partition = device.layout ? device.layout->Find(name) : nullptr;
  if (partition == nullptr) return;
  const std::int64_t share = MillionthsOf(device.Size(GrantOn(device, {}, partition)), device);
  card.instances.push_back({partition->profile, partition->mib, share, std::move(pods), taken});
}

GpuRow SharedRow(const NodeBook& book, const Gpu& gpu) {
  const Device& device = gpu.device;
  const Backend backend = gpu.is_group       ? kReservationBackend
                          : !gpu.HasGrants() ? book.node->backend
                                             : gpu.tenants.front().booking->pod->sharing->request.backend;
  GpuRow row{.node = book.name,
             .id = device.uuid.empty() ? gpu.id : device.uuid,
             .uuid = device.uuid,
             .group = gpu.is_group ? gpu.id : "",
             .model = device.model,
             .backend = std::string(backend->name),
             .health = std::string(HealthOf(gpu)),
             .mib = device.mib,
             .booked_mib = KnownMib(gpu.used.memory, device),
             .share = MillionthsOf(gpu.used.memory, device),
             .cores = gpu.used.cores};
  for (const auto& [booking, load] : gpu.tenants) {
    if (booking->grants.empty()) continue;  // It is there for its claim.
    for (const Grant& grant : booking->grants) {
      if (grant.device == gpu.id) AddInstance(row, device, grant.partition, {booking->pod});
    }
    row.holdings.push_back({booking->pod, MillionthsOf(load.memory, device), KnownMib(load.memory, device),
                            load.cores, booking->stage != Stage::kBound});
  }
  return row;
}

// Two groups name one GPU when a reservation has landed where another was lost.
void AddOrMerge(GpuRow row, std::vector<GpuRow>& rows) {
  const auto same = std::ranges::find(rows, row.id, &GpuRow::id);
  if (same == rows.end()) return rows.push_back(std::move(row));
  same->booked_mib += row.booked_mib;
  same->share += row.share;
  if (row.health == "lost") same->health = row.health;
  std::ranges::move(row.holdings, std::back_inserter(same->holdings));
}

// The kubelet does not say which GPU it gave to whom, so these have numbers and no UUIDs.
GpuRow PluginRow(const NodeBook& book, std::size_t number) {
  const Device device = book.node ? book.node->typical : Device();
  return {.node = book.name,
          .id = fmt::format("{}/{}", book.name, number),
          .model = device.model,
          .backend = "plugin",
          .health = !book.node || book.node->shareable ? "ok" : "sliced",
          .mib = device.mib};
}

void AddWholeGpus(const NodeBook& book, std::vector<GpuRow>& rows) {
  for (const Booking* booking : book.bookings) {
    for (std::int64_t i = 0; i < std::min(booking->pod->requests.gpus, kMostGpusOnANode); ++i) {
      GpuRow row = PluginRow(book, rows.size());
      row.booked_mib = row.mib;
      row.share = kMillion;
      row.holdings = {{booking->pod, kMillion, row.mib, 0, booking->stage != Stage::kBound}};
      if (book.node && std::ssize(rows) >= book.node->allocatable.gpus) row.health = "overfull";
      rows.push_back(std::move(row));
    }
  }
}

void AddIdleGpus(const NodeBook& book, std::vector<GpuRow>& rows) {
  std::vector<std::string> cordoned = book.UnseenCordons();
  while (std::ssize(rows) < std::min(book.node->allocatable.gpus, kMostGpusOnANode)) {
    GpuRow& row = rows.emplace_back(PluginRow(book, rows.size()));
    if (cordoned.empty()) continue;
    row.id = row.uuid = cordoned.back();
    row.health = IsFaulty(*book.node, row.uuid) ? "unhealthy" : "cordoned";
    cordoned.pop_back();
  }
  // Those that the device plugin no longer offers.
  for (const GpuFault& fault : book.node->faults()) {
    if (!book.dra_gpus.empty() || std::ranges::count(rows, fault.gpu, &GpuRow::uuid) > 0 ||
        IsCordoned(*book.node, fault.gpu))
      continue;
    GpuRow& row = rows.emplace_back(PluginRow(book, rows.size()));
    row.id = row.uuid = fault.gpu;
    row.health = "unhealthy";
  }
}

// Under the strategy `mixed`. Nothing says which card an instance is on, so they are dealt out evenly, as
// NVIDIA's layouts have them.
void AddMigCards(const NodeBook& book, std::vector<GpuRow>& rows) {
  const Node& node = *book.node;
  std::vector<InstanceRow> instances;
  for (const auto& [resource, product, partition] : InstancesOf(node)) {
    const std::int64_t share =
        node.typical.mib > 0 ? partition.mib * kMillion / node.typical.mib : partition.millionths;
    const std::size_t first = instances.size();
    instances.resize(first + std::min(node.allocatable.Extended(resource), kMostGpusOnANode),
                     {partition.profile, partition.mib, share});
    for (std::size_t next = first; const Booking* booking : book.bookings) {
      for (std::int64_t n = booking->pod->requests.Extended(resource); n > 0 && next < instances.size();
           --n, ++next)
        std::tie(instances[next].pods, instances[next].taken) = std::pair(std::vector{booking->pod}, true);
    }
  }
  if (instances.empty()) return;
  const std::int64_t all = ParseInt(node.traits.labels.Find("nvidia.com/gpu.count").value_or("")).value_or(0);
  const std::int64_t filled =
      (UnsharedGpus({.extended = node.allocatable.extended}) + kMillion - 1) / kMillion;
  const auto cards =
      std::clamp<std::int64_t>(std::max(all - node.allocatable.gpus, filled), 1, std::ssize(instances));
  for (std::int64_t card = 0; card < cards; ++card) {
    GpuRow& row = rows.emplace_back(PluginRow(book, rows.size()));
    row.health = "mig";
    for (std::size_t i = card; i < instances.size(); i += cards) {
      const InstanceRow& instance = row.instances.emplace_back(instances[i]);
      if (!instance.taken) continue;
      row.share += instance.share;
      row.booked_mib += row.mib > 0 ? instance.mib : 0;
      row.holdings.push_back({instance.pods.front(), instance.share, instance.mib});
    }
  }
}

std::vector<GpuRow> RowsOfNode(const NodeBook& book) {
  std::vector<GpuRow> rows;
  const bool by_claims = book.node && book.node->backend->uses_claims;
  for (const Gpu& gpu : book.gpus) {
    if (!by_claims || book.FindCard(gpu.id) == nullptr) AddOrMerge(SharedRow(book, gpu), rows);
  }
  std::ranges::sort(rows, {}, &GpuRow::id);
  if (by_claims) return rows;
  AddWholeGpus(book, rows);
  if (book.node) {
    AddIdleGpus(book, rows);
    const auto held_twice = [&book](const GpuRow& row) {
      return !row.uuid.empty() && book.Holders(row.uuid) > 1;
    };
    const bool sliced = std::ranges::any_of(rows, held_twice);
    const bool withdrawn = book.node->backend->uses_groups && book.node->allocatable.gpus == 0;
    for (GpuRow& row : rows) {
      if (sliced && row.health == "ok") row.health = "sliced";
      if (withdrawn && (row.health == "ok" || row.health == "overfull")) row.health = "unhealthy";
    }
    AddMigCards(book, rows);
  } else {
    for (GpuRow& row : rows) row.health = "no-node";
  }
  return rows;
}

// What the claim takes of this one GPU, if it holds no other; else all that is in use there.
std::int64_t ShareOfClaim(const DraBook& dra, const DraGpu& gpu, const std::string& key) {
  const ResourceClaimPtr claim = dra.FindClaim(key);
  return gpu.claims.size() > 1 && claim->devices.size() == 1 ? dra.ChargeOf(*claim).Of("gpu") : gpu.used;
}

void AddClaims(const Cluster& cluster, const DraGpu& card, GpuRow& row) {
  for (const std::string& claim : card.claims) {
    const std::int64_t share = ShareOfClaim(cluster.ledger.dra(), card, claim);
    for (const PodPtr& pod : PodsUsing(cluster.ledger, claim)) {
      if (std::ranges::count(row.holdings, pod, &Holding::pod) == 0)
        row.holdings.push_back({pod, share, ToMib(share * row.mib)});
    }
  }
  for (const DraHolding& holding : card.holdings) {
    const auto owns = [&holding](const Holding& listed) {
      return listed.pod->meta.uid == holding.claim->share_of.uid;
    };
    if (holding.claim && std::ranges::none_of(row.holdings, owns))
      AddInstance(row, card.device, holding.partition, PodsUsing(cluster.ledger, holding.claim->meta.Key()));
  }
}

// Partitions that draw on no counters are not made on demand.
void AddIdleInstances(const NodeBook& book, const Gpu& gpu, GpuRow& row) {
  if (!gpu.device.HasPartitions() || !gpu.device.layout->counters.empty()) return;
  const Occupancy occupancy = book.OccupancyOf(gpu);
  for (const Partition& partition : gpu.device.layout->partitions) {
    if (std::ranges::count(occupancy.taken, &partition) == 0)
      AddInstance(row, gpu.device, partition.name, {}, /*taken=*/false);
  }
}

void AddDraGpus(const Cluster& cluster, const NodeBook& book, std::vector<GpuRow>& rows) {
  for (const DraGpu& card : book.dra_gpus) {
    const Gpu* gpu = book.node && book.node->backend->uses_claims ? book.Find(card.device.uuid) : nullptr;
    GpuRow row = gpu != nullptr
                     ? SharedRow(book, *gpu)
                     : GpuRow{.node = card.node, .model = card.device.model, .mib = card.device.mib};
    row.id = card.uuid.empty() ? card.id : card.uuid;
    row.uuid = card.uuid;
    row.backend = kDraBackend.name;
    row.share = std::max(row.share, card.used);
    row.booked_mib = std::max(row.booked_mib, card.used * row.mib / kMillion);
    if (card.oversubscribed) row.health = "overfull";
    AddClaims(cluster, card, row);
    if (gpu != nullptr) AddIdleInstances(book, *gpu, row);
    rows.push_back(std::move(row));
  }
}

// By the taints that Kubernetes itself sets. Any other keeps a node for some pods, and not from all.
std::string StateOfNode(const Node& node) {
  constexpr std::string_view kOwnTaints = "node.kubernetes.io/";
  std::string state;
  for (const Taint& taint : node.traits.taints) {
    if (!taint.key.starts_with(kOwnTaints)) continue;
    const std::string name = taint.key.substr(kOwnTaints.size());
    if (name == "not-ready" || name == "unreachable") return "not-ready";
    if (state.empty() || taint.key == kCordonTaint) state = taint.key == kCordonTaint ? "cordoned" : name;
  }
  return state;
}

// What is wrong with a GPU itself says more.
void MarkNodeState(const Node& node, std::vector<GpuRow>& rows) {
  const std::string state = StateOfNode(node);
  if (state.empty()) return;
  for (GpuRow& row : rows) {
    if (row.Usable()) row.health = "node-" + state;
    row.node_state = state;
  }
}

}  // namespace

bool GpuRow::Usable() const {
  return health == "ok" || health == "starting" || health == "ending" || health == "mig" ||
         health == "sliced";
}

std::vector<std::string> GpuRow::Queues() const {
  std::set<std::string> names;
  for (const Holding& holding : holdings) {
    if (holding.pod->scheduling) names.insert(holding.pod->scheduling->queue);
  }
  return {names.begin(), names.end()};
}

std::vector<GpuRow> ListGpus(const Cluster& cluster) {
  std::map<std::string, std::vector<GpuRow>> by_node;
  for (const auto& book : cluster.ledger.nodes()) {
    if (!book) continue;
    std::vector<GpuRow>& rows = by_node[book->name] = RowsOfNode(*book);
    AddDraGpus(cluster, *book, rows);
    if (book->node) MarkNodeState(*book->node, rows);
  }
  std::vector<GpuRow> all;
  for (auto& [node, rows] : by_node) {
    for (GpuRow& row : rows) {
      std::ranges::sort(row.holdings, {}, [](const Holding& holding) {
        return std::tie(holding.pod->meta.ns, holding.pod->meta.name);
      });
      all.push_back(std::move(row));
    }
  }
  return all;
}

}  // namespace allot::inspect
