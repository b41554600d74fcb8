#pragma once

#include <map>
#include <string_view>

namespace allot {

// The text of each file in a folder that the build puts into the program, by its path there: see
// config/embed.cmake.
using EmbeddedFiles = std::map<std::string_view, std::string_view>;

[[nodiscard]] const EmbeddedFiles& ChartFiles();
[[nodiscard]] const EmbeddedFiles& CompletionFiles();
// The dashboard's. They load nothing from elsewhere, and put data into the page as text only.
[[nodiscard]] const EmbeddedFiles& PageFiles();

}  // namespace allot
