#include "operator/simulate/replay.h"

#include <algorithm>
#include <optional>
#include <span>

#include "operator/placement/fit.h"
#include "operator/placement/place.h"

namespace allot {
namespace {

constexpr double kLongestCurve = 1000;  // Percent.

// The scale of Weng et al. (USENIX ATC 2023): their largest node.
constexpr double kBestFitCpuMilli = 128'000;
constexpr double kBestFitGpus = 8;

int BestFitScore(const NodeBook& book, const Pod& pod) {
  std::int64_t gpu = book.FreeGpus() * kMillion - GpuDemand(pod, book.node->typical);
  for (const Gpu& shared : book.gpus) gpu += kMillion - GpuCharge(shared.used, shared.device);
  const std::int64_t cpu_milli =
      book.node->allocatable.cpu_milli - book.used.cpu_milli - pod.requests.cpu_milli;
  const double left =
      static_cast<double>(cpu_milli) / kBestFitCpuMilli + static_cast<double>(gpu) / kMillion / kBestFitGpus;
  return static_cast<int>((1 - left / 2) * 100);
}

// Their BestFit baseline, to compare with their figures: the node with the least CPU and GPU left, scored in
// whole points. `packer` chooses its GPU, and should be a binpack one.
std::optional<Booking> PlaceByBestFit(const Cluster& cluster, const PodPtr& pod, Packer& packer) {
  Fitter fitter(cluster, pod, packer);
  const std::span<const Floor> floors = packer.CostFloors(cluster.ledger, *pod);
  const NodeBook* best = nullptr;
  int best_score = 0;
  for (const auto& book : cluster.ledger.nodes()) {
    if (!book || floors[book->index].cost == kNoRoom) continue;
    const int score = BestFitScore(*book, *pod);
    if ((best != nullptr && score <= best_score) || fitter.Try(*book) != Reason::kFits) continue;
    best = book.get();
    best_score = score;
  }
  if (best == nullptr || fitter.Try(*best) != Reason::kFits) return std::nullopt;
  return fitter.Take(Stage::kHeld);
}

std::int64_t CountEmptyGpus(const Ledger& ledger) {
  std::int64_t empty = 0;
  for (const auto& book : ledger.nodes()) {
    if (!book || !book->node) continue;
    empty += book->FreeGpus() +
             std::ranges::count_if(book->gpus, [](const Gpu& gpu) { return gpu.tenants.empty(); });
  }
  return empty;
}

// Returns the GPU that the booking takes.
std::int64_t BookAndCharge(Ledger& ledger, Booking booking) {
  const PodPtr pod = booking.pod;
  ledger.Hold(std::move(booking));
  return ledger.ChargeOf(*ledger.Find(pod->meta.uid)).Of("gpu");
}

}  // namespace

ReplayOutcome ReplayWorkload(const Scenario& workload, const ReplayPolicy& policy,
                             const std::function<void(double)>& progress) {
  Cluster cluster{Settings()};
  for (const NodePtr& node : workload.nodes) cluster.Observe(node);
  for (const PodPtr& pod : workload.residents) cluster.Observe(pod);
  const auto everywhere = std::make_shared<const NodeSet>(NodeSet::All(cluster.ledger));
  const Device largest = workload.LargestGpu();
  const auto capacity = static_cast<double>(workload.Capacity());
  Packer packer(policy.policy);

  ReplayOutcome outcome{.curve = {0}};
  std::int64_t demand = 0;
  std::int64_t allocated = 0;
  for (const PodPtr& pod : workload.pods) {
    packer.Learn(*pod);
    std::optional<Booking> place =
        policy.best_fit ? PlaceByBestFit(cluster, pod, packer) : PlacePod(cluster, {pod, everywhere}, packer);
    ++(place ? outcome.placed : outcome.dropped);
    if (place) allocated += BookAndCharge(cluster.ledger, *std::move(place));
    demand += GpuDemand(*pod, largest);
    outcome.demand_percent = 100 * static_cast<double>(demand) / capacity;
    outcome.allocated_percent = 100 * static_cast<double>(allocated) / capacity;
    const auto points = static_cast<std::size_t>(std::min(outcome.demand_percent, kLongestCurve)) + 1;
    while (outcome.curve.size() < points) {
      outcome.curve.push_back(std::min(outcome.allocated_percent, static_cast<double>(outcome.curve.size())));
    }
    progress((outcome.placed + outcome.dropped) / static_cast<double>(workload.pods.size()));
  }
  outcome.empty_gpus = CountEmptyGpus(cluster.ledger);
  return outcome;
}

}  // namespace allot
