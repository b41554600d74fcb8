#include "operator/inspect/doctor_queues.h"

#include <algorithm>

#include "operator/explain/amount_text.h"
#include "operator/explain/queue_slips.h"
#include "operator/model/keys.h"
#include "webhooks/admission/known_queues.h"
#include "webhooks/admission/remarks.h"

namespace allot::inspect {
namespace {

constexpr std::size_t kMostSlipsShown = 10;

std::vector<Checkup> LinesFor(const std::vector<QueueSlip>& slips, std::string if_none) {
  if (slips.empty()) return {{Checkup::Outcome::kOk, std::move(if_none)}};
  std::vector<Checkup> lines;
  for (const QueueSlip& slip : std::span(slips).first(std::min(slips.size(), kMostSlipsShown)))
    lines.push_back({Checkup::Outcome::kWarning, slip.message, slip.fix});
  if (slips.size() > lines.size()) {
    lines.push_back({Checkup::Outcome::kWarning, fmt::format("and {} more", slips.size() - lines.size()),
                     "mend those above, and run this again"});
  }
  return lines;
}

}  // namespace

std::vector<Checkup> CheckQueueAmounts(const Snapshot& snapshot) {
  const QueueBook& queues = snapshot.cluster.queues;
  if (!snapshot.allot_schedules || queues.empty()) return LinesFor({}, "Allot has no queues");
  const Amounts installed = InstalledOn(snapshot.cluster.ledger);
  std::vector<QueueSlip> slips;
  for (const auto& [name, queue] : queues.objects()) {
    for (QueueSlip& slip : SlipsOf(queues, name, installed)) {
      if (std::ranges::count(slips, slip) == 0) slips.push_back(std::move(slip));
    }
  }
  return LinesFor(slips, "every quota can be honoured, and no queue is above its limit");
}

std::vector<Checkup> CheckQueuesInUse(const Snapshot& snapshot) {
  const QueueBook& queues = snapshot.cluster.queues;
  std::map<std::string, std::vector<std::string>> strays;
  for (const auto& [key, seen] : snapshot.pods) {
    const Pod& pod = *seen->pod;
    if (!pod.scheduling || pod.scheduling->foreign || !pod.alive()) continue;
    // Other schedulers' labels are no sign that this cluster was meant to have queues.
    if (queues.empty() && !pod.labels.Find(keys::kQueue)) continue;
    const std::string& queue = pod.scheduling->queue;
    const bool implied = queue == kDefaultQueue || (queue == kKueueQueue && pod.scheduling->under_kueue);
    if (!implied && !queues.objects().contains(queue)) strays[queue].push_back(key);
  }
  std::vector<QueueSlip> slips;
  slips.reserve(strays.size());
  for (const auto& [queue, pods] : strays) {
    slips.push_back({fmt::format("queue {} does not exist, and is named by {}", Quote(queue), SomeOf(pods)),
                     fmt::format("create it, or set the label {} of those that wait", keys::kQueue)});
  }
  for (const auto& [name, queue] : queues.objects()) {
    if (!snapshot.allot_schedules || queue->parent.empty() || queues.Find(queue->parent) != nullptr) continue;
    slips.push_back(
        {fmt::format("queue {} does not exist, and is the parent of {}", Quote(queue->parent), name),
         "create it, or correct spec.parent"});
  }
  return LinesFor(slips, "no pod or queue names one that is missing");
}

Task<std::vector<Checkup>> CheckNamespaceDefaults(Api& api, const Snapshot& snapshot) {
  const ApiResponse reply = co_await api.Get(Resource{"v1", "namespaces"}.Path());
  if (!reply.ok()) co_return std::vector{Unchecked(reply)};
  KnownQueues queues;
  for (const auto& [name, queue] : snapshot.cluster.queues.objects()) queues.Observe(queue);
  std::vector<QueueSlip> slips;
  const JsonDocument list(reply.body);
  for (const JsonView ns : list["items"].Items()) {
    for (const ManifestRemark& remark : RemarksOnNamespace(ns, &queues, snapshot.settings)) {
      if (remark.kind == ManifestRemark::Kind::kCaveat) continue;
      const std::string name = ReadMeta(ns).name;
      slips.push_back({fmt::format("{}: {}", name, remark.message), "kubectl edit namespace " + name});
    }
  }
  co_return LinesFor(slips, "every default that a namespace gives can be applied");
}

}  // namespace allot::inspect
