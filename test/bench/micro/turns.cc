// The leader's loop under a backlog: no turn of it may be long, since it also renews the Lease.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "reconcilers/answers/answerer.h"
#include "test/bench/micro/large_cluster.h"
#include "webhooks/extender/extender.h"

namespace allot::test {
namespace {

void Ask(LargeCluster& cluster, const std::string& pod) {
  const std::string body = R"({"Pod":)" + pod + R"(,"NodeNames":[)" + cluster.names + "]}";
  std::ignore = AnswerFilter(*cluster.leader, JsonDocument(body).root());
}

// All 5,000 nodes are full. 10,000 pods of 1,000 queues ask for room, one in ten in a gang of four, and all
// are overdue at once. Then for 30 s a pod ends every 20 ms and another asks, and the gauges are read each
// second.
Task<> PlayBacklog(LargeCluster& cluster) {
  std::vector<PodPtr> running;
  cluster.caches.pods.ForEach([&running](const PodPtr& pod) {
    if (pod->sharing) running.push_back(pod);
  });
  std::vector<std::string> models;
  for (const char* fraction : {"0.25", "0.5", "0.75", "1"}) {
    for (const int priority : {0, 0, 1})
      models.push_back(LargeCluster::Model(LargeCluster::Sharing(fraction).Priority(priority)));
  }
  int asked = 0;
  const auto next = [&] {
    const int gang = asked / 40;
    return cluster.Stamp(asked++ % 40 >= 4
                             ? models[asked % models.size()]
                             : LargeCluster::Model(LargeCluster::Sharing("0.5")
                                                       .Queue(fmt::format("queue-{}", gang % 1000))
                                                       .Gang(fmt::format("job-{}", gang), 4)));
  };
  while (asked < 10'000) {
    co_await Sleep(cluster.loop, 0s);
    Ask(cluster, next());
  }
  for (int step = 0; step < 1500; ++step) {
    co_await Sleep(cluster.loop, 20ms);
    cluster.caches.pods.MarkGone(running[step]->meta);
    Ask(cluster, next());
    co_await Sleep(cluster.loop, 0s);
    if (step % 50 == 0) std::ignore = co_await cluster.leader->reporter.ReadGauges();
  }
}

void LongestTurn(benchmark::State& state) {
  LargeCluster cluster(5000, LargeCluster::Fill::kFull, 1000);
  Context& context = cluster.leader->context;
  const Answerer answerer(
      context.api, cluster.caches, context.settings, [&context] { return &context.cluster; },
      [] { return false; });
  for ([[maybe_unused]] auto _ : state) cluster.loop.real.Await(PlayBacklog(cluster));

  std::vector<double>& turns = cluster.loop.turns_ms;
  std::ranges::sort(turns);
  state.counters["waiting"] = static_cast<double>(context.cluster.pending().size());
  state.counters["turns"] = static_cast<double>(turns.size());
  state.counters["p99_ms"] = turns[turns.size() * 99 / 100];
  state.counters["longest_ms"] = turns.back();
  state.counters["victims"] = static_cast<double>(context.cluster.condemned.size());
  if (context.cluster.condemned.empty()) state.SkipWithError("no eviction was planned");
}

BENCHMARK(LongestTurn)->Iterations(1)->Unit(benchmark::kSecond);

// From the last member's filter call to every member's hold, on nodes with two GPUs free each.
void StartGang(benchmark::State& state) {
  const int size = static_cast<int>(state.range(0));
  LargeCluster cluster(1000, LargeCluster::Fill::kMixed);
  const std::string model = LargeCluster::Model(LargeCluster::Sharing("0.125").Gang("job", size));
  for (int i = 1; i < size; ++i) Ask(cluster, cluster.Stamp(model));
  for ([[maybe_unused]] auto _ : state) Ask(cluster, cluster.Stamp(model));
  if (cluster.leader->context.ledger.ProgressOf("default/job").At(Stage::kHeld) != size)
    state.SkipWithError("the gang did not get its places");
}

BENCHMARK(StartGang)->Arg(200)->Arg(2000)->Arg(kLargestGang)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace allot::test
