#pragma once

#include <span>

#include "operator/cli/terminal.h"
#include "operator/explain/explain.h"
#include "operator/explain/gpu_list.h"
#include "operator/explain/move_list.h"
#include "operator/explain/queue_list.h"
#include "operator/explain/top_list.h"
#include "operator/inspect/doctor.h"
#include "operator/inspect/usage_report.h"
#include "operator/ledger/audit.h"

// What the commands print for people.
namespace allot::inspect {

void ShowGpus(std::span<const GpuRow> gpus, Screen& screen);
void ShowTop(std::span<const TopRow> pods, Screen& screen);
void ShowUsage(const UsageReport& usage, Screen& screen);
void ShowMoves(const MoveList& list, Screen& screen);
void ShowFindings(std::span<const Finding> findings, std::size_t gpus, Screen& screen);
void ShowQueues(std::span<const QueueRow> queues, Screen& screen);
void ShowExplanation(const Explanation& explanation, bool has_queues, Screen& screen);
void ShowCheckups(std::span<const Checkup> checkups, Screen& screen);

}  // namespace allot::inspect
