#include "operator/cli/inspect/json_reports.h"

#include <algorithm>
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
  return report;
}

Report GpuReport(const GpuRow& gpu) {
  Report report{{"node", gpu.node},
                {"id", gpu.id},
                {"memoryMiB", gpu.mib},
                {"bookedMiB", gpu.booked_mib},
                {"pods", gpu.Pods()},
                {"freeMiB", gpu.FreeMib()},
                {"share", Fraction(gpu.share)},
                {"cores", gpu.cores},
                {"model", gpu.model},
                {"backend", gpu.backend},
                {"health", gpu.health},
                {"queues", gpu.Queues()},
                {"shares", ArrayOf(gpu.holdings, HoldingReport)}};
  if (!gpu.uuid.empty()) report["uuid"] = gpu.uuid;
  if (!gpu.group.empty()) report["group"] = gpu.group;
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

}  // namespace

std::string GpusJson(std::span<const GpuRow> gpus) { return Serialize({{"gpus", ArrayOf(gpus, GpuReport)}}); }

std::string FindingsJson(std::span<const Finding> findings) {
  return Serialize({{"ok", std::ranges::none_of(findings, &Finding::breaks_promise)},
                    {"findings", ArrayOf(findings, FindingReport)}});
}

}  // namespace allot::inspect
