#include "operator/cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "operator/base/process.h"

namespace allot::inspect {
namespace {

constexpr std::size_t kColumnGap = 2;

struct Character {
  unsigned code = 0;
  std::size_t bytes = 1;
};

// Only two- and three-byte characters are decoded: no longer one is special.
Character FirstCharacter(std::string_view text) {
  const auto byte = [text](std::size_t i) -> unsigned { return static_cast<unsigned char>(text[i]); };
  if (byte(0) >> 5 == 0b110 && text.size() >= 2) return {(byte(0) & 0x1F) << 6 | (byte(1) & 0x3F), 2};
  if (byte(0) >> 4 == 0b1110 && text.size() >= 3)
    return {(byte(0) & 0xF) << 12 | (byte(1) & 0x3F) << 6 | (byte(2) & 0x3F), 3};
  return {byte(0) < 0x80 ? byte(0) : 0xFFFD};
}

bool ActsOnTerminal(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::size_t WidthOf(const Cell& cell) {
  return std::ranges::count_if(Printable(cell.text), [](char c) { return (c & 0xC0) != 0x80; });
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const auto [code, bytes] = FirstCharacter(text);
    if (ActsOnTerminal(code)) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += text.substr(0, bytes);
    }
    text.remove_prefix(bytes);
  }
  return safe;
}

Screen::Screen(bool wide, bool bare)
    : wide_(wide),
      bare_(bare),
      colour_(isatty(STDOUT_FILENO) == 1 && GetEnv("NO_COLOR").empty() && GetEnv("TERM") != "dumb") {}

void Screen::Line(const Row& cells) {
  if (!bare_) Append(cells);
}

void Screen::Append(const Row& cells) {
  for (const auto& [text, tone] : cells) {
    text_ += colour_ && tone != Tone::kPlain
                 ? fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(tone), Printable(text))
                 : Printable(text);
  }
  text_.erase(text_.find_last_not_of(' ') + 1);
  text_ += '\n';
}

void Screen::Table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], WidthOf(row[i]));
  }
  for (const Row& row : rows) {
    Row padded;
    for (std::size_t i = 0; i < row.size(); ++i) {
      padded.insert(padded.end(), {row[i], {std::string(widths[i] - WidthOf(row[i]) + kColumnGap, ' ')}});
    }
    if (!bare_ || &row != rows.data()) Append(padded);
  }
}

}  // namespace allot::inspect
