#include "operator/cli/actions.h"

#include <algorithm>
#include <thread>

#include "operator/base/text.h"
#include "operator/cli/file_check.h"
#include "operator/cli/inspection.h"
#include "operator/cli/text_reports.h"
#include "operator/dashboard/dashboard.h"
#include "operator/explain/snapshot.h"
#include "operator/inspect/doctor.h"
#include "operator/inspect/json_reports.h"
#include "operator/inspect/move_orders.h"

namespace allot::inspect {
namespace {

// Longer than the cleanup of a reservation or a lock takes on a cluster that is well.
constexpr Duration kSecondLookAfter = 3s;

bool AwaitsCleanup(const Finding& finding) {
  return finding.kind == Finding::Kind::kOrphanedReservation || finding.kind == Finding::Kind::kDeadLock;
}

}  // namespace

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
    WriteOut("---\n" + PrintableYaml(QueueManifestJson(imported)));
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
