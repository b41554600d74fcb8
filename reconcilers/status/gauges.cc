#include "reconcilers/status/gauges.h"

#include <algorithm>

#include "operator/placement/node_room.h"
#include "operator/runtime/http/metrics.h"

namespace allot {
namespace {

constexpr Metric kGpuMemoryBytes{"allot_gpu_memory_bytes",
                                 "Memory of each shared GPU; zero if the node does not say."};
constexpr Metric kGpuBooked{"allot_gpu_booked_ratio", "The part of each shared GPU that is booked."};
constexpr Metric kGpuPods{"allot_gpu_pods", "Pods on each shared GPU."};
constexpr Metric kNodeFreeGpus{"allot_node_free_gpus", "Whole GPUs that are neither used nor reserved."};
constexpr Metric kGpuCordoned{"allot_gpu_cordoned", "One for each GPU that an administrator has cordoned."};
constexpr Metric kGpuUnhealthy{
    "allot_gpu_unhealthy", "One for each unhealthy GPU; with no name, how many the device plugin withholds."};
constexpr Metric kNodeClosed{"allot_node_closed", "One for each node with GPUs that is cordoned or unwell."};
constexpr Metric kQueueQuota{"allot_queue_quota", "Each queue's quota, in GPUs, cores or bytes."};
constexpr Metric kQueueUsed{"allot_queue_used",
                            "What each queue and those below it hold, in GPUs, cores or bytes."};
constexpr Metric kQueueLimits{"allot_queue_limit", "Each queue's limit, in GPUs, cores or bytes."};
constexpr Metric kQueueBorrowed{"allot_queue_borrowed", "What each queue holds beyond its quota."};
constexpr Metric kQueueFairShare{"allot_queue_fair_share", "What each queue is due, as demand now stands."};
constexpr Metric kQueueWait{"allot_queue_longest_wait_seconds",
                            "The age of each queue's oldest unbound pod."};
constexpr Metric kQueueOwedWait{"allot_queue_within_quota_wait_seconds",
                                "The same, of the pods that would be within their queue's quota."};
constexpr Metric kQueueMissingPods{"allot_queue_missing_pods",
                                   "Pods that wait for a queue that does not exist."};
constexpr Metric kUnaskedWait{
    "allot_scheduler_silence_seconds",
    "The age of the oldest pod that kube-scheduler should have asked about by now."};
constexpr Metric kQueuePending{"allot_queue_pending_pods", "Unbound pods of each queue."};
constexpr Metric kPendingPods{"allot_pending_pods", "Unbound pods that Allot schedules."};
constexpr Metric kFindings{"allot_findings", "What an audit of the ledger finds now, by reason."};

double InBaseUnits(std::string_view resource, std::int64_t amount) {
  return static_cast<double>(amount) / (resource == "memory" ? 1 : resource == "cpu" ? 1e3 : 1e6);
}

// The device plugin stops offering a GPU that fails, and says nothing else. Feature discovery still counts
// it.
std::int64_t WithheldGpus(const Node& node) {
  if (!node.backend->uses_groups || !node.shareable ||
      UnsharedGpus({.extended = node.allocatable.extended}) > 0)
    return 0;
  const std::int64_t installed =
      ParseInt(node.traits.labels.Find("nvidia.com/gpu.count").value_or("")).value_or(0);
  return installed - node.allocatable.gpus;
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
  if (book.node) AddClosedGpus(book);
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

void Gauges::AddClosedGpus(const NodeBook& book) {
  const Node& node = *book.node;
  if (node.closed && (node.allocatable.gpus > 0 || !book.gpus.empty() || !book.dra_gpus.empty()))
    closed_nodes_.push_back(book.name);
  const std::size_t unhealthy_elsewhere = unhealthy_.size();
  for (const GpuFault& fault : node.faults()) unhealthy_[{book.name, fault.gpu}] = 1;
  for (const Gpu& gpu : book.gpus) {
    if (gpu.device.uuid.empty()) continue;
    if (!gpu.device.healthy && gpu.state != GpuState::kUnknown) unhealthy_[{book.name, gpu.device.uuid}] = 1;
    if (gpu.device.cordoned && !IsFaulty(node, gpu.device.uuid)) cordoned_[{book.name, gpu.device.uuid}] = 1;
  }
  for (const std::string& name : book.UnseenCordons()) {
    if (!IsFaulty(node, name)) cordoned_[{book.name, name}] = 1;
  }
  const auto named = static_cast<std::int64_t>(unhealthy_.size() - unhealthy_elsewhere);
  if (const std::int64_t unnamed = WithheldGpus(node) - named; unnamed > 0)
    unhealthy_[{book.name, ""}] = unnamed;
}

void Gauges::AddQueues(const Cluster& cluster) {
  const FairShares shares(cluster);
  for (const Account& account : cluster.queues.accounts()) {
    if (!account.own_pods)
      queues_.push_back({account.name, account.quota, account.queue->limit, shares.StatusOf(account)});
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
  for (const auto& [metric, counts] : {std::pair(kGpuCordoned, &cordoned_), {kGpuUnhealthy, &unhealthy_}}) {
    for (const auto& [gpu, count] : *counts)
      gauges.Set(metric, {{"node", gpu.first}, {"gpu", gpu.second}}, static_cast<double>(count));
  }
  for (const std::string& node : closed_nodes_) gauges.Set(kNodeClosed, {{"node", node}}, 1);
  for (const auto& [name, quota, limit, status] : queues_) {
    gauges.Set(kQueuePending, {{"queue", name}}, static_cast<double>(status.pending));
    for (const auto& [metric, amounts] : {std::pair(kQueueQuota, &quota),
                                          {kQueueLimits, &limit},
                                          {kQueueUsed, &status.used},
                                          {kQueueBorrowed, &status.borrowed},
                                          {kQueueFairShare, &status.fair_share}}) {
      for (const auto& [resource, amount] : *amounts)
        gauges.Set(metric, {{"queue", name}, {"resource", resource}}, InBaseUnits(resource, amount));
    }
  }
  using Seconds = std::chrono::duration<double>;
  for (const auto& [name, waits] : waits_.by_queue) {
    gauges.Set(kQueueWait, {{"queue", name}}, Seconds(waits.longest).count());
    gauges.Set(kQueueOwedWait, {{"queue", name}}, Seconds(waits.within_quota).count());
    if (waits.without_queue > 0) gauges.Set(kQueueMissingPods, {{"queue", name}}, waits.without_queue);
  }
  gauges.Set(kUnaskedWait, {}, Seconds(waits_.unasked).count());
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
