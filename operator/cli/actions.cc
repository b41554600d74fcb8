#include "operator/cli/actions.h"

#include <algorithm>
#include <cstdio>
#include <thread>

#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/cli/file_check.h"
#include "operator/cli/text_reports.h"
#include "operator/dashboard/dashboard.h"
#include "operator/explain/amount_text.h"
#include "operator/explain/snapshot.h"
#include "operator/inspect/doctor.h"
#include "operator/inspect/json_reports.h"
#include "operator/inspect/live_source.h"
#include "operator/inspect/move_orders.h"
#include "reconcilers/usage/usage_store.h"

namespace allot::inspect {
namespace {

// Longer than the cleanup of a reservation or a lock takes on a cluster that is well.
constexpr Duration kSecondLookAfter = 3s;

// One command's source, and the loop that it runs on.
class Inspection {
 public:
  explicit Inspection(const Options& options) : options_(options.source) {}

  Result<> Read(Wanted wanted) {
    if (!options_.files.empty())
      return ReadFiles(options_, wanted).map([this](SavedCluster saved) { saved_ = std::move(saved); });
    return Connect().and_then([&] { return live_->List(wanted); });
  }

  Result<> Connect() {
    if (live_) return {};
    return LiveSource::Open(loop_, options_).map([this](auto opened) { live_ = std::move(opened); });
  }

  Result<std::unique_ptr<Snapshot>> Look() {
    return Read(Wanted::kEverything).map([this] { return TakeSnapshot(); });
  }

  // The rest need a Read or a Look to have succeeded.
  [[nodiscard]] std::unique_ptr<Snapshot> TakeSnapshot() const {
    return std::make_unique<Snapshot>(objects(), live_ ? live_->settings() : saved_.settings,
                                      loop_.WallNow());
  }
  [[nodiscard]] Objects objects() const { return live_ ? live_->Current() : saved_.objects; }
  [[nodiscard]] const std::string& name() const { return live_ ? live_->server() : saved_.name; }
  // Null for files.
  [[nodiscard]] LiveSource* live() const { return live_.get(); }
  [[nodiscard]] EventLoop& loop() { return loop_; }

 private:
  const SourceOptions& options_;
  EventLoop loop_;
  std::unique_ptr<LiveSource> live_;
  SavedCluster saved_;
};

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

// Prints in the form that -o chose. `context` is what `show` takes between the report and the screen.
void Present(const Options& options, const auto& report, auto json, auto show, auto... context) {
  if (options.output == "json") return WriteOut(json(report) + "\n");
  if (options.output == "yaml") return WriteOut(PrintableYaml(json(report)));
  Screen screen(options.output == "wide");
  show(report, context..., screen);
  WriteOut(screen.text());
}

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
  Present(options, gpus, GpusJson, ShowGpus);
  return 0;
}

Result<int> RunTop(const Options& options) {
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  const Readings readings = inspection.loop().Await(inspection.live()->Measure());
  if (readings.by_node.empty() && readings.silent.empty())
    Remark("No agent runs, so nothing is measured. To start them: allot install --set agent.enabled=true");
  std::map<std::string, std::vector<std::string>> nodes_by_cause;
  for (const auto& [node, cause] : readings.silent) nodes_by_cause[cause].push_back(node);
  for (const auto& [cause, nodes] : nodes_by_cause)
    Remark(fmt::format("Not measured on {}: {}", SomeOf(nodes), cause));
  std::vector<TopRow> rows = ListTop((*snapshot)->cluster, readings);
  if (!options.ns.empty() && !options.all_namespaces)
    std::erase_if(rows, [&options](const TopRow& row) { return row.holding.pod->meta.ns != options.ns; });
  Present(options, rows, TopJson, ShowTop);
  return 0;
}

Result<int> RunUsage(const Options& options) {
  Inspection inspection(options);
  const WallTime now = inspection.loop().WallNow();
  const Result<Day> first = ParseDay(options.since, now);
  if (!first) return Fail("--since: {}", first.error());
  const Result<Day> end =
      options.until.empty() ? DayOf(now) + std::chrono::days(2) : ParseDay(options.until, now);
  if (!end) return Fail("--until: {}", end.error());
  if (*end <= *first)
    return Fail("there is no day from {:.10} until {:.10}: see --since and --until", FormatTime(*first),
                options.until.empty() ? "now" : FormatTime(*end));
  if (const Result<> connected = inspection.Connect(); !connected) return Fail(connected);
  UsageStore store(inspection.live()->api(), inspection.live()->settings().ns);
  const Result<StoredUsage> stored = inspection.loop().Await(store.ReadSince(*first));
  if (!stored) return Fail(stored);
  const UsageReport report = SumUsage(*stored, *first, *end, options.by);
  options.output == "csv" ? WriteOut(UsageCsv(report)) : Present(options, report, UsageJson, ShowUsage);
  return 0;
}

Result<int> RunDefrag(const Options& options) {
  if (options.apply && !options.source.files.empty())
    return Fail("--apply moves the pods of a live cluster; leave out -f");
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  MoveList list = ListMoves(**snapshot);
  if (options.apply) inspection.loop().Await(OrderMoves(inspection.live()->api(), list));
  Present(options, list, MovesJson, ShowMoves);
  const auto failed = [](const MoveRow& row) { return !row.failure.value_or("").empty(); };
  return std::ranges::any_of(list.moves, failed) ? 1 : 0;
}

Result<int> RunCheck(const Options& options) {
  if (!options.source.files.empty()) {
    const Result<FileCheck> check = CheckFiles(options.source, options.ns.empty() ? "default" : options.ns);
    if (!check) return Fail(check);
    Present(options, *check, FileCheckJson, ShowFileCheck);
    return check->ok() ? 0 : 1;
  }
  Inspection inspection(options);
  auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  std::vector<Finding> findings = Audit((*snapshot)->cluster);
  if (std::ranges::any_of(findings, AwaitsCleanup)) {
    std::this_thread::sleep_for(kSecondLookAfter);
    snapshot = inspection.Look();
    if (!snapshot) return Fail(snapshot);
    const std::vector<Finding> first = std::exchange(findings, Audit((*snapshot)->cluster));
    std::erase_if(findings, [&first](const Finding& finding) {
      return AwaitsCleanup(finding) && std::ranges::count(first, finding.message, &Finding::message) == 0;
    });
  }
  Present(options, findings, FindingsJson, ShowFindings, ListGpus((*snapshot)->cluster).size());
  return std::ranges::any_of(findings, &Finding::breaks_promise) ? 1 : 0;
}

Result<int> RunQueues(const Options& options) {
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  if (const std::string& origin = (*snapshot)->queue_origin; !origin.empty()) {
    Remark(fmt::format("These are {}'s queues, as `allot import` translates them.", origin));
  }
  Present(options, ListQueues((*snapshot)->cluster), QueuesJson, ShowQueues);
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
  Present(options, explanation, ExplanationJson, ShowExplanation, !(*snapshot)->cluster.queues.empty());
  return 0;
}

Result<int> RunDoctor(const Options& options) {
  Inspection inspection(options);
  const auto snapshot = inspection.Look();
  if (!snapshot) return Fail(snapshot);
  Api& api = inspection.live()->api();
  const std::string ns = options.ns.empty() ? "default" : options.ns;
  std::vector<Checkup> checkups = inspection.loop().Await(Examine(api, **snapshot, ns));
  if (options.canary) {
    const std::chrono::seconds timeout(options.canary_seconds);
    checkups.push_back(inspection.loop().Await(CheckCanary(api, (*snapshot)->settings, ns, timeout)));
    checkups.back().name = "canary";
  }
  Present(options, checkups, CheckupsJson, ShowCheckups);
  return std::ranges::count(checkups, Checkup::Outcome::kFailure, &Checkup::outcome) > 0 ? 1 : 0;
}

Result<int> RunImport(const Options& options) {
  Inspection inspection(options);
  if (const Result<> read = inspection.Read(Wanted::kForeignQueues); !read) return Fail(read);
  const std::vector<ForeignQueue> queues = ImportQueues(inspection.objects().foreign_queues);
  if (queues.empty()) return Fail("there is no queue of KAI's or Volcano's in {}", inspection.name());
  for (const ForeignQueue& imported : queues) {
    WriteOut("---\n" + PrintableYaml(QueueManifestJson(imported.queue)));
    for (const std::string& loss : imported.losses)
      Remark(fmt::format("{} queue {}: {}", imported.title(), imported.meta.name, loss));
  }
  if (std::ranges::count(queues, "KAI", &ForeignQueue::title) > 0) {
    Remark(
        "KAI never evicts pods of priority 100 or more; Allot spares those with the annotation "
        "allot.gpu/preemptible: \"false\".");
  }
  return 0;
}

Result<int> RunDashboard(const Options& options) {
  Inspection inspection(options);
  if (const Result<> read = inspection.Read(Wanted::kEverything); !read) return Fail(read);
  LiveSource* live = inspection.live();
  if (live != nullptr) live->Follow();
  const DashboardFeed feed{
      .source = inspection.name(), .live = live, .snapshot = [&] { return inspection.TakeSnapshot(); }};
  EventLoop& loop = inspection.loop();
  Scope scope(loop);
  const auto server = ServeDashboard(loop, scope, feed, options.port);
  if (!server) return Fail("{}; choose another port with --port", server.error());
  loop.OnTermination([&loop] { loop.Stop(); });
  WriteOut(
      fmt::format("The dashboard is at http://127.0.0.1:{}/ until you press Ctrl-C.\n", (*server)->port()));
  loop.Run();
  return 0;
}

}  // namespace allot::inspect
