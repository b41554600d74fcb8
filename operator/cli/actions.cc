#include "operator/cli/actions.h"

#include <algorithm>
#include <cstdio>

#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/cli/text_reports.h"
#include "operator/dashboard/dashboard.h"
#include "operator/explain/snapshot.h"
#include "operator/inspect/canary.h"
#include "operator/inspect/file_source.h"
#include "operator/inspect/json_reports.h"
#include "operator/inspect/live_source.h"

namespace allot::inspect {
namespace {

// Longer than the cleanup of a reservation or a lock takes on a cluster that is well.
constexpr Duration kSecondLookAfter = 3s;

// One command's source, and the loop that it runs on.
class Inspection {
 public:
  explicit Inspection(const Options& options) : options_(options.source) {}

  Result<Objects> Read(Source::Extent extent) {
    if (const Result<> opened = source_ ? Result<>() : Open(); !opened) return Fail(opened);
    return source_->Read(extent);
  }

  Result<std::unique_ptr<Snapshot>> Look() {
    return Read(Source::Extent::kEverything).map([this](Objects objects) {
      return SnapshotOf(std::move(objects));
    });
  }

  // The rest need a Read or a Look to have succeeded.
  [[nodiscard]] std::unique_ptr<Snapshot> SnapshotOf(Objects objects) const {
    return std::make_unique<Snapshot>(std::move(objects), source_->settings(), loop_.WallNow());
  }
  [[nodiscard]] const Source& source() const { return *source_; }
  // Null for files.
  [[nodiscard]] LiveSource* live() const { return dynamic_cast<LiveSource*>(source_.get()); }
  [[nodiscard]] EventLoop& loop() { return loop_; }

 private:
  Result<> Open() {
    Result<std::unique_ptr<Source>> opened =
        options_.files.empty() ? LiveSource::Open(loop_, options_) : OpenFiles(options_);
    if (!opened) return Fail(opened);
    source_ = std::move(*opened);
    return {};
  }

  const SourceOptions& options_;
  EventLoop loop_;
  std::unique_ptr<Source> source_;
};

Task<> PauseFor(Loop& loop, Duration delay) { co_await Sleep(loop, delay); }

void Remark(std::string_view text) { fmt::print(stderr, "{}\n", Printable(text)); }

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
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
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
  Inspection inspection(options);
  auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  std::vector<Finding> findings = Audit((*snapshot)->cluster);
  if (inspection.live() != nullptr && std::ranges::any_of(findings, AwaitsCleanup)) {
    inspection.loop().Await(PauseFor(inspection.loop(), kSecondLookAfter));
    snapshot = inspection.Look();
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

Result<int> RunQueues(const Options& options) {
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  if (const std::string& origin = (*snapshot)->queue_origin; !origin.empty()) {
    Remark(fmt::format("These are {}'s queues, as `allot import` translates them.", origin));
  }
  const std::vector<QueueRow> queues = ListQueues((*snapshot)->cluster);
  Present(
      options, [&] { return QueuesJson(queues); },
      [&](Screen& screen) { ShowQueues(queues, WidthFor(options), screen); });
  return 0;
}

Result<int> RunWhy(const Options& options) {
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  const std::string ns = options.ns.empty() && inspection.live() != nullptr
                             ? inspection.live()->default_namespace()
                             : options.ns;
  const Result<SeenPodPtr> pod = FindPod(**snapshot, options.pod, options.all_namespaces ? "" : ns);
  if (!pod) return Fail(pod);
  const Explanation explanation = Explain(**snapshot, **pod, Depth::kFull);
  Present(
      options, [&] { return ExplanationJson(explanation); },
      [&](Screen& screen) { ShowExplanation(explanation, WidthFor(options), screen); });
  return 0;
}

Result<int> RunDoctor(const Options& options) {
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  LiveSource& cluster = *inspection.live();
  const std::string ns = options.ns.empty() ? "default" : options.ns;
  std::vector<Checkup> checkups = inspection.loop().Await(Examine(cluster.api(), **snapshot, ns));
  if (options.canary) {
    checkups.push_back(inspection.loop().Await(
        CheckCanary(cluster.api(), cluster.settings(), ns, std::chrono::seconds(options.canary_seconds))));
    checkups.back().name = "canary";
  }
  Present(
      options, [&] { return CheckupsJson(checkups); },
      [&](Screen& screen) { ShowCheckups(checkups, screen); });
  return std::ranges::count(checkups, Checkup::Outcome::kFailure, &Checkup::outcome) > 0 ? 1 : 0;
}

Result<int> RunImport(const Options& options) {
  Inspection inspection(options);
  const Result<Objects> objects = inspection.Read(Source::Extent::kForeignQueues);
  if (!objects) return Fail(objects);
  const std::vector<ForeignQueue> queues = ImportQueues(objects->foreign_queues);
  if (queues.empty())
    return Fail("there is no queue of KAI's or Volcano's in {}", inspection.source().name());
  for (const ForeignQueue& imported : queues) {
    WriteOut("---\n" + PrintableYaml(QueueManifestJson(imported.queue)));
    for (const std::string& loss : imported.losses)
      Remark(fmt::format("{} queue {}: {}", imported.origin, imported.meta.name, loss));
  }
  if (std::ranges::count(queues, "KAI", &ForeignQueue::origin) > 0) {
    Remark(
        "KAI never evicts pods of priority 100 or more; Allot spares those with the annotation "
        "allot.gpu/preemptible: \"false\".");
  }
  return 0;
}

Result<int> RunDashboard(const Options& options) {
  Inspection inspection(options);
  const Result<Objects> first = inspection.Read(Source::Extent::kEverything);
  if (!first) return Fail(first);
  LiveSource* live = inspection.live();
  if (live != nullptr) live->Follow();
  const DashboardFeed feed{
      .source = inspection.source().name(),
      .live = live != nullptr,
      .snapshot = [&] { return inspection.SnapshotOf(live != nullptr ? live->Current() : *first); },
      .trouble = [live] { return live != nullptr ? live->trouble() : std::string(); }};
  EventLoop& loop = inspection.loop();
  const auto server = ServeDashboard(loop, feed, options.port);
  if (!server) return Fail("{}; choose another port with --port", server.error());
  loop.OnTermination([&loop] { loop.Stop(); });
  WriteOut(
      fmt::format("The dashboard is at http://127.0.0.1:{}/ until you press Ctrl-C.\n", (*server)->port()));
  loop.Run();
  return 0;
}

}  // namespace allot::inspect
