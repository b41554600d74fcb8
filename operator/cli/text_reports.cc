#include "operator/cli/text_reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "operator/base/text.h"
#include "operator/explain/amount_text.h"

namespace allot::inspect {
namespace {

constexpr std::int64_t kBarCells = 10;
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

std::string PodsText(const GpuRow& gpu, bool wide) {
  std::vector<std::string> pods;
  for (const Holding& holding : gpu.holdings) {
    const std::string part =
        fmt::format("({}{}{})", ShareText(holding.share), holding.binding ? ",binding" : "",
                    holding.pod->sharing && holding.enforced() ? ",enforced" : "");
    pods.push_back(holding.pod->meta.Key() + (wide ? part : ""));
  }
  if (!wide && pods.size() > kPodsShown + 1) {
    pods[kPodsShown] = fmt::format("+{} more", pods.size() - kPodsShown);
    pods.resize(kPodsShown + 1);
  }
  return OrDash(Join(pods, ","));
}

// UUIDs are cut short as far as that leaves them distinct on their node.
std::string IdText(const GpuRow& gpu, std::span<const GpuRow> neighbours, bool wide) {
  if (wide) return gpu.id;
  if (gpu.uuid.empty()) return gpu.backend == "plugin" ? "-" : gpu.id;
  const std::string start = gpu.uuid.substr(0, kShortUuid);
  const auto alike = [&start](const GpuRow& other) { return other.uuid.starts_with(start); };
  return std::ranges::count_if(neighbours, alike) > 1 ? gpu.uuid : start;
}

std::string EnforcedText(const GpuRow& gpu) {
  const auto enforced = std::ranges::count_if(gpu.holdings, &Holding::enforced);
  return gpu.holdings.empty()                  ? "-"
         : enforced == 0                       ? "no"
         : enforced < std::ssize(gpu.holdings) ? "some"
                                               : "yes";
}

Cell RemarkOn(const TopRow& row) {
  if (row.misuse == Misuse::Kind::kOveruse) return {"above its share", Tone::kBad};
  if (row.misuse == Misuse::Kind::kStray) return {"not its GPU", Tone::kBad};
  if (row.misuse == Misuse::Kind::kIdle) return {"idle", Tone::kWarning};
  return {row.suggested_mib > 0 ? fmt::format("would fit in gpu-memory: {}", row.suggested_mib) : ""};
}

Row TopLine(const TopRow& row, bool wide) {
  const Holding& holding = row.holding;
  const std::optional<Reading>& reading = holding.reading;
  const auto mib = [](bool known, std::int64_t amount) { return known ? fmt::format("{}Mi", amount) : "-"; };
  return {{holding.pod->meta.Key()},
          {row.node},
          {OrDash(wide ? row.gpu : row.gpu.substr(0, kShortUuid))},
          {ShareText(holding.share)},
          {mib(holding.mib > 0, holding.mib)},
          {mib(reading.has_value(), reading ? reading->mib : 0)},
          {mib(reading.has_value(), reading ? reading->peak_mib : 0)},
          {reading && reading->percent ? fmt::format("{}%", *reading->percent) : "-"},
          RemarkOn(row)};
}

Row GpuLine(const GpuRow& gpu, std::span<const GpuRow> neighbours, bool wide) {
  const auto mib = [&gpu](std::int64_t amount) { return gpu.mib > 0 ? fmt::format("{}Mi", amount) : "?"; };
  const bool broken = gpu.health == "overfull" || gpu.health == "lost" || gpu.health == "unhealthy";
  Row row{{OrDash(gpu.node)},
          {IdText(gpu, neighbours, wide)},
          {OrDash(gpu.model)},
          {gpu.backend},
          {gpu.health, gpu.health == "ok" ? Tone::kPlain
                       : broken           ? Tone::kBad
                                          : Tone::kWarning},
          Bar(gpu.share),
          {ShareText(gpu.share)},
          {mib(gpu.booked_mib)},
          {gpu.Usable() ? mib(gpu.FreeMib()) : "-"},
          {EnforcedText(gpu)}};
  if (wide) row.insert(row.end(), {{fmt::format("{}%", gpu.cores)}, {OrDash(gpu.group)}});
  row.insert(row.end(), {{OrDash(Join(gpu.Queues(), ","))}, {PodsText(gpu, wide)}});
  return row;
}

// Its share is of the card, under which it stands.
Row InstanceLine(const GpuRow& card, const InstanceRow& instance, bool wide) {
  GpuRow part{.node = card.node,
              .id = "`- " + instance.profile,
              .backend = "-",
              .health = card.Usable() ? "ok" : card.health,
              .mib = instance.mib,
              .booked_mib = instance.taken ? instance.mib : 0,
              .share = instance.taken ? instance.share : 0};
  for (const PodPtr& pod : instance.pods) part.holdings.push_back({pod, instance.share});
  return GpuLine(part, {}, wide);
}

Row ResourceLine(const QueueRow& queue, const std::string& resource) {
  const auto amount = [&resource](const Amounts& amounts) -> Cell {
    if (!amounts.contains(resource)) return {"-"};
    return {resource.starts_with("gpu") ? ShareText(amounts.at(resource))
                                        : FormatAmount(resource, amounts.at(resource))};
  };
  const QueueStatus& status = queue.status;
  return {{},
          {resource},
          amount(status.used),
          amount(queue.quota),
          amount(queue.limit),
          amount(status.borrowed),
          amount(status.fair_share)};
}

void ShowSection(const char* title, std::span<const std::string> lines, Screen& screen) {
  if (lines.empty()) return;
  screen.Line();
  screen.Line({{title, Tone::kStrong}});
  for (const std::string& line : lines) screen.Line({{"  " + line}});
}

std::string_view FixFor(Finding::Kind kind) {
  using Kind = Finding::Kind;
  switch (kind) {
    case Kind::kOverfull:
      return "delete pods there until the rest fit, and let only one scheduler share this node's GPUs";
    case Kind::kLostReservation:
      return "a running Allot replaces it, once the node offers that GPU; if this lasts, restart those pods";
    case Kind::kOrphanedReservation:
    case Kind::kDeadLock: return "a running Allot cleans this up; see allot doctor";
    case Kind::kBrokenSpread: return "delete one of those pods, so that it is placed again";
    case Kind::kOfferedTwice:
      return "run either the DRA driver or the device plugin on that node, with no time-slicing or MPS";
    case Kind::kFaulty:
      return "move its pods, then reset the GPU or reboot the node; the agent opens it once it is well";
    case Kind::kBadRegistration:
    case Kind::kUnhealthy: return "read the device plugin's log on that node";
  }
  return {};
}

}  // namespace

void ShowGpus(std::span<const GpuRow> gpus, Screen& screen) {
  if (gpus.empty()) return screen.Line({{"No GPUs found."}});
  std::vector<Row> rows{Heading({"NODE", "GPU", "MODEL", "BACKEND", "HEALTH", "USE", "SHARE", "BOOKED",
                                 "FREE", "ENFORCED", "QUEUES", "PODS"})};
  if (screen.wide()) rows[0].insert(rows[0].end() - 2, {{"CORES", Tone::kStrong}, {"GROUP", Tone::kStrong}});
  for (const GpuRow& gpu : gpus) {
    rows.push_back(GpuLine(gpu, std::ranges::equal_range(gpus, gpu.node, {}, &GpuRow::node), screen.wide()));
    for (const InstanceRow& instance : gpu.instances)
      rows.push_back(InstanceLine(gpu, instance, screen.wide()));
  }
  screen.Table(rows);
}

void ShowTop(std::span<const TopRow> pods, Screen& screen) {
  if (pods.empty()) return screen.Line({{"No pod has a GPU."}});
  std::vector<Row> rows{Heading({"POD", "NODE", "GPU", "SHARE", "BOOKED", "USED", "PEAK", "BUSY"})};
  for (const TopRow& row : pods) rows.push_back(TopLine(row, screen.wide()));
  screen.Table(rows);
}

void ShowUsage(const UsageReport& usage, Screen& screen) {
  std::vector<Row> rows(1);
  for (const std::string& field : usage.by) rows[0].push_back({boost::to_upper_copy(field), Tone::kStrong});
  rows[0].push_back({"GPU-HOURS", Tone::kStrong});
  for (const auto& [names, seconds] : usage.rows) {
    Row& row = rows.emplace_back();
    for (const std::string& name : names) row.push_back({name});
    row.push_back({fmt::format("{:.3f}", seconds / 3600)});
  }
  if (!usage.rows.empty()) screen.Table(rows);
  screen.Line({{fmt::format("{} from {} until {}.", usage.rows.empty() ? "No GPU time was booked" : "Booked",
                            FormatTime(usage.from), FormatTime(usage.until)),
                Tone::kFaint}});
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
    screen.Line({{fmt::format("      fix: {}", FixFor(finding.kind)), Tone::kStrong}});
  }
  const auto broken = std::ranges::count_if(findings, &Finding::breaks_promise);
  const Cell checked{fmt::format("Checked {}: ", Counted(static_cast<std::int64_t>(gpus), "GPU"))};
  if (broken == 0) return screen.Line({checked, {"no promise is broken.", Tone::kGood}});
  screen.Line({checked, {Counted(broken, "broken promise") + ".", Tone::kBad}});
}

void ShowQueues(std::span<const QueueRow> queues, Screen& screen) {
  if (queues.empty()) return screen.Line({{"No queues found."}});
  std::vector<Row> rows{Heading(
      {"QUEUE", "RESOURCE", "USED", "QUOTA", "LIMIT", "BORROWED", "FAIR-SHARE", "WEIGHT", "PENDING"})};
  for (const QueueRow& queue : queues) {
    Row& first = rows.emplace_back(ResourceLine(queue, "gpu"));
    first.front().text = std::string(2 * static_cast<std::size_t>(queue.depth), ' ') + queue.name;
    first.insert(first.end(), {{std::to_string(queue.weight)},
                               {std::to_string(queue.status.pending)},
                               {queue.status.message, Tone::kWarning}});
    for (const auto& [resource, used] : queue.status.used) {
      const bool rationed = queue.quota.contains(resource) || queue.limit.contains(resource);
      if (resource != "gpu" && (rationed || screen.wide())) rows.push_back(ResourceLine(queue, resource));
    }
  }
  screen.Table(rows);
}

void ShowMoves(const MoveList& list, Screen& screen) {
  const bool ordered = !list.moves.empty() && list.moves.front().failure;
  std::vector<Row> rows{Heading({"POD", "SHARE", "FROM", "GPU", "TO", "GPU"})};
  const auto gpu = [&screen](const std::string& name) {
    return screen.wide() || !name.starts_with("GPU-") ? name : name.substr(0, kShortUuid);
  };
  for (const MoveRow& row : list.moves) {
    rows.push_back({{row.move.pod->meta.Key()},
                    {ShareText(row.share)},
                    {row.from.name},
                    {gpu(row.from_gpu)},
                    {row.to},
                    {gpu(row.to_gpu)}});
    if (ordered)
      rows.back().push_back(row.failure->empty() ? Cell{"moved", Tone::kGood}
                                                 : Cell{"not moved: " + *row.failure, Tone::kBad});
  }
  if (list.moves.empty()) {
    screen.Line({{"No move would free a GPU."}});
  } else {
    screen.Table(rows);
    screen.Line(
        {{ordered ? fmt::format("Freed {}, once the moved pods have ended.", Counted(list.gpus_freed, "GPU"))
                  : fmt::format("{} would free {}. To move them: allot defrag --apply",
                                Counted(std::ssize(list.moves), "move"), Counted(list.gpus_freed, "GPU"))}});
  }
  if (list.at_rate_limit) screen.Line({{"The setting defrag.movesPerHour allows no more."}});
  for (const auto& [obstacle, pods] : list.obstacles) {
    if (list.moves.empty() || screen.wide())
      screen.Line(
          {{fmt::format("{} {}.", pods.size() > 1 ? "Each of " + SomeOf(pods) : pods.front(), obstacle),
            Tone::kFaint}});
  }
}

void ShowExplanation(const Explanation& explanation, bool has_queues, Screen& screen) {
  screen.Line({{explanation.pod + ": "}, {explanation.answer, Tone::kStrong}});
  const std::string queue = has_queues && !explanation.queue.empty() ? ", in queue " + explanation.queue : "";
  screen.Line({{fmt::format("It asks for {}{}.", explanation.request, queue)}});
  std::vector<std::string> refusals;
  for (const Refusal& refusal : explanation.refusals) {
    refusals.push_back(fmt::format("{}: {}", refusal.reason,
                                   screen.wide() ? Join(refusal.nodes, ", ") : SomeOf(refusal.nodes)));
    if (!refusal.closest.empty()) refusals.push_back("  " + refusal.closest);
  }
  ShowSection("Nodes:", refusals, screen);
  ShowSection("Notes:", explanation.notes, screen);
  ShowSection(explanation.remedies.size() > 1 ? "Any one of these would help:" : "What would help:",
              explanation.remedies, screen);
}

void ShowCheckups(std::span<const Checkup> checkups, Screen& screen) {
  std::vector<Row> rows;
  for (const Checkup& checkup : checkups) {
    const Cell verdict = checkup.outcome == Checkup::Outcome::kOk        ? Cell{"ok", Tone::kGood}
                         : checkup.outcome == Checkup::Outcome::kWarning ? Cell{"warn", Tone::kWarning}
                                                                         : Cell{"FAIL", Tone::kBad};
    rows.push_back({verdict, {checkup.name}, {checkup.detail}});
    if (!checkup.fix.empty()) rows.push_back({{}, {}, {"fix: " + checkup.fix, Tone::kStrong}});
  }
  screen.Table(rows);
}

}  // namespace allot::inspect
