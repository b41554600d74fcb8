#include "operator/simulate/replay.h"

#include <algorithm>
#include <optional>
#include <span>

#include "operator/placement/fit.h"
#include "operator/placement/move_plan.h"
#include "operator/simulate/sandbox.h"

namespace allot {
namespace {

constexpr double kLongestCurve = 1000;  // Percent.

std::int64_t CountEmptyGpus(const Ledger& ledger) {
  std::int64_t empty = 0;
  for (const auto& book : ledger.nodes()) {
    if (!book || !book->node) continue;
    empty += book->FreeGpus() +
             std::ranges::count_if(book->gpus, [](const Gpu& gpu) { return gpu.tenants.empty(); });
  }
  return empty;
}

// No time passes, so there is no rate limit, and no pod is moved twice. Returns how many were.
int StartAfterMoves(Sandbox& sandbox, const PodPtr& pod) {
  const std::optional<Plan> plan = pod->scheduling ? PlanMoves(sandbox.cluster, {sandbox.Anywhere(pod)}, 1,
                                                               kMostMovesPerPlan, {}, sandbox.packer, {})
                                                   : std::nullopt;
  if (!plan) return 0;
  for (const Victim& move : plan->victims)
    sandbox.Start({sandbox.Replace(move, {}), move.room->node, Stage::kHeld, move.room->grants}, {});
  sandbox.Start(plan->places.front(), {});
  return static_cast<int>(plan->victims.size());
}

}  // namespace

ReplayOutcome ReplayWorkload(const Scenario& workload, const ReplayPolicy& policy,
                             const std::function<void(double)>& progress) {
  Sandbox sandbox(workload, policy.policy);
  const Device largest = workload.LargestGpu();
  const auto capacity = static_cast<double>(workload.Capacity());
  const bool moves = workload.settings.defrag.enabled && !policy.best_fit;

  ReplayOutcome outcome{.curve = {0}};
  std::int64_t demand = 0;
  for (const PodPtr& pod : workload.pods) {
    sandbox.packer.Learn(*pod);
    const std::optional<Booking> place =
        policy.best_fit ? sandbox.PlaceByBestFit(pod)
                        : PlacePod(sandbox.cluster, sandbox.Anywhere(pod), sandbox.packer);
    if (place) sandbox.Start(*place, {});
    const int moved = !place && moves ? StartAfterMoves(sandbox, pod) : 0;
    outcome.moved += moved;
    ++(place || moved > 0 ? outcome.placed : outcome.dropped);
    demand += GpuDemand(*pod, largest);
    outcome.demand_percent = 100 * static_cast<double>(demand) / capacity;
    outcome.allocated_percent = 100 * static_cast<double>(sandbox.allocated()) / capacity;
    const auto points = static_cast<std::size_t>(std::min(outcome.demand_percent, kLongestCurve)) + 1;
    while (outcome.curve.size() < points) {
      outcome.curve.push_back(std::min(outcome.allocated_percent, static_cast<double>(outcome.curve.size())));
    }
    progress((outcome.placed + outcome.dropped) / static_cast<double>(workload.pods.size()));
  }
  outcome.empty_gpus = CountEmptyGpus(sandbox.cluster.ledger);
  return outcome;
}

}  // namespace allot
