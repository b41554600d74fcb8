#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace allot {

[[nodiscard]] std::string Sha256Hex(std::string_view bytes);
[[nodiscard]] std::string Base64Encode(std::string_view bytes);
// Takes the standard and the URL alphabet, with or without padding and line breaks.
[[nodiscard]] std::optional<std::string> Base64Decode(std::string_view text);

}  // namespace allot
