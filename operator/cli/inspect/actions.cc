#include "operator/cli/inspect/actions.h"

#include <algorithm>
#include <cstdio>

#include "operator/cli/inspect/file_source.h"
#include "operator/cli/inspect/json_reports.h"
#include "operator/cli/inspect/live_source.h"
#include "operator/cli/inspect/snapshot.h"
#include "operator/cli/inspect/text_reports.h"
#include "operator/model/text.h"
#include "operator/runtime/documents.h"

namespace allot::inspect {
namespace {

// Longer than the cleanup of a reservation or a lock takes on a cluster that is well.
constexpr Duration kSecondLookAfter = 3s;

// One command's source, and the loop that it runs on.
class Inspection {
 public:
  // Opens the source on first use.
  Result<std::unique_ptr<Snapshot>> Look(const SourceOptions& options) {
    Result<Objects> objects = Read(options, Source::Extent::kEverything);
    if (!objects) return Fail(objects);
    return std::make_unique<Snapshot>(std::move(*objects), source_->settings(), loop_.WallNow());
  }

  Result<Objects> Read(const SourceOptions& options, Source::Extent extent) {
    if (!source_) {
      Result<std::unique_ptr<Source>> opened =
          options.files.empty() ? LiveSource::Open(loop_, options) : OpenFiles(options);
      if (!opened) return Fail(opened);
      source_ = std::move(*opened);
    }
    return source_->Read(extent);
  }

  void Pause(Duration delay) {
    loop_.Post([this] { loop_.Stop(); }, delay);
    loop_.Run();
  }

  [[nodiscard]] const Source& source() const { return *source_; }

 private:
  EventLoop loop_;
  std::unique_ptr<Source> source_;
};

void WriteOut(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

std::string PrintableYaml(std::string_view json) {
  const std::string yaml = JsonToYaml(json);
  std::string safe;
  for (const std::string_view line : Split(Trim(yaml), '\n')) safe += Printable(line) + "\n";
  return safe;
}

// Prints in the form that -o chose. `json()` returns the report, and `show(screen)` draws it.
template <typename Json, typename Show>
void Present(const Options& options, Json json, Show show) {
  if (options.output == "json") return WriteOut(json() + "\n");
  if (options.output == "yaml") return WriteOut(PrintableYaml(json()));
  Screen screen;
  show(screen);
  WriteOut(screen.text());
}

Width WidthFor(const Options& options) { return options.output == "wide" ? Width::kWide : Width::kNormal; }

bool AwaitsCleanup(const Finding& finding) {
  return finding.kind == Finding::Kind::kOrphanedReservation || finding.kind == Finding::Kind::kDeadLock;
}

}  // namespace

Result<int> RunGpus(const Options& options) {
  Inspection inspection;
  const auto snapshot = inspection.Look(options.source);
  if (!snapshot) return Fail(snapshot);
  std::vector<GpuRow> gpus = ListGpus((*snapshot)->cluster);
  if (!options.ns.empty() && !options.all_namespaces) {
    const auto inside = [&options](const Holding& holding) { return holding.pod->meta.ns == options.ns; };
    std::erase_if(gpus, [&inside](const GpuRow& gpu) { return std::ranges::none_of(gpu.holdings, inside); });
  }
  Present(
      options, [&] { return GpusJson(gpus); },
      [&](Screen& screen) { ShowGpus(gpus, WidthFor(options), screen); });
  return 0;
}

Result<int> RunCheck(const Options& options) {
  Inspection inspection;
  auto snapshot = inspection.Look(options.source);
  if (!snapshot) return Fail(snapshot);
  std::vector<Finding> findings = Audit((*snapshot)->cluster);
  if (inspection.source().live() && std::ranges::any_of(findings, AwaitsCleanup)) {
    inspection.Pause(kSecondLookAfter);
    snapshot = inspection.Look(options.source);
    if (!snapshot) return Fail(snapshot);
    const std::vector<Finding> first = std::exchange(findings, Audit((*snapshot)->cluster));
    std::erase_if(findings, [&first](const Finding& finding) {
      return AwaitsCleanup(finding) && std::ranges::count(first, finding.message, &Finding::message) == 0;
    });
  }
  Present(
      options, [&] { return FindingsJson(findings); },
      [&](Screen& screen) { ShowFindings(findings, ListGpus((*snapshot)->cluster).size(), screen); });
  return std::ranges::any_of(findings, &Finding::breaks_promise) ? 1 : 0;
}

}  // namespace allot::inspect
