#include "operator/explain/shortage.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/placement/fit.h"
#include "operator/placement/partition_fit.h"

namespace allot::inspect {
namespace {

// A GPU that is open to the pod, room aside.
struct Opening {
  const Device* device = nullptr;
  Load used;
  GpuMemory need = 0;

  [[nodiscard]] GpuMemory Free() const { return std::max<GpuMemory>(device->Capacity() - used.memory, 0); }
  [[nodiscard]] double Nearness() const {
    return static_cast<double>(Free()) / static_cast<double>(std::max<GpuMemory>(need, 1));
  }
};

bool OpenTo(const Gpu& gpu, const Pod& pod) {
  if (gpu.Closed() || !Accepts(pod, gpu.device)) return false;
  if (!pod.sharing) return gpu.is_group || (gpu.device.claimable && gpu.used.slots > 0);
  const GpuRequest& request = pod.sharing->request;
  return CheckShape(gpu.device, request.asks.front().memory) == Reason::kFits &&
         (MatchesPin(request, gpu) || (!gpu.is_group && gpu.used.slots == 0));
}

// The emptiest first.
std::vector<Opening> OpeningsOn(const NodeBook& book, const Pod& pod) {
  std::vector<Opening> openings;
  const auto add = [&](const Device& device, const Load& used) {
    GpuMemory need = pod.sharing ? 0 : device.Capacity();
    for (const Ask& ask : pod.sharing ? std::span(pod.sharing->request.asks) : std::span<const Ask>())
      need = std::max(need, device.Size(ask.memory));
    openings.push_back({&device, used, need});
  };
  for (const Gpu& gpu : book.gpus) {
    if (OpenTo(gpu, pod)) add(gpu.device, gpu.used);
  }
  const bool listed = pod.sharing && (book.node->backend->uses_claims ||
                                      book.Find(pod.sharing->request.pinned_group) != nullptr);
  for (std::int64_t i = 0; !listed && i < std::min<std::int64_t>(book.FreeGpus(), kMaxGpusPerPod); ++i)
    add(book.node->typical, {});
  std::ranges::sort(openings, std::greater(), &Opening::Nearness);
  return openings;
}

std::string MemoryText(GpuMemory memory, const Device& device) {
  return device.mib > 0 ? fmt::format("{} MiB", memory / kMillion)
                        : ShareText(memory / Device::kNominalMib) + " of a GPU";
}

Shortage GpuMemoryShortage(const NodeBook& book, const Pod& pod) {
  const std::vector<Opening> openings = OpeningsOn(book, pod);
  if (openings.empty()) return {"has no GPU left to share", -1};
  const Opening& best = openings.front();
  const std::string need =
      MemoryText(best.device->mib > 0 ? FromMib(ToMib(best.need)) : best.need, *best.device);
  const auto roomy =
      std::ranges::count_if(openings, [](const Opening& opening) { return opening.Free() >= opening.need; });
  if (roomy == 0) {
    return {fmt::format("has {} free on its emptiest GPU; the pod needs {}",
                        MemoryText(best.Free(), *best.device), need),
            best.Nearness()};
  }
  return {fmt::format("has {} with {} free, too few for the pod", Counted(roomy, "GPU"), need),
          static_cast<double>(roomy)};
}

Shortage CoreShortage(const NodeBook& book, const Pod& pod) {
  int most = 0;
  for (const Opening& opening : OpeningsOn(book, pod)) {
    if (opening.Free() >= opening.need) most = std::max(most, opening.device->cores - opening.used.cores);
  }
  const int wanted = std::ranges::max(pod.sharing->request.asks, {}, &Ask::cores).cores;
  if (wanted == 100 || pod.sharing->request.exclusive)
    return {"has no GPU that the pod could have to itself"};
  return {fmt::format("has {}% of a GPU's cores free; the pod needs {}", most,
                      wanted > 0 ? fmt::format("{}%", wanted) : "some"),
          static_cast<double>(most)};
}

Shortage SpreadShortage(const NodeBook& book, const Pod& pod) {
  std::vector<std::string> peers;
  for (const Booking* booking : book.bookings) {
    if (!booking->grants.empty() && pod.SpreadsFrom(*booking->pod)) peers.push_back(booking->pod->meta.name);
  }
  return {"runs " + SomeOf(peers)};
}

Shortage DeviceObstacle(const NodeBook& book) {
  for (const DraGpu& gpu : book.dra_gpus) {
    if (!gpu.obstacle.empty()) return {fmt::format("has device {}, which {}", gpu.id, gpu.obstacle)};
  }
  return {};
}

Shortage ModelShortage(const Node& node) {
  const std::string& model = node.devices.empty() ? node.typical.model : node.devices.front().model;
  return {model.empty() ? "does not give its GPUs' model" : "has model " + model};
}

template <typename Format>
Shortage PlainShortage(std::int64_t free, std::int64_t wanted, Format format, std::string_view remark = {}) {
  free = std::max<std::int64_t>(free, 0);
  return {fmt::format("has {} free; the pod needs {}{}", format(free), format(wanted), remark),
          static_cast<double>(free)};
}

Shortage ExtendedShortage(const NodeBook& book, const Pod& pod) {
  const std::string_view name = ScarceResource(book, pod);
  return PlainShortage(book.node->allocatable.Extended(name) - book.used.Extended(name),
                       pod.requests.Extended(name),
                       [name](std::int64_t count) { return fmt::format("{} {}", count, name); });
}

}  // namespace

Shortage ShortageOn(const NodeBook& book, const Pod& pod, Reason reason) {
  const Resources& total = book.node->allocatable;
  const auto mib = [](std::int64_t bytes) { return fmt::format("{} MiB", bytes / kMebibyte); };
  const auto cpu = [](std::int64_t milli) { return "cpu " + FormatDecimal(milli, Scale::kThousandths); };
  const auto gpus = [](std::int64_t count) { return Counted(count, "whole GPU"); };
  switch (reason) {
    case Reason::kCpu:
      return PlainShortage(total.cpu_milli - book.used.cpu_milli, pod.requests.cpu_milli, cpu);
    case Reason::kMemory: {
      const std::int64_t free = total.memory - book.used.memory;
      if (pod.requests.memory > free) return PlainShortage(free, pod.requests.memory, mib);
      return PlainShortage(free, pod.requests.memory + GpusWanted(pod) * book.node->reservation_memory, mib,
                           " with a new reservation");
    }
    case Reason::kEphemeralStorage:
      return PlainShortage(total.ephemeral - book.used.ephemeral, pod.requests.ephemeral, mib);
    case Reason::kWholeGpus: return PlainShortage(book.FreeGpus(), GpusWanted(pod), gpus);
    case Reason::kExtendedResource: return ExtendedShortage(book, pod);
    case Reason::kPodSlots:
      return {fmt::format("has {} of {} pod slots free", std::max<std::int64_t>(book.FreeSlots(), 0),
                          book.node->pod_slots)};
    case Reason::kGpuMemory: return GpuMemoryShortage(book, pod);
    case Reason::kOtherBackend: return {fmt::format("does not serve {}", pod.sharing->request.backend->name)};
    case Reason::kGpuModel: return ModelShortage(*book.node);
    case Reason::kGpuUnusable: return DeviceObstacle(book);
    case Reason::kGpuCores: return CoreShortage(book, pod);
    case Reason::kSpread: return SpreadShortage(book, pod);
    default: return {};
  }
}

void Spare::Add(const NodeBook& book, const Pod& pod) {
  const std::vector<Opening> openings = OpeningsOn(book, pod);
  too_small = too_small && !openings.empty();
  for (const Opening& opening : openings) {
    const std::int64_t free = opening.device->mib > 0 ? opening.Free() / kMillion : 0;
    too_small = too_small && opening.need > opening.device->Capacity();
    capacity_mib = std::max(capacity_mib, opening.device->mib);
    mib += free;
    largest_mib = std::max(largest_mib, free);
    gpus += opening.Free() > 0 ? 1 : 0;
    if (opening.need <= opening.device->Capacity()) pieces += opening.Nearness();
  }
}

std::int64_t GpusOfModel(const Node& node, const Pod& pod) {
  const auto accepted = [&pod](const Device& device) {
    return !pod.scheduling || AllowsModel(pod.scheduling->models, device.model);
  };
  if (pod.sharing && !node.backend->uses_groups) return std::ranges::count_if(node.devices, accepted);
  return accepted(node.typical) ? node.allocatable.gpus : 0;
}

std::int64_t GpusWanted(const Pod& pod) {
  return pod.sharing ? std::ranges::max(pod.sharing->request.asks, {}, &Ask::count).count : pod.requests.gpus;
}

}  // namespace allot::inspect
