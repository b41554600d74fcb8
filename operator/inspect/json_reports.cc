#include "operator/inspect/json_reports.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace allot::inspect {
namespace {

using Report = nlohmann::ordered_json;

std::string Serialize(const Report& report, int indent = 2) {
  return report.dump(indent, ' ', /*ensure_ascii=*/true, Report::error_handler_t::replace);
}

template <typename Items, typename Convert>
Report ArrayOf(const Items& items, Convert convert) {
  Report array = Report::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

double Fraction(std::int64_t millionths) { return static_cast<double>(millionths) / kMillion; }

Report HoldingReport(const Holding& holding) {
  Report report{
      {"pod", holding.pod->meta.Key()}, {"share", Fraction(holding.share)}, {"memoryMiB", holding.mib}};
  if (holding.cores > 0) report["cores"] = holding.cores;
  if (holding.pod->scheduling) report["queue"] = holding.pod->scheduling->queue;
  if (holding.binding) report["binding"] = true;
  report["enforced"] = holding.enforced();
  if (const std::optional<Reading>& reading = holding.reading) {
    report.update({{"usedMiB", reading->mib}, {"peakMiB", reading->peak_mib}});
    if (reading->percent) report["utilization"] = *reading->percent / 100.0;
  }
  return report;
}

Report TopReport(const TopRow& row) {
  Report report = HoldingReport(row.holding);
  report.update({{"node", row.node}, {"gpu", row.gpu}});
  if (row.misuse) report["misuse"] = NameOf(*row.misuse);
  if (row.suggested_mib > 0) report["suggestedMiB"] = row.suggested_mib;
  return report;
}

Report FindingReport(const Finding& finding) {
  return {{"reason", finding.reason()},
          {"breaksPromise", finding.breaks_promise()},
          {"node", finding.node},
          {"gpu", finding.gpu},
          {"message", finding.message},
          {"pods", ArrayOf(finding.pods, [](const PodPtr& pod) { return pod->meta.Key(); })}};
}

// As quantities, like those of a Queue.
Report AmountsReport(const Amounts& amounts) {
  Report report = Report::object();
  for (const auto& [resource, amount] : amounts) report[resource] = FormatAmount(resource, amount);
  return report;
}

Report QueueReport(const QueueRow& queue) {
  Report report{{"name", queue.name},
                {"parent", queue.parent},
                {"depth", queue.depth},
                {"weight", queue.weight},
                {"quota", AmountsReport(queue.quota)},
                {"limit", AmountsReport(queue.limit)},
                {"used", AmountsReport(queue.status.used)},
                {"borrowed", AmountsReport(queue.status.borrowed)},
                {"fairShare", AmountsReport(queue.status.fair_share)},
                {"pending", queue.status.pending}};
  if (!queue.status.message.empty()) report["message"] = queue.status.message;
  return report;
}

Report AnswerReport(const Explanation& explanation) {
  return {{"pod", explanation.pod},
          {"cause", explanation.cause},
          {"answer", explanation.answer},
          {"queue", explanation.queue}};
}

Report RefusalReport(const Refusal& refusal) {
  return {{"reason", refusal.reason}, {"nodes", refusal.nodes}, {"closest", refusal.closest}};
}

Report ExplanationReport(const Explanation& explanation) {
  Report report = AnswerReport(explanation);
  report["request"] = explanation.request;
  report["refusals"] = ArrayOf(explanation.refusals, RefusalReport);
  report["notes"] = explanation.notes;
  report["remedies"] = explanation.remedies;
  return report;
}

Report CheckupReport(const Checkup& checkup) {
  const char* outcome = checkup.outcome == Checkup::Outcome::kOk        ? "ok"
                        : checkup.outcome == Checkup::Outcome::kWarning ? "warning"
                                                                        : "failure";
  return {{"name", checkup.name}, {"outcome", outcome}, {"detail", checkup.detail}, {"fix", checkup.fix}};
}

// Without what the page can work out, as it is sent every few seconds.
Report BriefGpuReport(const GpuRow& gpu) {
  Report report{{"node", gpu.node},
                {"id", gpu.id},
                {"memoryMiB", gpu.mib},
                {"bookedMiB", gpu.booked_mib},
                {"share", Fraction(gpu.share)},
                {"model", gpu.model},
                {"backend", gpu.backend},
                {"health", gpu.health},
                {"usable", gpu.Usable()},
                {"shares", ArrayOf(gpu.holdings, HoldingReport)}};
  if (!gpu.node_state.empty()) report["nodeState"] = gpu.node_state;
  return report;
}

Report InstanceReport(const InstanceRow& instance) {
  return {{"profile", instance.profile},
          {"memoryMiB", instance.mib},
          {"share", Fraction(instance.share)},
          {"taken", instance.taken},
          {"pods", ArrayOf(instance.pods, [](const PodPtr& pod) { return pod->meta.Key(); })}};
}

Report GpuReport(const GpuRow& gpu) {
  Report report = BriefGpuReport(gpu);
  report["pods"] = ArrayOf(gpu.holdings, [](const Holding& holding) { return holding.pod->meta.Key(); });
  report["queues"] = gpu.Queues();
  report["freeMiB"] = gpu.FreeMib();
  report["cores"] = gpu.cores;
  if (!gpu.uuid.empty()) report["uuid"] = gpu.uuid;
  if (!gpu.group.empty()) report["group"] = gpu.group;
  if (!gpu.instances.empty()) report["instances"] = ArrayOf(gpu.instances, InstanceReport);
  return report;
}

Report PeriodReport(const UsageReport& usage) {
  const auto row_report = [&usage](const UsageReport::Row& row) {
    Report report{{"name", Join(row.names, "/")}, {"gpuSeconds", std::round(row.gpu_seconds * 1000) / 1000}};
    for (std::size_t i = 0; i < usage.by.size(); ++i) report[usage.by[i]] = row.names[i];
    return report;
  };
  return {{"from", FormatTime(usage.from)},
          {"until", FormatTime(usage.until)},
          {"usage", ArrayOf(usage.rows, row_report)}};
}

Report BoundPodReport(const PodPtr& pod) {
  return {{"pod", pod->meta.Key()}, {"queue", pod->scheduling->queue}, {"node", pod->node}};
}

}  // namespace

std::string GpusJson(std::span<const GpuRow> gpus) { return Serialize({{"gpus", ArrayOf(gpus, GpuReport)}}); }

std::string FindingsJson(std::span<const Finding> findings) {
  return Serialize({{"ok", std::ranges::none_of(findings, &Finding::breaks_promise)},
                    {"findings", ArrayOf(findings, FindingReport)}});
}

std::string QueuesJson(std::span<const QueueRow> queues) {
  return Serialize({{"queues", ArrayOf(queues, QueueReport)}});
}

std::string ExplanationJson(const Explanation& explanation) {
  return Serialize(ExplanationReport(explanation));
}

std::string WaitingJson(std::span<const Explanation> pods) {
  const auto report = [](const Explanation& pod) {
    Report brief = AnswerReport(pod);
    brief.update({{"request", pod.request}, {"remedies", pod.remedies}});
    return brief;
  };
  return Serialize({{"waiting", ArrayOf(pods, report)}});
}

std::string WorkloadJson(std::span<const Explanation> pods) {
  Report report = ExplanationReport(pods.front());
  report["pods"] = ArrayOf(pods, AnswerReport);
  return Serialize(report);
}

std::string CheckupsJson(std::span<const Checkup> checkups) {
  return Serialize({{"ok", std::ranges::count(checkups, Checkup::Outcome::kFailure, &Checkup::outcome) == 0},
                    {"checks", ArrayOf(checkups, CheckupReport)}});
}

std::string TopJson(std::span<const TopRow> rows) { return Serialize({{"pods", ArrayOf(rows, TopReport)}}); }

std::string UsageJson(const UsageReport& usage) { return Serialize(PeriodReport(usage)); }

std::string MovesJson(const MoveList& list) {
  const auto report = [](const MoveRow& row) {
    Report move{{"pod", row.move.pod->meta.Key()}, {"from", row.from.name}, {"to", row.to},
                {"fromGpu", row.from_gpu},         {"toGpu", row.to_gpu},   {"share", Fraction(row.share)}};
    if (row.failure) move["moved"] = row.failure->empty();
    if (row.failure && !row.failure->empty()) move["error"] = *row.failure;
    return move;
  };
  return Serialize({{"moves", ArrayOf(list.moves, report)}, {"gpusFreed", list.gpus_freed}});
}

std::string QueueManifestJson(const ForeignQueue& imported) {
  const Queue& queue = imported.queue;
  Report metadata{{"name", queue.meta.name}};
  if (!imported.labels.empty()) metadata["labels"] = imported.labels;
  Report spec = Report::object();
  if (!queue.parent.empty()) spec["parent"] = queue.parent;
  if (!queue.quota.empty()) spec["quota"] = AmountsReport(queue.quota);
  if (!queue.limit.empty()) spec["limit"] = AmountsReport(queue.limit);
  spec["weight"] = queue.weight;
  if (!queue.reclaimable) spec["reclaimable"] = false;
  if (queue.min_runtime > 0s)
    spec["minRuntime"] =
        fmt::format("{}s", std::chrono::ceil<std::chrono::seconds>(queue.min_runtime).count());
  return Serialize(
      {{"apiVersion", "allot.gpu/v1alpha1"}, {"kind", "Queue"}, {"metadata", metadata}, {"spec", spec}});
}

std::string OverviewJson(const Overview& overview) {
  return Serialize({{"source", overview.source},
                    {"live", overview.live},
                    {"trouble", overview.trouble},
                    {"ageMs", overview.age.count()},
                    {"gpus", ArrayOf(overview.gpus, BriefGpuReport)},
                    {"queues", ArrayOf(overview.queues, QueueReport)},
                    {"waiting", ArrayOf(overview.waiting, AnswerReport)},
                    {"withoutGpus", ArrayOf(overview.without_gpus, BoundPodReport)},
                    {"findings", ArrayOf(overview.findings, FindingReport)}},
                   /*indent=*/-1);
}

std::string DailyUsageJson(std::span<const UsageReport> days) {
  return Serialize({{"days", ArrayOf(days, PeriodReport)}}, /*indent=*/-1);
}

}  // namespace allot::inspect
