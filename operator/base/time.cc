#include "operator/base/time.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>

#include "operator/base/text.h"

namespace allot {

std::optional<WallTime> ParseTime(std::string_view text) {
  if (text.size() < 20 || text[10] != 'T') return std::nullopt;
  bool valid = true;
  const auto field = [&](std::size_t at, std::size_t digits) {
    const auto value = ParseInt(text.substr(at, digits));
    valid = valid && value && *value >= 0;
    return static_cast<int>(value.value_or(0));
  };
  const auto clock = [&](std::size_t at) {
    return std::chrono::hours(field(at, 2)) + std::chrono::minutes(field(at + 3, 2));
  };
  const auto date = std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2);
  if (!date.ok()) return std::nullopt;
  WallTime time = std::chrono::sys_days(date) + clock(11) + std::chrono::seconds(field(17, 2));
  if (text.back() != 'Z') {
    const std::size_t sign = text.size() - 6;
    if (sign < 19 || (text[sign] != '+' && text[sign] != '-')) return std::nullopt;
    time += text[sign] == '+' ? -clock(sign + 1) : clock(sign + 1);
  }
  return valid ? std::optional(time) : std::nullopt;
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
  constexpr std::array<Unit, 4> kUnits{{{"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 60min}}};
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
