#include "operator/explain/top_list.h"

#include <algorithm>

namespace allot::inspect {
namespace {

constexpr Duration kLongEnoughToTell = 60min;
constexpr std::int64_t kSuggestionStepMib = 256;

std::optional<Misuse::Kind> MisuseIn(const Cluster& cluster, const TopRow& row) {
  const NodePtr& node = cluster.ledger.FindNode(row.node)->node;
  if (!row.holding.reading || !node || !node->report) return std::nullopt;
  for (const Misuse& misuse : node->report->misuses) {
    if (misuse.pod.uid == row.holding.pod->meta.uid && (misuse.gpu.empty() || misuse.gpu == row.gpu))
      return misuse.kind;
  }
  return std::nullopt;
}

// A fifth above the peak, if that frees a quarter of the share. A pod has the same share of each of its GPUs.
std::int64_t SuggestionFor(std::span<const TopRow> of_one_pod) {
  std::int64_t peak = 0;
  for (const TopRow& row : of_one_pod) {
    const std::optional<Reading>& reading = row.holding.reading;
    if (!reading || reading->watched < kLongEnoughToTell) return 0;
    peak = std::max(peak, reading->peak_mib);
  }
  const std::int64_t mib =
      (peak + peak / 5 + kSuggestionStepMib - 1) / kSuggestionStepMib * kSuggestionStepMib;
  const auto frees_enough = [mib](const TopRow& row) { return 4 * mib <= 3 * row.holding.mib; };
  return std::ranges::all_of(of_one_pod, frees_enough) ? mib : 0;
}

}  // namespace

Readings AttachReadings(std::vector<GpuRow>& gpus, Readings readings) {
  for (GpuRow& gpu : gpus) {
    const auto of_node = readings.by_node.find(gpu.node);
    if (of_node == readings.by_node.end()) continue;
    for (Holding& holding : gpu.holdings) {
      const auto found = std::ranges::find_if(of_node->second, [&](const Reading& reading) {
        return reading.pod_uid == holding.pod->meta.uid && (gpu.uuid.empty() || gpu.uuid == reading.gpu);
      });
      if (found == of_node->second.end()) continue;
      holding.reading = *found;
      of_node->second.erase(found);
    }
  }
  return readings;
}

std::vector<TopRow> ListTop(const Cluster& cluster, Readings readings) {
  std::vector<GpuRow> gpus = ListGpus(cluster);
  const Readings unbooked = AttachReadings(gpus, std::move(readings));
  std::map<std::string, std::vector<TopRow>> by_pod;
  for (const GpuRow& gpu : gpus) {
    for (const Holding& holding : gpu.holdings) {
      if (!holding.binding)
        by_pod[holding.pod->meta.Key()].push_back(
            {gpu.node, holding.reading ? holding.reading->gpu : gpu.uuid, holding});
    }
  }
  for (const auto& [node, rest] : unbooked.by_node) {
    for (const Reading& reading : rest) {
      const Booking* booking = cluster.ledger.Find(reading.pod_uid);
      if (booking != nullptr && booking->node == node && reading.mib > 0)
        by_pod[booking->pod->meta.Key()].push_back(
            {node, reading.gpu, {.pod = booking->pod, .reading = reading}});
    }
  }
  std::vector<TopRow> rows;
  for (auto& [key, of_pod] : by_pod) {
    const std::int64_t suggested_mib = SuggestionFor(of_pod);
    for (TopRow& row : of_pod) {
      row.misuse = MisuseIn(cluster, row);
      row.suggested_mib = suggested_mib;
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

}  // namespace allot::inspect
