#include "operator/placement/forecast.h"

#include <algorithm>
#include <map>

namespace allot {
namespace {

// The nodes that have one kind of GPU.
struct Fleet {
  GpuKind kind;
  std::map<std::array<std::int64_t, 3>, std::int64_t> nodes;  // How many, by GPUs, CPU and memory.
  float gpus = 0;
};

// Nodes of one type differ in the last few MiB that they report.
std::int64_t WholeGibibytes(std::int64_t bytes) {
  constexpr std::int64_t kGibibyte = 1024 * kMebibyte;
  return (bytes + kGibibyte - 1) / kGibibyte * kGibibyte;
}

std::vector<Fleet> FleetsOf(const Ledger& ledger) {
  std::vector<Fleet> fleets;
  for (const auto& book : ledger.nodes()) {
    if (!book || !book->node) continue;
    const Node& node = *book->node;
    const std::int64_t gpus = node.backend->uses_groups ? node.allocatable.gpus : std::ssize(node.devices);
    if (gpus <= 0) continue;
    const GpuKind kind = GpuKind::Of(node);
    auto fleet = std::ranges::find(fleets, kind, &Fleet::kind);
    if (fleet == fleets.end()) fleet = fleets.insert(fleet, {kind});
    ++fleet->nodes[{gpus, node.allocatable.cpu_milli, WholeGibibytes(node.allocatable.memory)}];
    fleet->gpus += static_cast<float>(gpus);
  }
  return fleets;
}

// How many GPUs pods of this shape would occupy at one pod a GPU.
float GpusReached(const Shape& shape, const Fleet& fleet) {
  float reached = 0;
  for (const auto& [size, nodes] : fleet.nodes) {
    const auto [gpus, cpu_milli, memory] = size;
    std::int64_t pods = gpus / std::max(shape.count, 1);
    if (shape.cpu_milli > 0) pods = std::min(pods, cpu_milli / shape.cpu_milli);
    if (shape.memory > 0) pods = std::min(pods, memory / shape.memory);
    reached += static_cast<float>(pods * shape.count) * static_cast<float>(nodes);
  }
  return reached;
}

// In GPUs, not yet in parts of the whole.
Prospect ProspectOf(Shape shape, const std::vector<Fleet>& fleets) {
  Prospect prospect;
  for (const Fleet& fleet : fleets) {
    const std::optional<int> steps = fleet.kind.Steps(shape.backend, shape.share, shape.models);
    if (!steps) continue;
    prospect.allowed += fleet.gpus;
    prospect.reach += GpusReached(shape, fleet);
    prospect.demand += fleet.gpus * static_cast<float>(std::max(*steps, 1) * shape.count);
  }
  prospect.demand *= shape.weight / std::max(prospect.allowed, 1.0F);
  prospect.shape = std::move(shape);
  return prospect;
}

}  // namespace

Forecast MakeForecast(const RequestMix& mix, const Ledger& ledger) {
  const std::vector<Fleet> fleets = FleetsOf(ledger);
  Forecast forecast;
  float gpus = 0;
  float weight = 0;
  float demand = 0;
  for (const Fleet& fleet : fleets) gpus += fleet.gpus;
  for (Shape& shape : mix.Shapes()) {
    Prospect prospect = ProspectOf(std::move(shape), fleets);
    if (prospect.reach <= 0) continue;
    weight += prospect.shape.weight;
    demand += prospect.demand;
    forecast.push_back(std::move(prospect));
  }
  for (Prospect& prospect : forecast) {
    prospect.shape.weight /= weight;
    prospect.demand /= demand;
    prospect.allowed /= gpus;
    prospect.reach /= gpus;
  }
  return forecast;
}

}  // namespace allot
