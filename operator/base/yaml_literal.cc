#include <algorithm>
#include <array>
#include <charconv>

#include "operator/base/document_formats.h"

namespace allot::internal {
namespace {

constexpr auto kYamlNulls = std::to_array<std::string_view>({"", "~", "null", "Null", "NULL"});
constexpr auto kYamlTruths = std::to_array<std::string_view>(
    {"y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE"});
constexpr auto kYamlFalsehoods = std::to_array<std::string_view>(
    {"n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE"});

int TakeRadix(std::string_view& digits) {
  if (digits.size() < 2 || digits.front() != '0') return 10;
  const std::size_t prefix = std::string_view("xXoObB").find(digits[1]);
  if (prefix == std::string_view::npos) return 8;
  digits.remove_prefix(2);
  return std::array{16, 8, 2}[prefix / 2];
}

template <typename Number, typename... Radix>
std::optional<Number> WholeNumber(std::string_view text, Radix... radix) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, radix...);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::string> YamlNumber(std::string_view plain) {
  if (plain.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::string text(plain);
  std::erase(text, '_');
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.erase(0, 1);
  if (text.find_first_of(".0123456789") != 0) return std::nullopt;

  std::string_view digits = text;
  const int radix = TakeRadix(digits);
  if (const auto whole = WholeNumber<std::uint64_t>(digits, radix);
      whole && (!negative || *whole <= 1ULL << 63)) {
    return fmt::format("{}{}", negative && *whole != 0 ? "-" : "", *whole);
  }
  const auto real = WholeNumber<double>(text);
  if (!real) return std::nullopt;
  return fmt::format("{}", negative ? -*real : *real);
}

}  // namespace

std::optional<std::string> YamlLiteral(std::string_view plain) {
  if (std::ranges::count(kYamlNulls, plain) != 0) return "null";
  if (std::ranges::count(kYamlTruths, plain) != 0) return "true";
  if (std::ranges::count(kYamlFalsehoods, plain) != 0) return "false";
  return YamlNumber(plain);
}

}  // namespace allot::internal
