#include "test/bench/cost/admission_cost.h"

#include <future>
#include <stdexcept>

#include "test/bench/cost/client.h"
#include "test/bench/cost/usage.h"
#include "test/e2e/kai/kai.h"

namespace allot::test {
namespace {

int PostReviews(KeepAlive& connection, const ApiRequest& request, BenchClock::time_point end) {
  int count = 0;
  for (; BenchClock::now() < end; ++count) {
    const ApiResponse reply = connection.Call(request);
    if (reply.body.find(R"("allowed":true)") == std::string::npos ||
        reply.body.find(R"("patch":)") == std::string::npos)
      throw std::runtime_error("the review was not answered with a patch: " + reply.body);
  }
  return count;
}

}  // namespace

std::string BuiltInReview() {
  const MakePod pod =
      KaiPod("server", "0.5")
          .Cpu("2")
          .Limit("memory", "16Gi")
          .MergeContainer(
              R"({"args":["--port","8000"],"env":[{"name":"MODEL","value":"/models/small"}],"ports":[{"containerPort":8000}]})");
  return fmt::format(
      R"({{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{{"uid":"1",)"
      R"("kind":{{"group":"","version":"v1","kind":"Pod"}},"resource":{{"group":"","version":"v1","resource":"pods"}},)"
      R"("name":"server","namespace":"default","operation":"CREATE","userInfo":{{"username":"admin"}},"object":{}}}}})",
      pod.Json());
}

AdmissionCost MeasureAdmission(const Daemon& process, const LoopbackServer& webhook, const std::string& path,
                               const std::string& review) {
  const ApiRequest request{"POST", path, review};
  std::vector<std::unique_ptr<KeepAlive>> connections(16);
  for (auto& connection : connections) connection = std::make_unique<KeepAlive>(webhook);
  const auto post_for = [&](Duration duration) {
    const auto end = BenchClock::now() + duration;
    std::vector<std::future<int>> counts;
    counts.reserve(connections.size());
    for (const auto& connection : connections)
      counts.push_back(std::async(std::launch::async, PostReviews, std::ref(*connection), request, end));
    double total = 0;
    for (auto& count : counts) total += count.get();
    return total;
  };

  post_for(1s);
  const auto began = BenchClock::now();
  const double cpu_before = CpuSeconds(process);
  const double reviews = post_for(5s);
  return {(CpuSeconds(process) - cpu_before) * 1e6 / reviews,
          reviews / SecondsBetween(began, BenchClock::now()), LoadAverage()};
}

}  // namespace allot::test
