#pragma once

#include <string>
#include <string_view>

namespace allot {

// The length of the longest prefix that is well-formed UTF-8.
[[nodiscard]] std::size_t ValidUtf8Prefix(std::string_view bytes);
// Replaces each stray byte with U+FFFD.
[[nodiscard]] std::string RepairUtf8(std::string_view bytes);
void AppendUtf8(std::string& text, char32_t code_point);

[[nodiscard]] constexpr bool IsHighSurrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
[[nodiscard]] constexpr bool IsLowSurrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

}  // namespace allot
