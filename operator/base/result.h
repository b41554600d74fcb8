#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>

namespace allot {

// A value, or a sentence for a person that names the cause.
template <typename T = void>
using Result = tl::expected<T, std::string>;

template <typename... Args>
[[nodiscard]] tl::unexpected<std::string> Fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(fmt::format(format, std::forward<Args>(args)...));
}

// Passes on the error of a failed result of another type.
template <typename T>
[[nodiscard]] tl::unexpected<std::string> Fail(const Result<T>& failed) {
  return tl::unexpected(failed.error());
}

}  // namespace allot
