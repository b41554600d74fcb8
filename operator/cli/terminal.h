#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace allot::inspect {

// The text with all that a terminal would act on written as an escape: control characters, line ends, and
// marks that reorder text.
[[nodiscard]] std::string Printable(std::string_view text);

// The values are the terminal's SGR codes.
enum class Tone { kPlain = 0, kStrong = 1, kFaint = 2, kBad = 31, kGood = 32, kWarning = 33 };

struct Cell {
  std::string text;
  Tone tone = Tone::kPlain;
};

using Row = std::vector<Cell>;

// Collects output for people. Everything passes through Printable.
class Screen {
 public:
  // In colour if standard output is a terminal that has it, and NO_COLOR is not set.
  // A bare one shows only the rows of tables, without their headings.
  explicit Screen(bool wide, bool bare = false);

  // The cells one after the other, with nothing between.
  void Line(const Row& cells = {});
  // In columns.
  void Table(const std::vector<Row>& rows);

  [[nodiscard]] bool wide() const { return wide_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void Append(const Row& cells);

  const bool wide_;
  const bool bare_;
  const bool colour_;
  std::string text_;
};

}  // namespace allot::inspect
