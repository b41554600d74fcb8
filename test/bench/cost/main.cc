// cost_bench: what Allot costs on a real control plane, beside KAI Scheduler and a plain kube-scheduler.
// docs/performance.md lists the variables that it reads.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "operator/base/digest.h"
#include "operator/base/json.h"
#include "operator/base/process.h"
#include "operator/base/text.h"
#include "operator/model/gang_spec.h"
#include "test/bench/cost/admission_cost.h"
#include "test/bench/cost/agent_cost.h"
#include "test/bench/cost/bind_cost.h"
#include "test/bench/cost/gang_cost.h"
#include "test/bench/cost/scheduling_speed.h"
#include "test/bench/cost/speed_table.h"
#include "test/bench/cost/workload.h"
#include "test/e2e/kai/kai.h"
#include "test/e2e/kai/release.h"
#include "test/harness/cluster/checked.h"
#include "test/harness/cluster/files.h"
#include "test/harness/support/builders.h"

namespace allot::test {
namespace {

// KAI at commit d5bc503a, on 2 cores and with no nodes to start its pods. Zero was not recorded.
constexpr AdmissionCost kRecordedAdmission{.cpu_us = 1290, .per_second = 1379};
constexpr BindCost kRecordedBinding{.per_second = 27.3, .binder_ms = 12.4, .api_server_ms = 44};
constexpr BindCost kRecordedCrowdedBinding{.per_second = 11.7, .binder_ms = 81, .peak_mib = 344};

bool PartIsWanted(std::string_view part) {
  const std::string only = GetEnv("ONLY");
  return only.empty() || only.find(part) != std::string::npos;
}

void PrintComparison(std::string_view what, double allot, double kai) {
  const auto cell = [](double value) { return value > 0 ? fmt::format("{:.2f}", value) : "-"; };
  fmt::print("{:<44}{:>12}{:>16}{:>14}\n", what, cell(allot), cell(kai), cell(allot > 0 ? kai / allot : 0));
  std::fflush(stdout);
}

// Allot and KAI take turns on one cluster. Between measurements neither is installed.
class Comparison {
 public:
  Comparison() : cluster_(StartCluster()), allot_(*cluster_) {
    allot_.Uninstall();
    if (const auto dist = KaiDirectory()) kai_.emplace(*cluster_, *dist);
    fmt::print("{}\n", kai_ ? "KAI commit " + kai_->Commit()
                            : "KAI's figures were recorded elsewhere. Set KAI_DIR to measure it here.");
  }

  void Admission() const {
    const std::string file = GetEnv("REVIEW");
    const std::string review = file.empty() ? BuiltInReview() : ReadFile(file);
    const std::string ns = JsonDocument(review)["request"]["namespace"].Str();
    if (ns.empty()) throw std::runtime_error(file + " is not the AdmissionReview of a pod");
    // Allot holds back the review of a pod whose namespace it has not seen.
    const ApiResponse created = cluster_->api().Call(
        {"POST", "/api/v1/namespaces", fmt::format(R"({{"metadata":{{"name":{}}}}})", JsonString(ns))});
    if (!created.conflict()) Checked(created);

    allot_.Install();
    const AdmissionCost ours = MeasureAdmission(cluster_->Operator(), AllotWebhook(), "/mutate-pod", review);
    allot_.Uninstall();
    AdmissionCost theirs = kRecordedAdmission;
    if (kai_) {
      kai_->StartAdmission();
      theirs = MeasureAdmission(kai_->admission(), kai_->webhook(), std::string(Kai::kMutatePath), review);
      kai_->StopAdmission();
    }
    PrintHeading(fmt::format("Admission, a review of {} bytes", review.size()));
    PrintComparison("  CPU a review, us", ours.cpu_us, theirs.cpu_us);
    PrintComparison("  reviews a second", ours.per_second, theirs.per_second);
    PrintComparison("  load average", ours.load, theirs.load);
  }

  void Binding() const {
    const auto [ours, theirs] =
        BindBoth(fmt::format("Binding {} half-GPU pods", kBenchPods), kRecordedBinding);
    AddOtherPods(*cluster_);
    const auto [ours_crowded, theirs_crowded] =
        BindBoth(fmt::format("The same beside {} other pods", kOtherPods), kRecordedCrowdedBinding);
    PrintComparison("  growth of the binder's CPU a bind", ours_crowded.binder_ms / ours.binder_ms,
                    theirs_crowded.binder_ms / theirs.binder_ms);
    PrintComparison("  growth of the API server's CPU a bind",
                    ours_crowded.api_server_ms / ours.api_server_ms,
                    theirs_crowded.api_server_ms / theirs.api_server_ms);
  }

  // Needs KAI's programs.
  [[nodiscard]] KaiSpeed Speed(int rounds) const {
    std::vector<double> cpu_ratios(rounds);
    for (double& ratio : cpu_ratios) {
      const auto [ours, theirs] = BindBoth(fmt::format("Binding {} half-GPU pods", kBenchPods), {});
      ratio = theirs.binder_ms / ours.binder_ms;
    }
    kai_->StartAdmission();
    kai_->StartBinder();
    kai_->StartScheduler();
    const auto half = [](const std::string& name) { return KaiPod(name, "0.5").Cpu("1"); };
    Arrivals(*cluster_).Burst(kBenchNodes, half);
    ClearWork(*cluster_);
    const double per_second = MeasureBurst(*cluster_, kBenchPods, half, false).per_second;
    fmt::print("\nKAI's whole stack: {:.1f} half-GPU pods a second\n", per_second);
    return {per_second, cpu_ratios};
  }

 private:
  static std::unique_ptr<LocalCluster> StartCluster() {
    ClusterOptions options = BenchCluster();
    options.settings = {"scheduler=kai"};
    return Checked(LocalCluster::Up(std::move(options)));
  }

  [[nodiscard]] LoopbackServer AllotWebhook() const {
    const JsonDocument secret(
        Checked(cluster_->api().Call({.path = "/api/v1/namespaces/allot-system/secrets/allot-tls"})));
    const std::string ca_file = cluster_->dir() / "allot-ca.crt";
    WriteFile(ca_file, Base64Decode(secret["data"]["ca.crt"].View()).value_or(""));
    return {cluster_->ports().webhook(0), ca_file};
  }

  void PrintHeading(std::string_view title) const {
    fmt::print("\n{:<44}{:>12}{:>16}{:>14}\n", title, "Allot", kai_ ? "KAI" : "KAI, recorded", "KAI / Allot");
  }

  [[nodiscard]] std::pair<BindCost, BindCost> BindBoth(std::string_view title, BindCost theirs) const {
    const auto install = [this] { allot_.Install(); };
    const auto uninstall = [this] { allot_.Uninstall(); };
    const BindCost ours =
        MeasureBinding(*cluster_, {cluster_->Operator(), install, uninstall, install, uninstall});
    ClearWork(*cluster_);
    if (kai_) {
      theirs = MeasureBinding(*cluster_, {.binder = kai_->binder(),
                                          .start_admission = [this] { kai_->StartAdmission(); },
                                          .before_requests = [] {},
                                          .start_binder = [this] { kai_->StartBinder(); },
                                          .stop =
                                              [this] {
                                                kai_->StopBinder();
                                                kai_->StopAdmission();
                                              }});
      ClearWork(*cluster_);
    }
    PrintHeading(title);
    PrintComparison("  binds a second", ours.per_second, theirs.per_second);
    PrintComparison("  binder's CPU a bind, ms", ours.binder_ms, theirs.binder_ms);
    PrintComparison("  API server's CPU a bind, ms", ours.api_server_ms, theirs.api_server_ms);
    PrintComparison("  binder's CPU to start, ms", ours.start_up_ms, theirs.start_up_ms);
    PrintComparison("  binder's peak memory, MiB", ours.peak_mib, theirs.peak_mib);
    PrintComparison("  load average", ours.load, theirs.load);
    return {ours, theirs};
  }

  const std::unique_ptr<LocalCluster> cluster_;
  const AllotRelease allot_;
  std::optional<Kai> kai_;
};

int Rounds() {
  const std::optional<std::int64_t> rounds = ParseInt(GetEnv("ROUNDS", "3"));
  if (!(rounds >= 1 && rounds <= 99)) throw std::runtime_error("ROUNDS must be from 1 to 99");
  return static_cast<int>(*rounds);
}

std::vector<int> GangSizes() {
  const std::string given = GetEnv("GANGS");
  if (given.empty()) return {200, 2000};
  std::vector<int> sizes;
  for (const std::string_view text : Split(given, ',')) {
    const auto size = ParseInt(text).value_or(0);
    if (size < 2 || size > kLargestGang)
      throw std::runtime_error(fmt::format("GANGS must list sizes from 2 to {}", kLargestGang));
    sizes.push_back(static_cast<int>(size));
  }
  return sizes;
}

void CompareGangs() {
  const auto row = [](std::string_view what, auto value) {
    fmt::print("  {:<42}{:>12.2f}\n", what, static_cast<double>(value));
  };
  const std::vector<int> sizes = GangSizes();
  double first_cpu = 0;
  for (const int size : sizes) {
    const GangCost cost = MeasureGang(size);
    fmt::print("\nA gang of {}, of which {} were bound\n", size, cost.bound);
    row("wall time, s", cost.seconds);
    row("operator's CPU, s", cost.cpu_seconds);
    if (first_cpu == 0) first_cpu = cost.cpu_seconds;
    row(fmt::format("the same, over that for {}", sizes.front()), cost.cpu_seconds / first_cpu);
    row("memory before, MiB", cost.before_mib);
    row("peak memory, MiB", cost.peak_mib);
    row("memory 30 s after deletion, MiB", cost.after_mib);
    row("peak sockets", cost.peak_sockets);
    row("Lease transitions", cost.lease_transitions);
    row("GPUOverfull events", cost.overfull_events);
    row("small pods meanwhile", cost.small_waits.size());
    if (!cost.small_waits.empty()) {
      row("their median wait, s", cost.small_waits[cost.small_waits.size() / 2]);
      row("their longest wait, s", cost.small_waits.back());
    }
    row("load average", cost.load);
    std::fflush(stdout);
  }
}

void RunCostBench() {
  constexpr std::array kParts{"admission", "binding", "scheduling", "burst", "gang", "agent"};
  if (std::ranges::none_of(kParts, PartIsWanted))
    throw std::runtime_error(fmt::format("ONLY must name some of {}", fmt::join(kParts, ", ")));
  const int rounds = Rounds();
  if (PartIsWanted("admission") || PartIsWanted("binding")) {
    const Comparison comparison;
    if (PartIsWanted("admission")) comparison.Admission();
    if (PartIsWanted("binding")) comparison.Binding();
  }
  if (PartIsWanted("scheduling")) {
    const auto kai = KaiDirectory() ? std::optional(Comparison().Speed(rounds)) : std::nullopt;
    PrintSpeedTable(rounds, kai);
  }
  if (PartIsWanted("burst")) PrintGrowth();
  if (PartIsWanted("gang")) CompareGangs();
  if (PartIsWanted("agent")) {
    const AgentCost cost = MeasureAgent();
    fmt::print(
        "\nThe agent, with 8 GPUs and 100 pods: {:.1f} MiB at its peak, {:.2f}% of a core, {} writes\n",
        cost.peak_mib, cost.cpu_percent, cost.writes);
  }
}

}  // namespace
}  // namespace allot::test

int main() {
  try {
    allot::test::RunCostBench();
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "cost_bench: {}\n", error.what());
    return 1;
  }
}
