#include "operator/base/time.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "operator/base/text.h"

namespace allot {

std::optional<WallTime> ParseTime(std::string_view text) {
  const std::string terminated(text);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%T", &parts);
  if (rest != nullptr) rest = strptime(rest + std::strspn(rest, ".0123456789"), "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  const std::tm given = parts;  // timegm drops the offset, and makes 30 February a day in March.
  const WallTime time(std::chrono::seconds(timegm(&parts) - given.tm_gmtoff));
  return parts.tm_mday == given.tm_mday ? std::optional(time) : std::nullopt;
}

std::string FormatTime(WallTime time) {
  return fmt::format("{:%FT%T}Z",
                     fmt::gmtime(std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count()));
}

std::string FormatMicroTime(WallTime time) {
  return fmt::format("{:.19}.{:03}000Z", FormatTime(time), time.time_since_epoch().count() % 1000);
}

std::optional<Duration> ParseDuration(std::string_view text) {
  struct Unit {
    std::string_view suffix;
    Duration size;
  };
  constexpr std::array<Unit, 5> kUnits{
      {{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 60min}, {"d", 24 * 60min}}};
  if (text.empty() || text.size() > 32) return std::nullopt;
  Duration total{};
  while (!text.empty()) {
    const std::size_t digits = text.find_first_not_of("0123456789");
    if (digits == 0 || digits > 9) return std::nullopt;
    const std::int64_t count = *ParseInt(text.substr(0, digits));
    text.remove_prefix(digits);
    const auto* unit =
        std::ranges::find_if(kUnits, [&](const Unit& u) { return text.starts_with(u.suffix); });
    if (unit == kUnits.end()) return std::nullopt;
    total += count * unit->size;
    text.remove_prefix(unit->suffix.size());
  }
  return total;
}

}  // namespace allot
