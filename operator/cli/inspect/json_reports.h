#pragma once

#include <span>
#include <string>

#include "operator/cli/inspect/gpu_list.h"
#include "operator/ledger/audit.h"

// What the commands print for programs: JSON, in ASCII.
namespace allot::inspect {

[[nodiscard]] std::string GpusJson(std::span<const GpuRow> gpus);
[[nodiscard]] std::string FindingsJson(std::span<const Finding> findings);

}  // namespace allot::inspect
