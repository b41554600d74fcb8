#include "operator/dashboard/dashboard.h"

#include <algorithm>

#include "operator/base/embedded.h"
#include "operator/inspect/json_reports.h"

namespace allot::inspect {
namespace {

constexpr std::size_t kExplainedPerPage = 100;  // Each takes a pass over all nodes.
constexpr std::string_view kWhyPath = "/api/why/";

HttpResponse Refuse(int status, std::string_view message) {
  return {status, fmt::format("{}\n", message), "text/plain; charset=utf-8"};
}

HttpResponse PageFile(std::string_view name, std::string_view type) {
  return {200, std::string(PageFiles().at(name)), fmt::format("{}; charset=utf-8", type)};
}

// Another site's name can be made to resolve to 127.0.0.1, which would let its scripts read the cluster. Any
// port will do, for the sake of tunnels.
bool IsLoopbackHost(std::string_view host) {
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && ParseInt(host.substr(colon + 1)))
    host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || Lower(host) == "localhost";
}

// The oldest first. The members of a gang have one answer.
std::vector<Explanation> ExplainWaiting(Snapshot& snapshot) {
  std::vector<PodPtr> pods;
  for (const auto& [uid, pod] : snapshot.cluster.pending()) pods.push_back(pod);
  std::ranges::sort(
      pods, {}, [](const PodPtr& pod) { return std::tie(pod->meta.created, pod->meta.ns, pod->meta.name); });
  std::vector<Explanation> waiting;
  std::map<std::string, std::size_t> by_gang;
  std::size_t explained = 0;
  for (const PodPtr& pod : pods) {
    Explanation brief{.pod = pod->meta.Key(), .queue = pod->scheduling->queue};
    if (const auto peer = by_gang.find(pod->group_key); peer != by_gang.end()) {
      brief.cause = waiting[peer->second].cause;
      brief.answer = waiting[peer->second].answer;
    } else if (explained++ < kExplainedPerPage) {
      brief = Explain(snapshot, *snapshot.pods.at(brief.pod), Depth::kAnswer);
      if (brief.cause.starts_with("Gang")) by_gang[pod->group_key] = waiting.size();
    }
    waiting.push_back(std::move(brief));
  }
  return waiting;
}

HttpResponse AnswerData(const DashboardFeed& feed, std::string_view path) {
  const std::unique_ptr<Snapshot> snapshot = feed.snapshot();
  if (path.starts_with(kWhyPath)) {
    const auto seen = snapshot->pods.find(std::string(path.substr(kWhyPath.size())));
    if (seen == snapshot->pods.end()) return Refuse(404, "no such pod");
    return {.body = ExplanationJson(Explain(*snapshot, *seen->second, Depth::kFull))};
  }
  std::vector<GpuRow> gpus = ListGpus(snapshot->cluster);
  AttachReadings(gpus, feed.readings());
  return {.body = OverviewJson({feed.source, feed.live, feed.trouble(), std::move(gpus),
                                ListQueues(snapshot->cluster), ExplainWaiting(*snapshot),
                                Audit(snapshot->cluster)})};
}

// Nothing if the answer takes a snapshot.
std::optional<HttpResponse> AnswerAtOnce(const HttpRequest& request) {
  if (!IsLoopbackHost(request.host))
    return Refuse(403, "the dashboard answers only to localhost and 127.0.0.1");
  if (request.method != "GET") return Refuse(405, "the dashboard is read-only");
  if (request.path == "/") return PageFile("index.html", "text/html");
  if (request.path == "/page.css") return PageFile("page.css", "text/css");
  if (request.path == "/page.js") return PageFile("page.js", "text/javascript");
  if (request.path == "/api/overview" || request.path.starts_with(kWhyPath)) return std::nullopt;
  return Refuse(404, "no such page");
}

}  // namespace

Result<std::unique_ptr<HttpServer>> ServeDashboard(Loop& loop, const DashboardFeed& feed, int port) {
  return HttpServer::Start(
      {.address = fmt::format("127.0.0.1:{}", port), .limits = {.body_bytes = 1 << 10}},
      [&loop, &feed](const HttpRequest& request, const Responder& respond) {
        if (std::optional<HttpResponse> response = AnswerAtOnce(request))
          return respond(std::move(*response));
        loop.Post([&feed, path = request.path, respond] { respond(AnswerData(feed, path)); });
      });
}

}  // namespace allot::inspect
