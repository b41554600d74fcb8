#pragma once

#include <optional>
#include <string>

namespace allot::install {

// std::regex recurses once for each character, so no longer text may be searched.
inline constexpr std::size_t kLongestSearchedText = 1024;

// The first match of an ECMAScript pattern. Throws if it is none.
[[nodiscard]] std::optional<std::string> FindPattern(const std::string& pattern, const std::string& text);

}  // namespace allot::install
