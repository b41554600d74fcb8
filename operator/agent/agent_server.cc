#include "operator/agent/agent_server.h"

#include <malloc.h>
#include <unistd.h>

#include "operator/agent/agent.h"
#include "operator/agent/nvml_sensor.h"
#include "operator/base/log.h"
#include "operator/codec/agent_codec.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/http/http_wire.h"
#include "operator/runtime/http/metrics.h"

namespace allot {
namespace {

constexpr Metric kPodMemory{"allot_pod_gpu_memory_used_bytes", "What each pod's processes hold on each GPU."};
constexpr Metric kPodShare{"allot_pod_gpu_memory_booked_bytes",
                           "Each sharing pod's part of each of its GPUs."};
constexpr Metric kPodUse{"allot_pod_gpu_utilization_ratio",
                         "The part of the time in which each GPU works for each pod."};
constexpr Metric kGpuMemoryUsed{"allot_gpu_memory_used_bytes", "What is in use on each GPU, by anyone."};
constexpr Metric kGpuUse{"allot_gpu_utilization_ratio", "The part of the time in which each GPU works."};
constexpr Metric kXids{"allot_gpu_xid_errors_total", "Errors that the driver has reported, by GPU and Xid."};

std::string RenderMetrics(const Agent& agent) {
  const auto bytes = [](std::int64_t mib) { return static_cast<double>(mib * kMebibyte); };
  Metrics metrics;
  for (const auto& [error, count] : agent.xids())
    metrics.Count(kXids, {{"gpu", error.first}, {"xid", std::to_string(error.second)}}, count);
  for (const GpuSample& gpu : agent.gpus()) {
    if (gpu.mib) metrics.Set(kGpuMemoryUsed, {{"gpu", gpu.uuid}}, bytes(*gpu.mib));
    if (gpu.percent) metrics.Set(kGpuUse, {{"gpu", gpu.uuid}}, *gpu.percent / 100.0);
  }
  for (const auto& [uid, watched] : agent.pods()) {
    for (const auto& [reading, share_mib, processes] : watched.conduct.uses()) {
      const Metrics::Labels labels{
          {"namespace", watched.pod->meta.ns}, {"pod", watched.pod->meta.name}, {"gpu", reading.gpu}};
      metrics.Set(kPodMemory, labels, bytes(reading.mib));
      if (share_mib > 0) metrics.Set(kPodShare, labels, bytes(share_mib));
      if (reading.percent) metrics.Set(kPodUse, labels, *reading.percent / 100.0);
    }
  }
  return metrics.Render();
}

std::string RenderReadings(const Agent& agent) {
  std::vector<Reading> readings;
  for (const auto& [uid, watched] : agent.pods()) {
    for (const Conduct::Use& use : watched.conduct.uses()) readings.push_back(use.reading);
  }
  return ReadingsJson(readings);
}

// On the loop, which a call into a hung driver would block.
HttpResponse AnswerPath(const Agent& agent, std::string_view path) {
  if (path == "/healthz") {
    // After the driver has been loaded anew, only a new process can reach it.
    const bool blind = !agent.gpus().empty() && std::ranges::none_of(agent.gpus(), [](const GpuSample& gpu) {
      return gpu.listed || gpu.mib;
    });
    return blind ? PlainResponse(503, "no GPU answers") : PlainResponse(200, "alive");
  }
  if (path != "/metrics" && path != kReadingsPath)
    return PlainResponse(404, "the paths are /metrics, /readings and /healthz");
  if (!agent.Fresh()) return PlainResponse(503, "there is no recent measurement");
  if (path == kReadingsPath) return {.body = RenderReadings(agent)};
  return {.body = RenderMetrics(agent), .content_type = "text/plain; version=0.0.4"};
}

// The first list of pods takes several times the memory that keeping them does.
Task<> TrimOnceStarted(Loop& loop, const Agent& agent) {
  while (!agent.Fresh()) co_await Sleep(loop, 1s);
  malloc_trim(0);
}

}  // namespace

Result<> RunAgent(const Settings& settings, const std::string& node, Connection connection) {
  if (getpid() == 1) return Fail("the agent sees no other process: its pod needs hostPID");
  const Result<std::unique_ptr<Sensor>> sensor = OpenNvmlSensor();
  if (!sensor) return Fail("{}; the agent's pod must be given all of the node's GPUs", sensor.error());
  EventLoop loop;
  const Result<std::unique_ptr<Transport>> transport = Connect(loop, std::move(connection));
  if (!transport) return Fail(transport);
  Api api(loop, **transport);
  const Agent agent(api, settings, node, **sensor);
  const auto server = HttpServer::Start(
      {.address = settings.agent.listen, .limits = {.body_bytes = 0, .connections = 64}},
      [&loop, &agent](const HttpRequest& request, const Responder& respond) {
        loop.Post([&agent, path = request.path, respond] { respond(AnswerPath(agent, path)); });
      });
  if (!server) return Fail(server);
  log::Info("measuring", {{"node", node}, {"port", std::to_string((*server)->port())}});
  Scope scope(loop);
  scope.Spawn(TrimOnceStarted(loop, agent));
  loop.OnTermination([&loop] { loop.Stop(); });
  loop.Run();
  return {};
}

}  // namespace allot
