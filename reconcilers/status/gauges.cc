#include "reconcilers/status/gauges.h"

#include "operator/placement/node_room.h"
#include "operator/runtime/http/metrics.h"

namespace allot {
namespace {

constexpr Metric kGpuMemoryBytes{"allot_gpu_memory_bytes",
                                 "Memory of each shared GPU; zero if the node does not say."};
constexpr Metric kGpuBooked{"allot_gpu_booked_ratio", "The part of each shared GPU that is booked."};
constexpr Metric kGpuPods{"allot_gpu_pods", "Pods on each shared GPU."};
constexpr Metric kNodeFreeGpus{"allot_node_free_gpus", "Whole GPUs that are neither used nor reserved."};
constexpr Metric kQueueQuota{"allot_queue_quota", "Each queue's quota, in GPUs, cores or bytes."};
constexpr Metric kQueueUsed{"allot_queue_used",
                            "What each queue and those below it hold, in GPUs, cores or bytes."};
constexpr Metric kQueuePending{"allot_queue_pending_pods", "Unbound pods of each queue."};
constexpr Metric kPendingPods{"allot_pending_pods", "Unbound pods that Allot schedules."};
constexpr Metric kFindings{"allot_findings", "What an audit of the ledger finds now, by reason."};

double InBaseUnits(std::string_view resource, std::int64_t amount) {
  return static_cast<double>(amount) / (resource == "memory" ? 1 : resource == "cpu" ? 1e3 : 1e6);
}

}  // namespace

void Gauges::AddNode(const Cluster& cluster, const NodeBook& book) {
  Audit(cluster, book, findings_);
  for (const DraGpu& gpu : book.dra_gpus) {
    const Gpu* seated = book.Find(gpu.device.uuid);
    const auto granted = [](const Tenant& tenant) { return !tenant.booking->grants.empty(); };
    std::size_t pods = seated != nullptr ? std::ranges::count_if(seated->tenants, granted) : 0;
    const std::int64_t used = std::max(gpu.used, pods > 0 ? GpuCharge(seated->used, seated->device) : 0);
    for (const std::string& claim : gpu.claims) pods += PodsUsing(cluster.ledger, claim).size();
    gpus_.push_back(
        {gpu.node, gpu.uuid.empty() ? gpu.id : gpu.uuid, gpu.device.model, gpu.device.mib, used, pods});
    free_gpus_[gpu.node] += used == 0 ? 1 : 0;
  }
  if (!book.node || book.node->backend->uses_claims) return;
  if (book.node->allocatable.gpus > 0) free_gpus_[book.name] += std::max<std::int64_t>(book.FreeGpus(), 0);
  for (const Gpu& gpu : book.gpus) {
    if (!gpu.is_group) free_gpus_[book.name] += gpu.tenants.empty() && TakesPods(gpu, *book.node) ? 1 : 0;
    // A blocker stands on the GPU of a lost group, which is reported as that group's.
    if (gpu.device.uuid.empty() ||
        (gpu.state == GpuState::kBlocker && book.UsedOutside(gpu, gpu.device.uuid)))
      continue;
    gpus_.push_back({book.name, gpu.device.uuid, gpu.device.model, gpu.device.mib,
                     GpuCharge(gpu.used, gpu.device), gpu.tenants.size()});
  }
}

void Gauges::AddQueues(const Cluster& cluster) {
  const FairShares shares(cluster);
  for (const Account& account : cluster.queues.accounts()) {
    if (!account.own_pods) queues_.push_back({account.name, account.quota, shares.StatusOf(account)});
  }
  pending_ = cluster.pending().size();
}

std::string Gauges::Render() const {
  Metrics gauges;
  for (const GpuRow& gpu : gpus_) {
    const Metrics::Labels labels{{"node", gpu.node}, {"gpu", gpu.id}, {"model", gpu.model}};
    gauges.Set(kGpuMemoryBytes, labels, static_cast<double>(gpu.mib * kMebibyte));
    gauges.Set(kGpuBooked, labels, InBaseUnits("gpu", gpu.millionths));
    gauges.Set(kGpuPods, labels, static_cast<double>(gpu.pods));
  }
  for (const auto& [node, count] : free_gpus_)
    gauges.Set(kNodeFreeGpus, {{"node", node}}, static_cast<double>(count));
  for (const auto& [name, quota, status] : queues_) {
    gauges.Set(kQueuePending, {{"queue", name}}, static_cast<double>(status.pending));
    for (const auto& [resource, amount] : quota)
      gauges.Set(kQueueQuota, {{"queue", name}, {"resource", resource}}, InBaseUnits(resource, amount));
    for (const auto& [resource, amount] : status.used)
      gauges.Set(kQueueUsed, {{"queue", name}, {"resource", resource}}, InBaseUnits(resource, amount));
  }
  gauges.Set(kPendingPods, {}, static_cast<double>(pending_));
  std::map<std::string_view, double> findings;
  for (int kind = 0; kind <= static_cast<int>(Finding::Kind::kUnhealthy); ++kind)
    findings[Finding{static_cast<Finding::Kind>(kind)}.reason()] = 0;
  for (const Finding& finding : findings_) ++findings[finding.reason()];
  for (const auto& [reason, count] : findings)
    gauges.Set(kFindings, {{"reason", std::string(reason)}}, count);
  return gauges.Render();
}

}  // namespace allot
