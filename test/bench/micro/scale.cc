// Single calls, in large clusters.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "test/bench/micro/large_cluster.h"
#include "webhooks/extender/extender.h"

namespace allot::test {
namespace {

// Of the whole process, once the pages of earlier benchmarks have been given back.
double ResidentMib() {
  malloc_trim(0);
  double total = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * getpagesize() / kMebibyte;
}

// From the request's text to the reply's. Placed pods stay, so that each call meets a changed cluster.
void Filter(benchmark::State& state, const std::vector<std::string>& fractions, std::string_view devices) {
  const auto began = std::chrono::steady_clock::now();
  LargeCluster cluster(static_cast<int>(state.range(0)), LargeCluster::Fill::kMixed);
  state.counters["load_s"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();

  std::vector<double> times;
  for ([[maybe_unused]] auto _ : state) {
    MakePod pod = LargeCluster::Sharing(fractions[times.size() % fractions.size()])
                      .Annotate("gpu-fraction-num-devices", devices);
    const std::string json = cluster.Stamp(LargeCluster::Model(pod));
    const std::string body = R"({"Pod":)" + json + R"(,"NodeNames":[)" + cluster.names + "]}";
    const auto start = std::chrono::steady_clock::now();
    const std::string reply = AnswerFilter(*cluster.leader, JsonDocument(body).root()).json;
    state.SetIterationTime(
        times.emplace_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()));
    const bool rejected = reply.starts_with(R"({"NodeNames":[])");
    if (rejected != (devices != "1")) state.SkipWithError("the filter gave the wrong kind of answer");
  }
  state.counters["resident_MiB"] = ResidentMib();
  std::ranges::sort(times);
  state.counters["p50_ms"] = 1e3 * times[times.size() / 2];
  state.counters["p99_ms"] = 1e3 * times[times.size() * 99 / 100];
}

void AtScale(benchmark::internal::Benchmark* benchmark) {
  benchmark->Arg(500)->Arg(5000)->Iterations(1000)->UseManualTime()->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(Filter, places, {"0.5", "0.25", "0.1", "0.81", "0.33"}, "1")->Apply(AtScale);
BENCHMARK_CAPTURE(Filter, rejects, {"0.9"}, "4")->Apply(AtScale);

void PlanOverFullNodes(benchmark::State& state, MakePod pending, std::size_t victims) {
  LargeCluster large(1000, LargeCluster::Fill::kFull);
  Context& context = large.leader->context;
  const JsonDocument json(large.Stamp(LargeCluster::Model(pending.Priority(10))));
  const std::vector<PendingPod> pending_pods{
      {std::make_shared<const Pod>(ReadPod(json.root(), context.settings)),
       std::make_shared<NodeSet>(NodeSet::All(context.ledger))}};
  for ([[maybe_unused]] auto _ : state) {
    const std::optional<Plan> plan = PlanReclaim(context.cluster, FairShares(context.cluster), pending_pods,
                                                 1, context.packer, context.loop.WallNow());
    if ((plan ? plan->victims.size() : 0) != victims)
      state.SkipWithError("the plan has the wrong number of victims");
  }
}

BENCHMARK_CAPTURE(PlanOverFullNodes, half_a_gpu, LargeCluster::Sharing("0.5"), 1)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(PlanOverFullNodes, four_gpus, MakePod("pending").WholeGpus(4), 8)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(PlanOverFullNodes, hopeless, MakePod("pending").WholeGpus(16), 0)
    ->Unit(benchmark::kMillisecond);

// On 5,000 nodes with two GPUs free each, in four zones and racks of 20.
void PlanGangInOneZone(benchmark::State& state, MakePod member, bool fits) {
  constexpr int kSize = 1024;
  LargeCluster large(5000, LargeCluster::Fill::kMixed);
  Context& context = large.leader->context;
  const std::string model = LargeCluster::Model(member.Gang("job", kSize)
                                                    .Annotate("allot.gpu/topology-required", "zone")
                                                    .Annotate("allot.gpu/topology-preferred", "rack"));
  const auto all = std::make_shared<const NodeSet>(NodeSet::All(context.ledger));
  Request gang{.needed = kSize, .is_gang = true};
  for (int i = 0; i < kSize; ++i) {
    gang.members.push_back(
        {std::make_shared<const Pod>(ReadPod(JsonDocument(large.Stamp(model)).root(), context.settings)),
         all});
    context.cluster.Observe(gang.members.back().pod);
  }
  for ([[maybe_unused]] auto _ : state) {
    if (std::holds_alternative<Place>(Decide(context.cluster, gang, context.packer)) != fits)
      state.SkipWithError("the gang got the wrong kind of answer");
  }
}

BENCHMARK_CAPTURE(PlanGangInOneZone, a_node_each, MakePod("worker-@id@").WholeGpus(2), true)
    ->Iterations(20)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(PlanGangInOneZone, half_a_gpu, LargeCluster::Sharing("0.5"), true)
    ->Iterations(20)
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(PlanGangInOneZone, no_room, MakePod("worker-@id@").WholeGpus(4), false)
    ->Iterations(20)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace allot::test
