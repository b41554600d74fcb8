#include "operator/install/pattern.h"

#include <regex>

namespace allot::install {

std::optional<std::string> FindPattern(const std::string& pattern, const std::string& text) {
  std::smatch match;
  return std::regex_search(text, match, std::regex(pattern)) ? std::optional(match.str()) : std::nullopt;
}

}  // namespace allot::install
