#include "operator/ledger/audit.h"

#include <fmt/core.h>

#include <algorithm>

namespace allot {
namespace {

using Kind = Finding::Kind;

void AuditSpread(const std::string& node, const std::string& gpu, const std::vector<PodPtr>& pods,
                 std::vector<Finding>& findings) {
  for (std::size_t i = 0; i < pods.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (pods[i] == pods[j] || !pods[i]->SpreadsFrom(*pods[j])) continue;
      findings.push_back(
          {Kind::kBrokenSpread,
           node,
           gpu,
           fmt::format("members of group {} ask to be spread, but share GPU {} on node {}",
                       Quote(pods[i]->group_key), gpu, node),
           {pods[j], pods[i]},
           fmt::format("members of a group ask to be spread, but share GPU {} on node {}", gpu, node)});
      return;
    }
  }
}

void AuditGpu(const NodeBook& book, const Gpu& gpu, std::vector<Finding>& findings) {
  std::vector<PodPtr> pods;
  for (const Tenant& tenant : gpu.tenants) {
    if (tenant.booking->stage == Stage::kBound) pods.push_back(tenant.booking->pod);
  }
  const std::string& name = gpu.device.uuid.empty() ? gpu.id : gpu.device.uuid;
  const auto report = [&](Kind kind, std::string_view what) {
    findings.push_back(
        {kind, book.name, name, fmt::format("GPU {} on node {} {}", name, book.name, what), pods});
  };
  if (gpu.Overfull()) {
    report(Kind::kOverfull, fmt::format("is overfull: {} of {} MiB, {} of {} cores and {} slots are booked",
                                        ToMib(gpu.used.memory), ToMib(gpu.device.Capacity()), gpu.used.cores,
                                        gpu.device.cores, gpu.used.slots));
  }
  if (gpu.state == GpuState::kLost) {
    report(
        Kind::kLostReservation,
        "has lost its reservation: its pods keep running, and it takes no new ones until that is replaced");
  }
  if (gpu.is_group && !pods.empty() && !gpu.device.uuid.empty() && book.Holders(gpu.device.uuid) > 1) {
    report(Kind::kOfferedTwice, "is offered as several nvidia.com/gpu, as with time-slicing or MPS");
  }
  if (gpu.Idle() && gpu.state == GpuState::kOpen)
    report(Kind::kOrphanedReservation, "is reserved, but no pod uses it");
  if (!gpu.device.healthy && !pods.empty() && !IsFaulty(*book.node, name))
    report(Kind::kUnhealthy, "is unhealthy, and takes no new pods");
  AuditSpread(book.name, name, pods, findings);
}

void AuditFault(const NodeBook& book, const GpuFault& fault, std::vector<Finding>& findings) {
  Finding finding{
      Kind::kFaulty, book.name, fault.gpu,
      fmt::format("GPU {} on node {} {}, and takes no new pods", fault.gpu, book.name, fault.Text())};
  for (const Booking* booking : book.bookings) {
    const bool there = std::ranges::count(booking->Uuids(), fault.gpu) > 0 ||
                       std::ranges::count(fault.pods, booking->pod->meta.uid) > 0;
    if (there && booking->stage == Stage::kBound) finding.pods.push_back(booking->pod);
  }
  findings.push_back(std::move(finding));
}

void AuditLock(const Cluster& cluster, const NodeBook& book, std::vector<Finding>& findings) {
  const std::optional<NodeLock>& lock = book.node->lock;
  if (!lock || lock->pod.empty()) return;
  const auto holds = [&lock](const Pod& pod) {
    return pod.meta.name == lock->pod && pod.meta.ns == lock->ns;
  };
  const auto starting = [&](const Booking* booking) {
    return holds(*booking->pod) && booking->pod->phase == Phase::kPending;
  };
  const auto binding = [&](const auto& pending) { return holds(*pending.second); };
  if (std::ranges::any_of(book.bookings, starting) || std::ranges::any_of(cluster.pending(), binding)) return;
  findings.push_back({Kind::kDeadLock, book.name, "",
                      fmt::format("node {} is locked for pod {}, which is not starting there", book.name,
                                  Quote(KeyOf(lock->ns, lock->pod)))});
}

void AuditNode(const Cluster& cluster, const NodeBook& book, std::vector<Finding>& findings) {
  if (book.Overfull() && book.node->allocatable.gpus == 0) {
    findings.push_back(
        {Kind::kUnhealthy, book.name, "",
         fmt::format("node {} offers no healthy GPU, and takes no new pods for those in use", book.name)});
  } else if (book.Overfull()) {
    findings.push_back(
        {Kind::kOverfull, book.name, "",
         fmt::format("node {} is overfull: {} GPUs are taken and {} are allocatable", book.name,
                     book.used.gpus + book.reserved_gpus, book.node->allocatable.gpus)});
  }
  for (const std::string& problem : book.node->problems) {
    findings.push_back({Kind::kBadRegistration, book.name, "",
                        fmt::format("a GPU of node {} is not used: {}", book.name, problem)});
  }
  for (const GpuFault& fault : book.node->faults()) AuditFault(book, fault, findings);
  for (const Gpu& gpu : book.gpus) {
    if (gpu.HasGrants() || !book.node->backend->uses_claims) AuditGpu(book, gpu, findings);
  }
  AuditLock(cluster, book, findings);
}

void AuditDra(const Ledger& ledger, const NodeBook& book, std::vector<Finding>& findings) {
  for (const DraGpu& gpu : book.dra_gpus) {
    std::vector<PodPtr> pods;
    for (const std::string& claim : gpu.claims)
      std::ranges::copy(PodsUsing(ledger, claim), std::back_inserter(pods));
    if (gpu.oversubscribed) {
      findings.push_back(
          {Kind::kOverfull, gpu.node, gpu.id,
           fmt::format("device {} is allocated more than once: claims {}", gpu.id, Join(gpu.claims, ", ")),
           pods,
           fmt::format("device {} is allocated more than once, to {} claims", gpu.id, gpu.claims.size())});
    }
    AuditSpread(gpu.node, gpu.id, pods, findings);

    // NVIDIA's plugin does not say which GPUs it offers, so there any GPU may be the same one.
    if (book.node && (book.reported->allocatable.gpus > 0 ||
                      std::ranges::count(book.reported->devices, gpu.uuid, &Device::uuid) > 0)) {
      findings.push_back({Kind::kOfferedTwice, gpu.node, gpu.id,
                          fmt::format("node {} offers GPUs through a device plugin and device {} through DRA",
                                      gpu.node, gpu.id)});
    }
  }
}

}  // namespace

std::string_view Finding::reason() const {
  switch (kind) {
    case Kind::kOverfull: return "GPUOverfull";
    case Kind::kLostReservation: return "ReservationLost";
    case Kind::kOrphanedReservation: return "ReservationOrphaned";
    case Kind::kDeadLock: return "DeadNodeLock";
    case Kind::kBrokenSpread: return "SpreadBroken";
    case Kind::kOfferedTwice: return "GPUOfferedTwice";
    case Kind::kBadRegistration: return "BadGPURegistration";
    case Kind::kFaulty: return "GPUFault";
    case Kind::kUnhealthy: return "GPUUnhealthy";
  }
  return {};
}

std::vector<Finding> Audit(const Cluster& cluster) {
  std::vector<Finding> findings;
  for (const auto& book : cluster.ledger.nodes()) {
    if (book) Audit(cluster, *book, findings);
  }
  return findings;
}

void Audit(const Cluster& cluster, const NodeBook& book, std::vector<Finding>& findings) {
  if (book.node) AuditNode(cluster, book, findings);
  AuditDra(cluster.ledger, book, findings);
}

std::vector<PodPtr> PodsUsing(const Ledger& ledger, const std::string& claim) {
  std::vector<PodPtr> pods;
  for (const Booking* user : ledger.accounts().UsersOf(claim)) {
    if (user->stage == Stage::kBound) pods.push_back(user->pod);
  }
  std::ranges::sort(pods, ByUid());
  return pods;
}

}  // namespace allot
