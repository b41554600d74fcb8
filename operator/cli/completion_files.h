#pragma once

#include <map>
#include <string_view>

namespace allot::inspect {

// The scripts in completion/, by name: "allot.bash".
[[nodiscard]] const std::map<std::string_view, std::string_view>& CompletionFiles();

}  // namespace allot::inspect
