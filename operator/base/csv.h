#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"

namespace allot {

struct CsvColumn {
  std::vector<std::string_view> names;  // In lower case. Messages use the first; the others mean the same.
  bool required = true;
};

struct CsvRow {
  int line = 0;
  std::vector<std::string> cells;
};

// The rows below the first one that names every required column, each with one trimmed cell for each of
// `columns`, in that order. The separator is a comma, semicolon, tab or bar. Titles, blank rows, comments,
// totals, repeated headers and other columns are left out. Errors name the line.
[[nodiscard]] Result<std::vector<CsvRow>> ParseCsv(std::string_view text,
                                                   const std::vector<CsvColumn>& columns);

// A whole number as spreadsheets write one: "12000", "12000.00", "12 000", "262,144", "1.2E+04". "12,000" is
// an error, because it is 12 in half of the world. The error continues a sentence about the value.
[[nodiscard]] Result<std::int64_t> ParseWholeNumber(std::string_view cell);

// One row with its line end. A cell that a spreadsheet would run as a formula gets an apostrophe in front.
[[nodiscard]] std::string CsvLine(const std::vector<std::string>& cells);

}  // namespace allot
