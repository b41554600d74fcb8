#pragma once

#include <map>
#include <string_view>

namespace allot::inspect {

// The files of page/, by name. They load nothing from elsewhere, and put data into the page as text only.
[[nodiscard]] const std::map<std::string_view, std::string_view>& PageFiles();

}  // namespace allot::inspect
