#include "reconcilers/status/reporter.h"

#include "operator/ledger/audit.h"
#include "operator/placement/fair_share.h"
#include "operator/placement/node_room.h"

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

// Values for a Metrics, which are quicker to note than to set.
class Samples {
 public:
  struct Label {
    const char* name;
    std::string value;
  };
  struct GpuSample {
    std::string node, id, model;
    std::int64_t mib = 0;
    std::int64_t millionths = 0;
    std::size_t pods = 0;
  };

  void Set(const Metric& gauge, std::vector<Label> labels, double value) {
    others_.emplace_back(&gauge, std::move(labels), value);
  }
  void Set(GpuSample gpu) { gpus_.push_back(std::move(gpu)); }

  [[nodiscard]] std::string Render() const {
    Metrics gauges;
    for (const GpuSample& gpu : gpus_) {
      const Metrics::Labels labels{{"node", gpu.node}, {"gpu", gpu.id}, {"model", gpu.model}};
      gauges.Set(kGpuMemoryBytes, labels, static_cast<double>(gpu.mib * kMebibyte));
      gauges.Set(kGpuBooked, labels, InBaseUnits("gpu", gpu.millionths));
      gauges.Set(kGpuPods, labels, static_cast<double>(gpu.pods));
    }
    for (const auto& [gauge, given, value] : others_) {
      Metrics::Labels labels;
      for (const Label& label : given) labels[label.name] = label.value;
      gauges.Set(*gauge, labels, value);
    }
    return gauges.Render();
  }

 private:
  std::deque<GpuSample> gpus_;
  std::deque<std::tuple<const Metric*, std::vector<Label>, double>> others_;
};

}  // namespace

Reporter::Reporter(Context& context) : context_(context), scope_(context.loop) { scope_.Spawn(Run()); }

Task<> Reporter::Run() {
  for (;;) {
    // An audit reads the whole ledger, so a large cluster is audited less often.
    co_await Sleep(context_.loop, 1s + 2ms * std::ssize(context_.ledger.nodes()));
    RaiseEvents();
  }
}

// Only what two audits in a row agree on: news of a pod and of its reservation may come a moment apart.
void Reporter::RaiseEvents() {
  const std::set<std::string> earlier = std::exchange(suspected_, {});
  for (const Finding& finding : Audit(context_.cluster)) {
    if (finding.kind == Finding::Kind::kOrphanedReservation || finding.kind == Finding::Kind::kDeadLock)
      continue;  // Being mended.
    suspected_.insert(finding.message);
    if (!earlier.contains(finding.message)) continue;
    if (const NodePtr node = context_.caches.nodes.Find(finding.node))
      context_.events.Warning("Node", node->meta, finding.reason(), finding.message);
    for (const PodPtr& pod : finding.pods)
      context_.events.Warning("Pod", pod->meta, finding.reason(), finding.message);
  }
}

std::function<std::string()> Reporter::ReadGauges() const {
  Samples gauges;
  std::map<std::string, std::int64_t> free_gpus;
  for (const auto& book : context_.ledger.nodes()) {
    if (!book) continue;
    for (const DraGpu& gpu : book->dra_gpus) {
      std::size_t pods = 0;
      for (const std::string& claim : gpu.claims) pods += PodsUsing(context_.ledger, claim).size();
      gauges.Set({gpu.node, gpu.uuid.empty() ? gpu.id : gpu.uuid, gpu.model, gpu.mib, gpu.used, pods});
      free_gpus[gpu.node] += gpu.used == 0 ? 1 : 0;
    }
    if (!book->node) continue;
    if (book->node->allocatable.gpus > 0)
      free_gpus[book->name] += std::max<std::int64_t>(book->FreeGpus(), 0);
    for (const Gpu& gpu : book->gpus) {
      if (!gpu.is_group) free_gpus[book->name] += gpu.tenants.empty() && TakesPods(gpu, *book->node) ? 1 : 0;
      // A blocker stands on the GPU of a lost group, which is reported as that group's.
      if (gpu.device.uuid.empty() ||
          (gpu.state == GpuState::kBlocker && book->UsedOutside(gpu, gpu.device.uuid)))
        continue;
      gauges.Set({book->name, gpu.device.uuid, gpu.device.model, gpu.device.mib,
                  GpuCharge(gpu.used, gpu.device), gpu.tenants.size()});
    }
  }
  for (const auto& [node, count] : free_gpus)
    gauges.Set(kNodeFreeGpus, {{"node", node}}, static_cast<double>(count));

  const FairShares shares(context_.cluster);
  for (const Account& account : context_.cluster.queues.accounts()) {
    if (account.own_pods) continue;
    const std::string& name = account.name;
    const QueueStatus status = shares.StatusOf(account);
    gauges.Set(kQueuePending, {{"queue", name}}, static_cast<double>(status.pending));
    for (const auto& [resource, amount] : account.quota)
      gauges.Set(kQueueQuota, {{"queue", name}, {"resource", resource}}, InBaseUnits(resource, amount));
    for (const auto& [resource, amount] : status.used) {
      gauges.Set(kQueueUsed, {{"queue", name}, {"resource", resource}}, InBaseUnits(resource, amount));
    }
  }
  gauges.Set(kPendingPods, {}, static_cast<double>(context_.cluster.pending().size()));
  std::map<std::string_view, double> findings;
  for (int kind = 0; kind <= static_cast<int>(Finding::Kind::kUnhealthy); ++kind)
    findings[Finding{static_cast<Finding::Kind>(kind)}.reason()] = 0;
  for (const Finding& finding : Audit(context_.cluster)) ++findings[finding.reason()];
  for (const auto& [reason, count] : findings)
    gauges.Set(kFindings, {{"reason", std::string(reason)}}, count);
  return [gauges = std::move(gauges)] { return gauges.Render(); };
}

}  // namespace allot
