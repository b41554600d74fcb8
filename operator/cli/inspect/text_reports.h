#pragma once

#include <span>

#include "operator/cli/inspect/doctor.h"
#include "operator/cli/inspect/explain.h"
#include "operator/cli/inspect/gpu_list.h"
#include "operator/cli/inspect/queue_list.h"
#include "operator/cli/inspect/terminal.h"
#include "operator/ledger/audit.h"

// What the commands print for people.
namespace allot::inspect {

enum class Width { kNormal, kWide };

void ShowGpus(std::span<const GpuRow> gpus, Width width, Screen& screen);
void ShowFindings(std::span<const Finding> findings, std::size_t gpus, Screen& screen);
void ShowQueues(std::span<const QueueRow> queues, Width width, Screen& screen);
void ShowExplanation(const Explanation& explanation, Width width, Screen& screen);
void ShowCheckups(std::span<const Checkup> checkups, Screen& screen);

}  // namespace allot::inspect
