#include "operator/cli/inspect/text_reports.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/model/text.h"

namespace allot::inspect {
namespace {

constexpr std::int64_t kBarCells = 10;
constexpr std::size_t kShortUuid = 12;  // "GPU-" and the first group of digits.
constexpr std::size_t kPodsShown = 3;

std::string OrDash(std::string text) { return text.empty() ? "-" : std::move(text); }

Row Heading(std::initializer_list<const char*> titles) {
  Row row;
  for (const char* title : titles) row.push_back({title, Tone::kStrong});
  return row;
}

// Empty only if nothing is booked, and full only if nothing is free.
Cell Bar(std::int64_t share) {
  const std::int64_t rounded = (share * kBarCells + kMillion / 2) / kMillion;
  const std::int64_t filled = share == 0          ? 0
                              : share >= kMillion ? kBarCells
                                                  : std::clamp<std::int64_t>(rounded, 1, kBarCells - 1);
  const Tone tone = share == 0 ? Tone::kFaint : share > kMillion ? Tone::kBad : Tone::kGood;
  return {fmt::format("[{}{}]", std::string(filled, '#'), std::string(kBarCells - filled, '.')), tone};
}

// To three places, unless that would hide a share or the room beside it.
std::string ShareText(std::int64_t share) {
  const std::int64_t rounded = (share + 500) / 1000 * 1000;
  return FormatDecimal(rounded % kMillion == 0 ? share : rounded, Scale::kMillionths);
}

std::string PodsText(const GpuRow& gpu, Width width) {
  std::vector<std::string> pods;
  for (const Holding& holding : gpu.holdings) {
    const std::string part =
        fmt::format("({}{})", ShareText(holding.share), holding.binding ? ",binding" : "");
    pods.push_back(holding.pod->meta.Key() + (width == Width::kWide ? part : ""));
  }
  if (width == Width::kNormal && pods.size() > kPodsShown + 1) {
    pods[kPodsShown] = fmt::format("+{} more", pods.size() - kPodsShown);
    pods.resize(kPodsShown + 1);
  }
  return OrDash(Join(pods, ","));
}

// UUIDs are cut short as far as that leaves them distinct on their node.
std::string IdText(const GpuRow& gpu, std::span<const GpuRow> neighbours, Width width) {
  if (width == Width::kWide) return gpu.id;
  if (gpu.uuid.empty()) return gpu.backend == "plugin" ? "-" : gpu.id;
  const std::string start = gpu.uuid.substr(0, kShortUuid);
  const auto alike = [&start](const GpuRow& other) { return other.uuid.starts_with(start); };
  return std::ranges::count_if(neighbours, alike) > 1 ? gpu.uuid : start;
}

Row GpuLine(const GpuRow& gpu, std::span<const GpuRow> neighbours, Width width) {
  const auto mib = [&gpu](std::int64_t amount) { return gpu.mib > 0 ? fmt::format("{}Mi", amount) : "?"; };
  const bool broken = gpu.health == "overfull" || gpu.health == "lost" || gpu.health == "unhealthy";
  Row row{{OrDash(gpu.node)},
          {IdText(gpu, neighbours, width)},
          {OrDash(gpu.model)},
          {gpu.backend},
          {gpu.health, gpu.health == "ok" ? Tone::kPlain
                       : broken           ? Tone::kBad
                                          : Tone::kWarning},
          Bar(gpu.share),
          {ShareText(gpu.share)},
          {mib(gpu.booked_mib)},
          {mib(gpu.FreeMib())}};
  if (width == Width::kWide) row.insert(row.end(), {{fmt::format("{}%", gpu.cores)}, {OrDash(gpu.group)}});
  row.insert(row.end(), {{OrDash(Join(gpu.Queues(), ","))}, {PodsText(gpu, width)}});
  return row;
}

}  // namespace

void ShowGpus(std::span<const GpuRow> gpus, Width width, Screen& screen) {
  if (gpus.empty()) return screen.Line({{"No GPUs found."}});
  std::vector<Row> rows{Heading(
      {"NODE", "GPU", "MODEL", "BACKEND", "HEALTH", "USE", "SHARE", "BOOKED", "FREE", "QUEUES", "PODS"})};
  if (width == Width::kWide)
    rows[0].insert(rows[0].end() - 2, {{"CORES", Tone::kStrong}, {"GROUP", Tone::kStrong}});
  for (const GpuRow& gpu : gpus)
    rows.push_back(GpuLine(gpu, std::ranges::equal_range(gpus, gpu.node, {}, &GpuRow::node), width));
  screen.Table(rows);
}

void ShowFindings(std::span<const Finding> findings, std::size_t gpus, Screen& screen) {
  for (const Finding& finding : findings) {
    const Cell verdict =
        finding.breaks_promise() ? Cell{"FAIL  ", Tone::kBad} : Cell{"warn  ", Tone::kWarning};
    screen.Line({verdict, {fmt::format("{}: {}", finding.reason(), finding.message)}});
    std::vector<std::string> pods;
    pods.reserve(finding.pods.size());
    for (const PodPtr& pod : finding.pods) pods.push_back(pod->meta.Key());
    if (!pods.empty()) screen.Line({{"      pods: " + Join(pods, ", "), Tone::kFaint}});
  }
  const auto broken = std::ranges::count_if(findings, &Finding::breaks_promise);
  const std::string checked = fmt::format("Checked {} GPU{}: ", gpus, gpus == 1 ? "" : "s");
  if (broken == 0) return screen.Line({{checked}, {"no promise is broken.", Tone::kGood}});
  screen.Line({{checked}, {fmt::format("{} broken promise{}.", broken, broken == 1 ? "" : "s"), Tone::kBad}});
}

}  // namespace allot::inspect
