#include "operator/base/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "operator/base/text.h"

namespace allot {
namespace {

constexpr std::string_view kBinaryPrefixes = "KMGTPE";

struct Multiplier {
  std::int64_t tens = 0;
  std::size_t twos = 0;
};

std::optional<Multiplier> ParseSuffix(std::string_view suffix) {
  if (suffix.empty()) return Multiplier{};
  if (suffix.size() == 1) {
    const std::size_t step = std::string_view("num\0kMGTPE", 10).find(suffix[0]);
    if (step == std::string_view::npos || step == 3) return std::nullopt;
    return Multiplier{.tens = 3 * (static_cast<std::int64_t>(step) - 3)};
  }
  if (const std::size_t step = kBinaryPrefixes.find(suffix[0]);
      step != std::string_view::npos && suffix.substr(1) == "i") {
    return Multiplier{.twos = 10 * (step + 1)};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto exponent = ParseInt(suffix.substr(suffix[1] == '+' ? 2 : 1));
  if (!exponent) return std::nullopt;
  return Multiplier{.tens = std::clamp<std::int64_t>(*exponent, -200, 200)};
}

}  // namespace

std::optional<std::int64_t> ParseQuantity(std::string_view text, Scale scale, Round round) {
  if (text.size() > 100) return std::nullopt;
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const auto multiplier = ParseSuffix(text.substr(number.size()));
  const auto points = std::ranges::count(number, '.');
  if (!multiplier || points > 1 || points == std::ssize(number)) return std::nullopt;

  __int128 value = 0;
  std::int64_t tens = multiplier->tens + static_cast<int>(scale);
  bool inexact = false;
  bool after_point = false;
  for (const char c : number) {
    if (c == '.') {
      after_point = true;
    } else if (value < kMillion * kMillion * kMillion) {
      value = value * 10 + (c - '0');
      tens -= after_point ? 1 : 0;
    } else {
      inexact = inexact || c != '0';
      tens += after_point ? 0 : 1;
    }
  }
  value <<= multiplier->twos;
  for (; tens > 0 && value <= kMaxAmount; --tens) value *= 10;
  for (; tens < 0; ++tens, value /= 10) inexact = inexact || value % 10 != 0;
  if (inexact && round == Round::kUp) ++value;
  const auto amount = static_cast<std::int64_t>(std::min<__int128>(value, kMaxAmount));
  return negative ? -amount : amount;
}

std::string FormatDecimal(std::int64_t amount, Scale scale) {
  const auto places = static_cast<std::size_t>(scale);
  std::string text = fmt::format("{:0{}}", std::abs(amount), places + 1);
  text.insert(text.size() - places, ".");
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return amount < 0 ? "-" + text : text;
}

std::string FormatBytes(std::int64_t bytes) {
  std::string suffix;
  for (const char prefix : kBinaryPrefixes) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    suffix = {prefix, 'i'};
  }
  return fmt::format("{}{}", bytes, suffix);
}

}  // namespace allot
