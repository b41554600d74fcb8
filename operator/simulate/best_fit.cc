#include "operator/simulate/best_fit.h"

#include "operator/simulate/scenario.h"

namespace allot {
namespace {

// The paper's scale: its largest node.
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

}  // namespace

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

}  // namespace allot
