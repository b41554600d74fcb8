#include "test/bench/cost/speed_table.h"

#include <algorithm>
#include <array>

#include "operator/base/json_value.h"
#include "test/bench/cost/scheduling_speed.h"
#include "test/bench/cost/workload.h"
#include "test/harness/cluster/checked.h"

namespace allot::test {
namespace {

MakePod NoGpu(const std::string& name) { return MakePod(name).Cpu("1"); }
MakePod HalfGpu(const std::string& name) { return NoGpu(name).Fraction("0.5"); }
MakePod PlainWholeGpu(const std::string& name) { return NoGpu(name).Limit("nvidia.com/gpu", "1"); }

// What shares ask of Kubernetes with no operator at all. Of three pods one holds a GPU, and two read five
// variables from their annotations.
Arrivals::Make BareShares() {
  Json variables;
  Json annotations;
  for (const char* key : {"devices", "fraction", "memory", "portion", "count"}) {
    annotations[key] = "0.5";
    const Json field{{"fieldPath", fmt::format("metadata.annotations['{}']", key)}};
    variables.push_back({{"name", key}, {"valueFrom", {{"fieldRef", field}}}});
  }
  return [made = 0, metadata = Dump({{"metadata", {{"annotations", annotations}}}}),
          container = Dump({{"env", variables}})](const std::string& name) mutable {
    const std::string node = fmt::format("node-{}", made / 3 % kBenchNodes);
    return made++ % 3 == 0 ? MakePod(name).OnNode(node).Limit("nvidia.com/gpu", "1")
                           : NoGpu(name).Merge(metadata).MergeContainer(container);
  };
}

Arrivals::Make ThroughAllot(const Arrivals::Make& make) {
  return [make](const std::string& name) { return make(name).Scheduler(); };
}

std::vector<Daemon> ProgramsOf(const LocalCluster& cluster, bool ours) {
  return {ApiServerOf(cluster),
          {cluster.dir(), "etcd"},
          {cluster.dir(), ours ? "allot-scheduler" : "default-scheduler"},
          cluster.Operator()};
}

// Of two bursts of one size.
BurstSpeed Pooled(const BurstSpeed& a, const BurstSpeed& b) {
  const auto rate = [&](double BurstSpeed::* field) { return 2 / (1 / a.*field + 1 / b.*field); };
  return {.per_second = rate(&BurstSpeed::per_second),
          .recorded_per_second = rate(&BurstSpeed::recorded_per_second)};
}

class SpeedTable {
 public:
  SpeedTable() : cluster_(StartCluster()) {}

  void MeasureRound(const std::optional<KaiSpeed>& kai) {
    fmt::print("\n{:<24}{:>10}{:>10}{:>12}{:>8}{:>11}{:>8}\n", "A burst, and CPU a pod", "pods/s", "recorded",
               "API server", "etcd", "scheduler", "Allot");
    MeasureWholeGpus();
    const BurstSpeed plain = Burst("plain, no GPU", kBenchPods, NoGpu, false);
    Compare("Pods a second, no GPU, over plain", "0.7",
            Burst("Allot, no GPU", kBenchPods, ThroughAllot(NoGpu), true), plain);
    const BurstSpeed halves = Burst("Allot, half a GPU", kBenchPods, HalfGpu, true);
    Compare("Pods a second, half a GPU, over plain", "0.55", halves, plain);
    const BurstSpeed bare = Burst("plain, 2 shares, 1 GPU", kBenchPods * 3 / 2, BareShares(), false);
    Note("  with no operator: the same pods and reservations", "",
         bare.per_second * 2 / 3 / plain.per_second);
    if (kai)
      Note("Half-GPU pods a second, over KAI's whole stack", "3", halves.per_second / kai->halves_per_second);

    const double plain_wait = Wait([](const std::string& name) { return MakePod(name).Cpu("100m"); });
    const double joining = Wait(SmallShare);
    const CrowdWaits crowd = MeasureCrowd(*cluster_);
    ClearWork(*cluster_);
    fmt::print(
        "Waits in ms: plain {:.1f}, joining {:.1f}; on a full cluster {:.1f}, behind {} pods {:.1f}, "
        "once those have settled {:.1f}. Load {:.1f}\n",
        plain_wait, joining, crowd.alone, kCrowd, crowd.behind, crowd.settled, LoadAverage());
    std::fflush(stdout);
    Note("Wait of a pod that joins a shared GPU, over plain", "2", joining / plain_wait);
    Note("A pod that fits, just after 2,000 that do not", "10", crowd.behind / crowd.alone);
    Note("The same, once those have settled", "1.5", crowd.settled / crowd.alone);
  }

  void Note(const std::string& what, std::string_view target, double ratio) {
    auto row = std::ranges::find(rows_, what, &Row::what);
    if (row == rows_.end()) row = rows_.insert(row, {what, target});
    row->ratios.push_back(ratio);
  }

  void Print() const {
    fmt::print("\n{:<56}{:>8}{:>8}{:>8}{:>12}\n", "Ratios", "median", "least", "most", "must reach");
    for (const auto& [what, target, ratios] : rows_) {
      fmt::print("{:<56}{:>8.2f}{:>8.2f}{:>8.2f}{:>12}\n", what, Median(ratios), std::ranges::min(ratios),
                 std::ranges::max(ratios), target);
    }
  }

 private:
  struct Row {
    std::string what;
    std::string_view target;
    std::vector<double> ratios;
  };

  static std::unique_ptr<LocalCluster> StartCluster() {
    ClusterOptions options = BenchCluster();
    options.default_scheduler = true;
    std::unique_ptr<LocalCluster> cluster = Checked(LocalCluster::Up(std::move(options)));
    for (const Arrivals::Make make : {NoGpu, HalfGpu}) {  // Neither is to pay for a cold API server.
      Arrivals(*cluster).Burst(kBenchNodes, make);
      ClearWork(*cluster);
    }
    return cluster;
  }

  [[nodiscard]] BurstSpeed Burst(std::string_view what, int pods, const Arrivals::Make& make,
                                 bool ours) const {
    const BurstSpeed speed = MeasureBurst(*cluster_, pods, make, ours, ProgramsOf(*cluster_, ours));
    fmt::print("  {:<22}{:>10.1f}{:>10.1f}{:>12.1f}{:>8.1f}{:>11.1f}{:>8.1f}\n", what, speed.per_second,
               speed.recorded_per_second, speed.cpu_ms[0], speed.cpu_ms[1], speed.cpu_ms[2], speed.cpu_ms[3]);
    std::fflush(stdout);
    ClearWork(*cluster_);
    return speed;
  }

  // Only half as many fit, and so short a burst may miss the API server's garbage collection, most often if
  // it is the first. So each goes twice, and first once.
  void MeasureWholeGpus() {
    const auto plain = [this] { return Burst("plain, a whole GPU", kBenchPods / 2, PlainWholeGpu, false); };
    const auto ours = [this] {
      return Burst("Allot, a whole GPU", kBenchPods / 2, ThroughAllot(PlainWholeGpu), true);
    };
    const std::array bursts{plain(), ours(), ours(), plain()};
    Compare("Pods a second, whole GPU, over plain", "0.7", Pooled(bursts[1], bursts[2]),
            Pooled(bursts[0], bursts[3]));
  }

  [[nodiscard]] double Wait(const Arrivals::Make& make) const {
    const double wait = MeasureWait(*cluster_, make);
    ClearWork(*cluster_);
    return wait;
  }

  void Compare(const std::string& what, std::string_view target, const BurstSpeed& ours,
               const BurstSpeed& plain) {
    Note(what, target, ours.per_second / plain.per_second);
    Note("  until recorded: " + what.substr(what.find(", ") + 2), "",
         ours.recorded_per_second / plain.per_second);
  }

  const std::unique_ptr<LocalCluster> cluster_;
  std::vector<Row> rows_;
};

}  // namespace

void PrintSpeedTable(int rounds, const std::optional<KaiSpeed>& kai) {
  SpeedTable table;
  for (int round = 0; round < rounds; ++round) table.MeasureRound(kai);
  for (const double ratio : kai ? kai->binder_cpu_ratios : std::vector<double>())
    table.Note("CPU a bind, KAI's binder over Allot's", "15", ratio);
  table.Print();
  if (!kai) fmt::print("Set KAI_DIR for the two ratios to KAI.\n");
}

void PrintGrowth() {
  fmt::print("\n{:<8}{:>8}{:>10}{:>10}{:>26}{:>8}{:>11}{:>8}{:>26}\n", "Nodes", "pods", "bound, s",
             "recorded", "CPU a pod: API server", "etcd", "scheduler", "Allot", "its memory, idle to peak");
  for (const int nodes : {100, 1000}) {
    ClusterOptions options = BenchCluster();
    options.nodes = nodes;
    const auto cluster = Checked(LocalCluster::Up(std::move(options)));
    AwaitQuiet(ApiServerOf(*cluster));
    const double idle = ResidentMib(cluster->Operator());
    const int pods = 10 * nodes;
    const BurstSpeed speed = MeasureBurst(*cluster, pods, HalfGpu, true, ProgramsOf(*cluster, true));
    fmt::print("{:<8}{:>8}{:>10.1f}{:>10.1f}{:>26.1f}{:>8.1f}{:>11.1f}{:>8.1f}{:>15.0f} to {:3.0f} MiB\n",
               nodes, pods, pods / speed.per_second, pods / speed.recorded_per_second, speed.cpu_ms[0],
               speed.cpu_ms[1], speed.cpu_ms[2], speed.cpu_ms[3], idle, PeakMib(cluster->Operator()));
    std::fflush(stdout);
  }
}

}  // namespace allot::test
