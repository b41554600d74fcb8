// Large clusters in one process: JSON goes through the real watch caches and codecs into the real leader.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "operator/base/log.h"
#include "operator/runtime/async/event_loop.h"
#include "reconcilers/leader.h"
#include "test/harness/support/builders.h"
#include "webhooks/extender/extender.h"

namespace allot::test {
namespace {

// The loop never runs, so nothing is ever sent.
struct NoTransport final : Transport {
  void Send(ApiRequest, std::function<void(ApiResponse)>) override {}
  std::unique_ptr<Stream> Open(ApiRequest, std::function<void(std::string_view)>,
                               std::function<void(ApiResponse)>) override {
    return nullptr;
  }
};

// Of the whole process, once the pages of earlier benchmarks have been given back.
double ResidentMib() {
  malloc_trim(0);
  double total = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * getpagesize() / kMebibyte;
}

class LargeCluster {
 public:
  enum class Fill {
    kMixed,  // 30 pods a node: 12 shares on 6 of its 8 GPUs, their reservations, and 12 pods without GPUs.
    kFull,   // Two halves on every GPU.
  };

  LargeCluster(int nodes, Fill fill) {
    log::Configure(log::Level::kOff, log::Format::kText);

    for (int n = 0; n < nodes; ++n) AddNode(fmt::format("gpu-node-{:05}.cluster.example.com", n), fill);
    leader = std::make_unique<Leader>(Services{settings_, api_, caches, elector_, metrics_});
  }

  // The pod's JSON, with the identity that the API server would give it.
  std::string Stamp(const std::string& model, const std::string& node = "", const std::string& group = "") {
    const std::string id = fmt::format("{:012}", ++version_);
    std::string json = model;
    for (const auto& [slot, value] :
         {std::pair<std::string_view, std::string>("@id@", id), {"@node@", node}, {"@group@", group}}) {
      for (std::size_t at = json.find(slot); at != std::string::npos; at = json.find(slot, at))
        json.replace(at, slot.size(), value);
    }
    return json;
  }

  static std::string Model(MakePod pod) {
    return pod.Label("app", "inference-server")
        .Label("pod-template-hash", "7d9c6b5f48")
        .Merge(R"({"metadata":{"uid":"5b322aea-a116-40f6-ab4b-@id@","resourceVersion":"@id@"}})")
        .Merge(
            R"({"metadata":{"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","controller":true,
                   "name":"inference-server-7d9c6b5f48","uid":"77aa2aea-a116-40f6-ab4b-000000000000"}]}})")
        .Json();
  }

  static MakePod Sharing(std::string_view fraction) {
    return MakePod("inference-@id@")
        .Scheduler()
        .Fraction(fraction)
        .Annotate("allot.gpu/wired-for", "reservation")
        .Cpu("2")
        .Limit("memory", "8Gi");
  }

 private:
  void AddNode(const std::string& node, Fill fill) {
    static const auto share = [](std::string_view fraction) {
      return Model(Sharing(fraction)
                       .OnNode("@node@")
                       .Label("runai-gpu-group", "@group@")
                       .Annotate("allot.gpu/devices", "GPU-8f6c1d2e-77aa-4b0c-@group@"));
    };
    static const std::vector<std::string> kShares{share("0.5"), share("0.1"), share("0.25"), share("0.33"),
                                                  share("0.46")};
    static const std::string kReservation =
        Model(MakePod("gpu-reservation-@id@")
                  .In("kai-resource-reservation")
                  .OnNode("@node@")
                  .Limit("nvidia.com/gpu", "1")
                  .Label("runai-gpu-group", "@group@")
                  .Annotate("run.ai/reserve_for_gpu_index", "GPU-8f6c1d2e-77aa-4b0c-@group@"));
    static const std::string kPlain = Model(MakePod("service-@id@").OnNode("@node@").Cpu("500m"));
    static const std::string kRequest = MergeJson(
        BindRequestFor("inference-@id@", "5b322aea-a116-40f6-ab4b-@id@", "@node@", {"@group@"}),
        R"({"metadata":{"uid":"0c1f7e55-a116-40f6-ab4b-@id@","resourceVersion":"@id@"},"status":{"phase":"Succeeded"}})");
    const auto add = [&](auto& cache, const std::string& model, const std::string& group) {
      cache.Offer(JsonDocument(Stamp(model, node, group)).root());
    };

    add(caches.nodes,
        MergeJson(NodeSpec{node, 8}.Json(), R"({"metadata":{"uid":"@id@","resourceVersion":"@id@"}})"), "");
    names += (names.empty() ? "" : ",") + JsonString(node);
    for (int gpu = 0; gpu < (fill == Fill::kFull ? 8 : 6); ++gpu) {
      const std::string group = fmt::format("g{:016x}", random_());
      add(caches.pods, kReservation, group);
      for (int i = 0; i < 2; ++i) {
        add(caches.pods, kShares[fill == Fill::kFull ? 0 : random_() % kShares.size()], group);
        add(caches.requests, kRequest, group);
        if (fill == Fill::kMixed) add(caches.pods, kPlain, "");
      }
    }
  }

  Settings settings_;
  EventLoop loop_;
  NoTransport transport_;
  Api api_{loop_, transport_};
  Metrics metrics_;
  Elector elector_{api_, {}, [](bool) {}};
  std::mt19937_64 random_{1};
  Version version_ = 0;

 public:
  Caches caches{api_, settings_};
  std::unique_ptr<Leader> leader;
  std::string names;  // Of the nodes, as JSON.
};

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
    const std::string reply = AnswerFilter(*cluster.leader, JsonDocument(body).root());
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
    const std::optional<Plan> plan =
        PlanReclaim(context.cluster, FairShares(context.cluster), pending_pods, 1, context.packer, context.loop.WallNow());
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

}  // namespace
}  // namespace allot::test
