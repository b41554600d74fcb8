#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "operator/model/pod.h"

// Amounts and lists as they read in a sentence or a table.
namespace allot::inspect {

// "1 GPU", "2 GPUs".
[[nodiscard]] std::string Counted(std::int64_t count, std::string_view noun);
// Millionths to three places, unless that would hide a share or the room beside it.
[[nodiscard]] std::string ShareText(std::int64_t millionths);
// "a, b, c and 4 more".
[[nodiscard]] std::string SomeOf(std::span<const std::string> names);
// "0.5 of a GPU, cpu 2, memory 4Gi".
[[nodiscard]] std::string RequestText(const Pod& pod);

}  // namespace allot::inspect
