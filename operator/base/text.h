#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace allot {

[[nodiscard]] std::string_view Trim(std::string_view text);
[[nodiscard]] std::string Lower(std::string_view text);
[[nodiscard]] std::string Join(std::span<const std::string> parts, std::string_view separator);

// Keeps empty fields: "a,,b" has three, and "" has one.
[[nodiscard]] std::vector<std::string_view> Split(std::string_view text, char separator);

// A comma list as people write one: items trimmed, empty ones dropped.
[[nodiscard]] std::vector<std::string> SplitList(std::string_view text);

// The whole text must be one decimal integer.
[[nodiscard]] std::optional<std::int64_t> ParseInt(std::string_view text);

// A user's text made safe for a message: quoted, control characters escaped, cut if long.
[[nodiscard]] std::string Quote(std::string_view text);

// Letters, digits and inner "-_.", at most 63: fit for a label's value or the name part of its key.
[[nodiscard]] bool IsLabelName(std::string_view text);

// Edit distance, for "did you mean".
[[nodiscard]] std::size_t Distance(std::string_view a, std::string_view b);

// Lets a map with string keys be searched by string_view.
struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
};

}  // namespace allot
