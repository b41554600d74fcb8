#pragma once

#include <span>
#include <string>

#include "operator/explain/explain.h"
#include "operator/explain/gpu_list.h"
#include "operator/explain/move_list.h"
#include "operator/explain/queue_list.h"
#include "operator/explain/top_list.h"
#include "operator/inspect/doctor.h"
#include "operator/inspect/usage_report.h"
#include "operator/ledger/audit.h"

// What the commands print for programs: JSON, in ASCII.
namespace allot::inspect {

[[nodiscard]] std::string GpusJson(std::span<const GpuRow> gpus);
[[nodiscard]] std::string FindingsJson(std::span<const Finding> findings);
[[nodiscard]] std::string QueuesJson(std::span<const QueueRow> queues);
[[nodiscard]] std::string ExplanationJson(const Explanation& explanation);
[[nodiscard]] std::string WaitingJson(std::span<const Explanation> pods);
// The first pod's, with a brief one of each under "pods".
[[nodiscard]] std::string WorkloadJson(std::span<const Explanation> pods);
[[nodiscard]] std::string CheckupsJson(std::span<const Checkup> checkups);
[[nodiscard]] std::string TopJson(std::span<const TopRow> rows);
[[nodiscard]] std::string UsageJson(const UsageReport& usage);
[[nodiscard]] std::string MovesJson(const MoveList& list);
// A Queue object, ready to apply.
[[nodiscard]] std::string QueueManifestJson(const ForeignQueue& imported);

// All that the dashboard shows at first sight.
struct Overview {
  std::string source;
  bool live = false;
  std::string trouble;
  Duration age{};
  std::vector<GpuRow> gpus;
  std::vector<QueueRow> queues;
  std::vector<Explanation> waiting;
  std::vector<PodPtr> without_gpus;  // Those that run in a queue, and so are on no GPU's row.
  std::vector<Finding> findings;
};

[[nodiscard]] std::string OverviewJson(const Overview& overview);
[[nodiscard]] std::string DailyUsageJson(std::span<const UsageReport> days);

}  // namespace allot::inspect
