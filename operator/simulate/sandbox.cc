#include "operator/simulate/sandbox.h"

#include <fmt/core.h>

#include "operator/placement/judge.h"

namespace allot {
namespace {

// The scale of Weng et al. (USENIX ATC 2023): their largest node.
constexpr double kBestFitCpuMilli = 128'000;
constexpr double kBestFitGpus = 8;

// In whole points, as they have it.
int BestFitScore(const NodeBook& book, const Pod& pod) {
  std::int64_t gpu = book.FreeGpus() * kMillion - GpuDemand(pod, book.node->typical);
  for (const Gpu& shared : book.gpus) gpu += kMillion - GpuCharge(shared.used, shared.device);
  const std::int64_t cpu_milli =
      book.node->allocatable.cpu_milli - book.used.cpu_milli - pod.requests.cpu_milli;
  const double left =
      static_cast<double>(cpu_milli) / kBestFitCpuMilli + static_cast<double>(gpu) / kMillion / kBestFitGpus;
  return static_cast<int>((1 - left / 2) * 100);
}

PodPtr ReservationFor(const Node& node, const std::string& group) {
  return std::make_shared<const Pod>(
      Pod{.meta = {.name = group, .uid = "reservation " + group},
          .node = node.meta.name,
          .phase = Phase::kRunning,
          .requests = {.memory = node.reservation_memory, .gpus = 1},
          .reservation = std::make_shared<const Reservation>(Reservation{.group = group, .uuid = group})});
}

// Gives it a reservation that is ready, unless it has one. Returns the UUID of its GPU.
std::string OpenGroup(Cluster& cluster, const std::string& node, const std::string& group) {
  const Gpu* gpu = cluster.ledger.FindGpu(node, group);
  if (gpu != nullptr && (gpu->state == GpuState::kOpen || gpu->state == GpuState::kLost))
    return gpu->device.uuid;
  for (const PodPtr& unready : gpu != nullptr ? gpu->reservations : std::vector<PodPtr>())
    cluster.Forget(*unready);
  cluster.Observe(ReservationFor(*cluster.ledger.FindNode(node)->node, group));
  return group;
}

}  // namespace

PodPtr StartAtOnce(Cluster& cluster, const Booking& place, WallTime now) {
  Pod pod = *place.pod;
  pod.node = place.node;
  pod.phase = Phase::kRunning;
  pod.started = now;
  if (const std::string_view lender = cluster.LenderOf(place); !lender.empty()) {
    Scheduling scheduling = *pod.scheduling;
    scheduling.lender = lender;
    pod.scheduling = std::make_shared<const Scheduling>(std::move(scheduling));
  }
  if (pod.sharing) {
    Sharing sharing = *pod.sharing;
    sharing.grants = place.grants;
    sharing.uuids = DevicesOf(place);
    for (std::string& device : pod.UsesGroups() ? std::span(sharing.uuids) : std::span<std::string>())
      device = OpenGroup(cluster, place.node, device);
    pod.sharing = std::make_shared<const Sharing>(std::move(sharing));
  }
  const PodPtr bound = std::make_shared<const Pod>(std::move(pod));
  cluster.Observe(bound);
  return bound;
}

void EndAtOnce(Cluster& cluster, const Pod& pod) {
  cluster.Forget(pod);
  for (const Grant& grant :
       pod.bound() && pod.UsesGroups() ? pod.sharing->grants : std::span<const Grant>()) {
    const Gpu* gpu = cluster.ledger.FindGpu(pod.node, grant.device);
    if (const PodPtr idle = gpu != nullptr && gpu->Idle() ? gpu->Primary() : nullptr) cluster.Forget(*idle);
  }
}

Sandbox::Sandbox(const Scenario& scenario, Policy policy) : cluster(scenario.settings), packer(policy) {
  for (const QueuePtr& queue : scenario.queues) cluster.Observe(queue);
  for (const NodePtr& node : scenario.nodes) cluster.Observe(node);
  for (const PodPtr& pod : scenario.residents) cluster.Observe(pod);
  everywhere_ = std::make_shared<const NodeSet>(NodeSet::All(cluster.ledger));
}

PodPtr Sandbox::Start(const Booking& place, WallTime now) {
  const PodPtr bound = StartAtOnce(cluster, place, now);
  allocated_ += cluster.ledger.ChargeOf(*cluster.ledger.Find(bound->meta.uid)).Of("gpu");
  return bound;
}

void Sandbox::End(const PodPtr& pod) {
  if (const Booking* entry = cluster.ledger.Find(pod->meta.uid))
    allocated_ -= cluster.ledger.ChargeOf(*entry).Of("gpu");
  EndAtOnce(cluster, *pod);
}

PodPtr Sandbox::Replace(const Victim& victim, WallTime now) {
  End(victim.pod);
  Pod next = *victim.pod;
  next.meta.uid = fmt::format("replacement {}", ++replaced_);
  next.meta.created = now;
  next.node.clear();
  next.phase = Phase::kPending;
  Scheduling scheduling = *next.scheduling;
  scheduling.lender.clear();
  scheduling.moved = victim.cause == Victim::Cause::kMove;
  next.scheduling = std::make_shared<const Scheduling>(std::move(scheduling));
  const PodPtr waiting = std::make_shared<const Pod>(std::move(next));
  cluster.Observe(waiting);
  return waiting;
}

std::optional<Booking> Sandbox::PlaceByBestFit(const PodPtr& pod) {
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
