#include "operator/base/csv.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/spirit/home/x3.hpp>
#include <optional>

#include "operator/base/quantity.h"
#include "operator/base/text.h"

namespace allot {
namespace {

constexpr std::string_view kCsvSeparators = ",;\t|";
constexpr int kMostTitleLines = 100;

std::string CleanCell(std::string cell) {
  for (const char* space : {"\u00a0", "\u202f"}) boost::replace_all(cell, space, " ");
  return std::string(Trim(cell));
}

// Splits text into rows as in RFC 4180, forgiving a quote inside a cell and text after a quoted one. `line`
// is the number of its first line.
Result<std::vector<CsvRow>> SplitRows(std::string_view text, char separator, int line) {
  namespace x3 = boost::spirit::x3;
  const auto quoted = '"' >> *(~x3::char_('"') | '"' >> x3::char_('"')) >> '"';
  const auto cell = x3::rule<class Cell, std::string>() =
      *x3::lit(' ') >> (quoted | !x3::lit('"')) >> *(x3::char_ - separator - '\n');
  std::vector<CsvRow> rows;
  for (const char* next = text.begin(); next != text.end();) {
    const char* start = next;
    CsvRow& row = rows.emplace_back(CsvRow{.line = line});
    if (!x3::parse(next, text.end(), cell % separator >> ('\n' | x3::eoi), row.cells))
      return Fail("line {}: a quote is never closed; close or remove it", line);
    std::ranges::transform(row.cells, row.cells.begin(), CleanCell);
    line += static_cast<int>(std::count(start, next, '\n'));
  }
  return rows;
}

struct CsvHeader {
  CsvRow row;
  char separator = ',';
  std::vector<std::optional<std::size_t>> positions;  // By wanted column.
  std::vector<std::string> missing;
  std::string repeated;
};

// "CPU milli", "cpu-milli" and "cpuMilli" all name cpu_milli.
bool SameHeading(std::string_view cell, std::string_view name) {
  const auto letters = [](std::string_view text) {
    std::string lower = Lower(text);
    std::erase_if(lower, [](char c) { return c == ' ' || c == '_' || c == '-'; });
    return lower;
  };
  return letters(cell) == letters(name);
}

CsvHeader MatchHeader(CsvRow row, char separator, const std::vector<CsvColumn>& columns) {
  CsvHeader header{.row = std::move(row), .separator = separator};
  for (const CsvColumn& column : columns) {
    std::optional<std::size_t>& position = header.positions.emplace_back();
    for (const std::string_view name : column.names) {
      for (std::size_t i = 0; i < header.row.cells.size(); ++i) {
        if (!SameHeading(header.row.cells[i], name)) continue;
        if (position) header.repeated = name;
        position = i;
      }
      if (position) break;
    }
    if (!position && column.required) header.missing.emplace_back(column.names.front());
  }
  return header;
}

// Removes the lines up to and including the header from `text`.
Result<CsvHeader> TakeHeader(std::string_view& text, const std::vector<CsvColumn>& columns) {
  CsvHeader closest = MatchHeader({.line = 1}, ',', columns);
  for (int line = 1; !text.empty() && line <= kMostTitleLines && !closest.missing.empty(); ++line) {
    const std::string_view content = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(content.size() + 1, text.size()));
    for (const char separator : kCsvSeparators) {
      for (CsvRow& row : SplitRows(content, separator, line).value_or(std::vector<CsvRow>())) {
        CsvHeader header = MatchHeader(std::move(row), separator, columns);
        if (header.missing.size() < closest.missing.size()) closest = std::move(header);
      }
    }
  }
  if (!closest.missing.empty()) {
    return Fail("line {}: the header lacks {}; name each in a row above the data", closest.row.line,
                Join(closest.missing, ", "));
  }
  if (!closest.repeated.empty()) {
    return Fail("line {}: two columns are named {}; rename or remove one", closest.row.line,
                Quote(closest.repeated));
  }
  return closest;
}

bool CarriesData(const CsvRow& row, const CsvHeader& header) {
  constexpr std::string_view kSumLabels[] = {"total", "totals", "grand total", "subtotal", "sum"};
  const std::string& first = row.cells.front();
  const bool comment =
      (first.starts_with('#') || first.starts_with("```")) && row.cells.size() != header.row.cells.size();
  const auto labels_sums = [&](std::string_view cell) {
    return std::ranges::count(kSumLabels, Lower(cell)) > 0;
  };
  const bool sums =
      labels_sums(first) ||
      labels_sums(row.cells[std::min(header.positions.front().value_or(0), row.cells.size() - 1)]);
  return !comment && !sums && row.cells != header.row.cells &&
         !std::ranges::all_of(row.cells, &std::string::empty);
}

Result<CsvRow> SelectCells(CsvRow row, const CsvHeader& header, const std::vector<CsvColumn>& columns) {
  const std::size_t width = header.row.cells.size();
  while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
  if (row.cells.size() > width) {
    return Fail("line {}: {} is beyond the header's {} columns; quote the values that contain {}", row.line,
                Quote(row.cells.back()), width, Quote(std::string(1, header.separator)));
  }
  CsvRow selected{.line = row.line};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t position = header.positions[i].value_or(width);
    if (position >= row.cells.size() && columns[i].required) {
      return Fail("line {}: the row {} ends before {}; complete or remove it", row.line,
                  Quote(row.cells.front()), columns[i].names.front());
    }
    selected.cells.push_back(position < row.cells.size() ? row.cells[position] : std::string());
  }
  return selected;
}

// "1.2E+04", if that is whole.
std::optional<std::int64_t> ParseScientific(std::string text) {
  const std::size_t exponent = text.find_first_of("eE");
  if (exponent == std::string::npos || text.back() < '0' || text.back() > '9') return std::nullopt;
  std::ranges::replace(text, ',', '.');
  const std::optional<std::int64_t> value = ParseQuantity(text);
  return value == ParseQuantity(text, Scale::kUnits, Round::kDown) ? value : std::nullopt;
}

}  // namespace

Result<std::vector<CsvRow>> ParseCsv(std::string_view text, const std::vector<CsvColumn>& columns) {
  const Result<CsvHeader> header = TakeHeader(text, columns);
  if (!header) return Fail(header);
  Result<std::vector<CsvRow>> rows = SplitRows(text, header->separator, header->row.line + 1);
  if (!rows) return rows;
  std::erase_if(*rows, [&](const CsvRow& row) { return !CarriesData(row, *header); });
  for (CsvRow& row : *rows) {
    Result<CsvRow> selected = SelectCells(std::move(row), *header, columns);
    if (!selected) return Fail(selected);
    row = *std::move(selected);
  }
  return rows;
}

Result<std::int64_t> ParseWholeNumber(std::string_view cell) {
  if (const std::optional<std::int64_t> plain = ParseInt(cell)) return *plain;
  if (const std::optional<std::int64_t> scientific = ParseScientific(std::string(cell))) return *scientific;
  constexpr std::string_view kMarks = ",. '";
  std::string_view whole = cell.substr(cell.starts_with('+') ? 1 : 0);
  if (const std::size_t mark = whole.find_last_of(",."); mark != std::string_view::npos) {
    const std::string_view tail = whole.substr(mark + 1);
    const bool zeros = tail.find_first_not_of('0') == std::string_view::npos;
    const bool may_group = tail.size() == 3 && mark <= 3 && !whole.starts_with('0');
    if (zeros && may_group)
      return Fail("could be {0} or {0}000; write it with digits only", whole.substr(0, mark));
    if (zeros && whole.find(whole[mark]) == mark) whole = whole.substr(0, mark);
  }
  const std::size_t mark = whole.find_first_of(kMarks);
  const std::vector<std::string_view> groups =
      Split(whole, mark == std::string_view::npos ? ',' : whole[mark]);
  bool grouped = groups.size() == 1 || (mark >= 1 && mark <= 3 && !whole.starts_with('0'));
  std::string digits;
  for (const std::string_view group : groups) {
    grouped = grouped && (digits.empty() || group.size() == 3);
    digits += group;
  }
  if (const std::optional<std::int64_t> value = ParseInt(digits); value && grouped) return *value;
  return Fail("is not a whole number; write it with digits only");
}

std::string CsvLine(const std::vector<std::string>& cells) {
  std::vector<std::string> written = cells;
  for (std::string& cell : written) {
    if (cell.find_first_of("=+-@\t\r") == 0) cell.insert(0, "'");
    if (cell.find_first_of(",;\"\r\n") != std::string::npos)
      cell = '"' + boost::replace_all_copy(cell, "\"", "\"\"") + '"';
  }
  return Join(written, ",") + "\n";
}

}  // namespace allot
