#include "operator/dashboard/dashboard.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "operator/base/embedded.h"
#include "operator/explain/waiting_pods.h"
#include "operator/inspect/json_reports.h"
#include "reconcilers/usage/usage_store.h"

namespace allot::inspect {
namespace {

constexpr std::size_t kExplainedPerPage = 100;
constexpr std::int64_t kMostDaysPlotted = 400;
constexpr std::string_view kUsagePath = "/api/usage/";  // And a number of days.
constexpr std::string_view kWhyPath = "/api/why/";

HttpResponse Refuse(int status, std::string_view message) {
  return {status, fmt::format("{}\n", message), "text/plain; charset=utf-8"};
}

HttpResponse PageFile(std::string_view name) {
  const auto file = PageFiles().find(name);
  if (file == PageFiles().end()) return Refuse(404, "no such page");
  const char* type = name.ends_with(".js") ? "javascript" : name.ends_with(".css") ? "css" : "html";
  return {200, std::string(file->second), fmt::format("text/{}; charset=utf-8", type)};
}

// Another site's name can be made to resolve to 127.0.0.1, which would let its scripts read the cluster. Any
// port will do, for the sake of tunnels.
bool IsLoopbackHost(std::string_view host) {
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && ParseInt(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || Lower(host) == "localhost";
}

// What can crash running pods comes first, and what Allot mends by itself last.
std::vector<Finding> WorstFirst(std::vector<Finding> findings) {
  using Kind = Finding::Kind;
  static constexpr std::array kOrder{Kind::kOverfull,        Kind::kOfferedTwice, Kind::kLostReservation,
                                     Kind::kFaulty,          Kind::kUnhealthy,    Kind::kBrokenSpread,
                                     Kind::kBadRegistration, Kind::kDeadLock,     Kind::kOrphanedReservation};
  std::ranges::sort(findings, {}, [](const Finding& finding) {
    return std::tuple(std::ranges::find(kOrder, finding.kind), std::string_view(finding.message));
  });
  return findings;
}

std::vector<PodPtr> QueuedWithoutGpus(const Snapshot& snapshot, const std::vector<GpuRow>& gpus) {
  std::set<std::string_view> on_gpus;
  for (const GpuRow& gpu : gpus) {
    for (const Holding& holding : gpu.holdings) on_gpus.insert(holding.pod->meta.uid);
  }
  std::vector<PodPtr> pods;
  for (const auto& [key, seen] : snapshot.pods) {
    const Booking* booking = snapshot.cluster.ledger.Find(seen->pod->meta.uid);
    if (booking != nullptr && booking->pod->bound() && booking->pod->scheduling &&
        !on_gpus.contains(booking->pod->meta.uid))
      pods.push_back(booking->pod);
  }
  return pods;
}

HttpResponse AnswerOverview(const DashboardFeed& feed) {
  const std::unique_ptr<Snapshot> snapshot = feed.snapshot();
  Overview overview{.source = feed.source,
                    .live = feed.live != nullptr,
                    .gpus = ListGpus(snapshot->cluster),
                    .queues = ListQueues(snapshot->cluster),
                    .waiting = ExplainEach(*snapshot, WaitingPods(*snapshot), kExplainedPerPage),
                    .findings = WorstFirst(Audit(snapshot->cluster))};
  overview.without_gpus = QueuedWithoutGpus(*snapshot, overview.gpus);
  if (feed.live != nullptr) {
    overview.trouble = feed.live->trouble();
    overview.age = snapshot->now - feed.live->confirmed();
    AttachReadings(overview.gpus, feed.live->readings());
  }
  return {.body = OverviewJson(overview)};
}

HttpResponse AnswerWhy(const DashboardFeed& feed, const std::string& pod) {
  const std::unique_ptr<Snapshot> snapshot = feed.snapshot();
  const auto seen = snapshot->pods.find(pod);
  if (seen == snapshot->pods.end()) return Refuse(404, "no such pod");
  return {.body = ExplanationJson(Explain(*snapshot, *seen->second, Depth::kFull))};
}

// What `allot usage` says of each of the last days, today among them.
Task<HttpResponse> AnswerUsage(LiveSource* live, std::optional<std::int64_t> count) {
  if (live == nullptr) co_return Refuse(404, "GPU time is read from a live cluster only");
  if (!(count >= 1 && count <= kMostDaysPlotted))
    co_return Refuse(400, fmt::format("the number of days must be from 1 to {}", kMostDaysPlotted));
  const Day today = DayOf(live->api().loop().WallNow());
  const Day first = today - std::chrono::days(*count - 1);
  UsageStore store(live->api(), live->settings().ns);
  const Result<StoredUsage> stored = co_await store.ReadSince(first);
  if (!stored) co_return Refuse(502, stored.error());
  std::vector<UsageReport> days;
  for (Day day = first; day <= today; ++day)
    days.push_back(SumUsage(*stored, day, day + std::chrono::days(1), {"queue"}));
  co_return HttpResponse{.body = DailyUsageJson(days)};
}

Task<> AnswerData(const DashboardFeed& feed, std::string path, Responder respond) {
  if (path.starts_with(kUsagePath)) {
    respond(co_await AnswerUsage(feed.live, ParseInt(path.substr(kUsagePath.size()))));
  } else if (path.starts_with(kWhyPath)) {
    respond(AnswerWhy(feed, path.substr(kWhyPath.size())));
  } else {
    respond(path == "/api/overview" ? AnswerOverview(feed) : Refuse(404, "no such page"));
  }
}

// Nothing if the answer takes the cluster.
std::optional<HttpResponse> AnswerAtOnce(const HttpRequest& request) {
  if (!IsLoopbackHost(request.host))
    return Refuse(403, "the dashboard answers only to localhost and 127.0.0.1");
  if (request.method != "GET") return Refuse(405, "the dashboard is read-only");
  if (request.path.starts_with("/api/")) return std::nullopt;
  return PageFile(request.path.size() <= 1 ? "index.html" : std::string_view(request.path).substr(1));
}

}  // namespace

Result<std::unique_ptr<HttpServer>> ServeDashboard(Loop& loop, Scope& scope, const DashboardFeed& feed,
                                                   int port) {
  return HttpServer::Start({.address = fmt::format("127.0.0.1:{}", port), .limits = {.body_bytes = 1 << 10}},
                           [&loop, &scope, &feed](const HttpRequest& request, const Responder& respond) {
                             if (std::optional<HttpResponse> response = AnswerAtOnce(request))
                               return respond(std::move(*response));
                             loop.Post([&scope, &feed, path = request.path, respond] {
                               scope.Spawn(AnswerData(feed, path, respond));
                             });
                           });
}

}  // namespace allot::inspect
