#include "operator/simulate/trace.h"

#include <algorithm>
#include <set>

#include "operator/base/csv.h"
#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/model/request.h"

namespace allot {
namespace {

// Both kinds of file have a name, these four amounts or the first three, and then the models.
constexpr std::int64_t kTraceLimits[] = {kMaxAmount / kMebibyte, kMaxAmount / kMebibyte, kMaxGpusPerPod,
                                         kMillisPerGpu};

Result<std::vector<std::int64_t>> AmountsOfRow(const CsvRow& row, const std::vector<CsvColumn>& columns) {
  if (row.cells.front().empty())
    return Fail("{} is empty; give the row a name", columns.front().names.front());
  std::vector<std::int64_t> amounts;
  for (std::size_t i = 1; i + 1 < columns.size(); ++i) {
    const std::int64_t limit = kTraceLimits[i - 1];
    Result<std::int64_t> amount = ParseWholeNumber(row.cells[i]);
    if (amount && (*amount < 0 || *amount > limit)) amount = Fail("is out of range; give 0 to {}", limit);
    if (!amount) return Fail("{} {} {}", columns[i].names.front(), Quote(row.cells[i]), amount.error());
    amounts.push_back(*amount);
  }
  return amounts;
}

// What spreadsheets and data frames write for an empty cell.
bool MeansNoModel(std::string_view cell) {
  constexpr std::string_view kBlanks[] = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"};
  return std::ranges::count(kBlanks, Lower(cell)) > 0;
}

std::vector<std::string> ModelsOfCell(std::string cell) {
  if (MeansNoModel(cell)) return {};
  std::ranges::replace_if(cell, [](char c) { return c == '|' || c == ';'; }, ',');
  return SplitList(cell);
}

template <typename Item, typename Convert>
Result<std::vector<Item>> ReadTraceFile(const std::string& path, const std::vector<CsvColumn>& columns,
                                        Convert convert) {
  const Result<std::string> text = ReadTextFile(path, kLargestDump);
  if (!text) return Fail(text);
  const Result<std::vector<CsvRow>> rows = ParseCsv(*text, columns);
  if (!rows) return Fail("{}: {}", path, rows.error());
  if (rows->empty()) return Fail("{}: there are no rows below the header", path);
  std::vector<Item> items;
  for (const CsvRow& row : *rows) {
    const Result<std::vector<std::int64_t>> amounts = AmountsOfRow(row, columns);
    Result<Item> item = amounts ? convert(row, *amounts) : Fail(amounts);
    if (!item) return Fail("{}: line {}: {}", path, row.line, item.error());
    items.push_back(*std::move(item));
  }
  return items;
}

}  // namespace

Result<std::vector<TraceNode>> ReadTraceNodes(const std::string& path) {
  const std::vector<CsvColumn> columns = {
      {{"sn", "name", "node"}}, {{"cpu_milli"}}, {{"memory_mib"}}, {{"gpu", "gpus"}}, {{"model"}, false}};
  std::set<std::string> names;
  const auto convert = [&names](const CsvRow& row,
                                const std::vector<std::int64_t>& amounts) -> Result<TraceNode> {
    const std::string& name = row.cells.front();
    if (!names.insert(name).second) return Fail("node {} is listed twice; rename or remove one", Quote(name));
    const std::string model = MeansNoModel(row.cells.back()) ? "" : row.cells.back();
    return TraceNode{name, amounts[0], amounts[1], static_cast<int>(amounts[2]), model};
  };
  return ReadTraceFile<TraceNode>(path, columns, convert);
}

Result<std::vector<TracePod>> ReadTracePods(const std::string& path) {
  const std::vector<CsvColumn> columns = {{{"name", "pod"}}, {{"cpu_milli"}}, {{"memory_mib"}},
                                          {{"num_gpu"}},     {{"gpu_milli"}}, {{"gpu_spec"}, false}};
  const auto convert = [](const CsvRow& row, const std::vector<std::int64_t>& amounts) -> Result<TracePod> {
    const int gpus = static_cast<int>(amounts[2]);
    const int gpu_milli = static_cast<int>(amounts[3]);
    if ((gpus == 0) != (gpu_milli == 0)) {
      return Fail("num_gpu is {} and gpu_milli is {}; make both zero or neither", gpus, gpu_milli);
    }
    return TracePod{
        row.cells.front(), amounts[0], amounts[1], gpus, gpu_milli, ModelsOfCell(row.cells.back())};
  };
  return ReadTraceFile<TracePod>(path, columns, convert);
}

}  // namespace allot
