#pragma once

#include "operator/base/json_value.h"

namespace allot::install {

// The member at the end of the keys, or null.
template <typename... Keys>
[[nodiscard]] const Json& Dig(const Json& value, const std::string& key, const Keys&... rest) {
  static const Json kAbsent;
  const Json& member = value.contains(key) ? value[key] : kAbsent;
  if constexpr (sizeof...(rest) == 0) {
    return member;
  } else {
    return Dig(member, rest...);
  }
}

// Empty for anything but a string.
[[nodiscard]] inline std::string StringOf(const Json& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace allot::install
