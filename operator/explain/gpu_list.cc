#include "operator/explain/gpu_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "operator/ledger/audit.h"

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

GpuRow SharedRow(const NodeBook& book, const Gpu& gpu) {
  const Device& device = gpu.device;
  const Backend backend = gpu.is_group          ? kReservationBackend
                          : gpu.tenants.empty() ? book.node->backend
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

std::vector<GpuRow> RowsOfNode(const NodeBook& book) {
  std::vector<GpuRow> rows;
  for (const Gpu& gpu : book.gpus) AddOrMerge(SharedRow(book, gpu), rows);
  std::ranges::sort(rows, {}, &GpuRow::id);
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

void AddDraGpus(const Cluster& cluster, const NodeBook& book, std::vector<GpuRow>& rows) {
  for (const DraGpu& gpu : book.dra_gpus) {
    GpuRow row{.node = gpu.node,
               .id = gpu.uuid.empty() ? gpu.id : gpu.uuid,
               .uuid = gpu.uuid,
               .model = gpu.model,
               .backend = "dra",
               .health = gpu.oversubscribed ? "overfull" : "ok",
               .mib = gpu.mib,
               .booked_mib = ToMib(gpu.used * gpu.mib),
               .share = gpu.used};
    for (const std::string& claim : gpu.claims) {
      const std::int64_t share = ShareOfClaim(cluster.ledger.dra(), gpu, claim);
      for (const PodPtr& pod : PodsUsing(cluster.ledger, claim)) {
        if (std::ranges::count(row.holdings, pod, &Holding::pod) == 0)
          row.holdings.push_back({pod, share, ToMib(share * gpu.mib)});
      }
    }
    rows.push_back(std::move(row));
  }
}

}  // namespace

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
    if (book) AddDraGpus(cluster, *book, by_node[book->name] = RowsOfNode(*book));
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
