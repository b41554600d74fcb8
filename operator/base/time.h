#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace allot {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""min;

using Duration = std::chrono::milliseconds;
// For deadlines: never jumps, and means nothing to another process.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// For timestamps in API objects.
using WallTime = std::chrono::sys_time<Duration>;

// RFC 3339, with any zone offset. Parts of a second are dropped.
[[nodiscard]] std::optional<WallTime> ParseTime(std::string_view text);
[[nodiscard]] std::string FormatTime(WallTime time);       // 2026-08-01T10:00:00Z
[[nodiscard]] std::string FormatMicroTime(WallTime time);  // 2026-08-01T10:00:00.123000Z

// Go's form with whole numbers, and with days: "250ms", "90s", "1h30m", "7d".
[[nodiscard]] std::optional<Duration> ParseDuration(std::string_view text);

}  // namespace allot
