// Large clusters in one process: JSON goes through the real watch caches and codecs into the real leader.
#pragma once

#include <ctime>
#include <random>

#include "operator/base/log.h"
#include "operator/runtime/async/event_loop.h"
#include "reconcilers/leader.h"
#include "test/harness/support/builders.h"

namespace allot::test {

// Notes how much of the processor's time each turn takes.
class TimedLoop final : public Loop {
 public:
  [[nodiscard]] Instant Now() const override { return real.Now(); }
  [[nodiscard]] WallTime WallNow() const override { return real.WallNow(); }
  [[nodiscard]] std::uint64_t Random() override { return real.Random(); }
  void Post(std::function<void()> work, Duration delay = {}) override {
    real.Post(
        [this, work = std::move(work)] {
          const double began = ThreadMs();
          work();
          turns_ms.push_back(ThreadMs() - began);
        },
        delay);
  }

  // Of this thread alone, since another works out the answers.
  static double ThreadMs() {
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return 1e3 * static_cast<double>(used.tv_sec) + 1e-6 * static_cast<double>(used.tv_nsec);
  }

  EventLoop real;
  std::vector<double> turns_ms;
};

// No call is ever answered, but for the meter's: without those it would not tally.
struct NoTransport final : Transport {
  explicit NoTransport(Loop& loop) : loop(loop) {}

  void Send(ApiRequest request, std::function<void(ApiResponse)> done) override {
    if (request.path.find("/configmaps") == std::string::npos) return;
    loop.Post([this, done] { done({200, UsageMapJson("usage", 1, {.through = loop.WallNow() - 10s})}); });
  }
  std::unique_ptr<Stream> Open(ApiRequest, std::function<void(std::string_view)>,
                               std::function<void(ApiResponse)>) override {
    return nullptr;
  }

  Loop& loop;
};

class LargeCluster {
 public:
  enum class Fill {
    kMixed,  // 30 pods a node: 12 shares on 6 of its 8 GPUs, their reservations, and 12 pods without GPUs.
    kFull,   // Two halves on every GPU.
  };

  // The shares are dealt out to `queues` queues, which have one parent for every hundred.
  LargeCluster(int nodes, Fill fill, int queues = 0) : queues_(queues) {
    log::Configure(log::Level::kOff, log::Format::kText);
    for (int i = 0; i < queues; ++i) {
      const auto add = [this](const std::string& name, const std::string& spec) {
        const std::string stamps = R"({"metadata":{"uid":"@id@","resourceVersion":"@id@"}})";
        caches.queues.Offer(JsonDocument(Stamp(MergeJson(QueueJson(name, spec), stamps))).root());
      };
      if (i % 100 == 0) add(fmt::format("parent-{}", i / 100), R"({"limit":{"gpu":"5000"}})");
      add(fmt::format("queue-{}", i),
          fmt::format(R"({{"parent":"parent-{}","quota":{{"gpu":"{}"}},"weight":{}}})", i / 100,
                      10 + i % 7 * 10, 1 + i % 3));
    }
    for (int n = 0; n < nodes; ++n) AddNode(n, fill);
    leader = std::make_unique<Leader>(Services{settings_, api_, caches, elector_, metrics_, endings});
  }

  // The pod's JSON, with the identity that the API server would give it.
  std::string Stamp(const std::string& model, const std::string& node = "", const std::string& group = "") {
    const std::string id = fmt::format("{:012}", ++version_);
    const std::string queue = queues_ > 0 ? fmt::format("queue-{}", random_() % queues_) : "default";
    std::string json = model;
    for (const auto& [slot, value] : {std::pair<std::string_view, std::string>("@id@", id),
                                      {"@node@", node},
                                      {"@group@", group},
                                      {"@queue@", queue}}) {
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
        .Queue("@queue@")
        .Fraction(fraction)
        .Annotate("allot.gpu/wired-for", "reservation")
        .Cpu("2")
        .Limit("memory", "8Gi");
  }

 private:
  void AddNode(int number, Fill fill) {
    const std::string node = fmt::format("gpu-node-{:05}.cluster.example.com", number);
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
        MergeJson(
            NodeSpec{node, 8}.Json(),
            fmt::format(
                R"({{"metadata":{{"uid":"@id@","resourceVersion":"@id@","labels":{{"zone":"z{}","rack":"r{}"}}}}}})",
                number / 1250, number / 20)),
        "");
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

  const int queues_;
  Settings settings_;

 public:
  TimedLoop loop;

 private:
  NoTransport transport_{loop};
  Api api_{loop, transport_};
  Metrics metrics_;
  Elector elector_{api_, {}, [](bool) {}};
  std::mt19937_64 random_{1};
  Version version_ = 0;

 public:
  Caches caches{api_, settings_};
  Endings endings{loop, caches.pods};
  std::unique_ptr<Leader> leader;
  std::string names;  // Of the nodes, as JSON.
};

}  // namespace allot::test
