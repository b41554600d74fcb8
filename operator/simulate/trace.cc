#include "operator/simulate/trace.h"

#include <algorithm>
#include <climits>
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
constexpr std::int64_t kLatestSecond = 10'000'000'000;
enum PodColumn : std::size_t { kModels = 5, kCreated, kDeleted, kScheduled, kQos, kQueue, kGang, kPriority };

Result<std::int64_t> NumberAt(const CsvRow& row, const std::vector<CsvColumn>& columns, std::size_t index,
                              std::int64_t least, std::int64_t most) {
  Result<std::int64_t> amount = ParseWholeNumber(row.cells[index]);
  if (amount && (*amount < least || *amount > most))
    amount = Fail("is out of range; give {} to {}", least, most);
  if (!amount) return Fail("{} {} {}", columns[index].names.front(), Quote(row.cells[index]), amount.error());
  return amount;
}

Result<std::vector<std::int64_t>> AmountsOfRow(const CsvRow& row, const std::vector<CsvColumn>& columns) {
  if (row.cells.front().empty())
    return Fail("{} is empty; give the row a name", columns.front().names.front());
  std::vector<std::int64_t> amounts;
  for (std::size_t i = 1; columns[i].required; ++i) {
    const Result<std::int64_t> amount = NumberAt(row, columns, i, 0, kTraceLimits[i - 1]);
    if (!amount) return Fail(amount);
    amounts.push_back(*amount);
  }
  return amounts;
}

// What spreadsheets and data frames write for an empty cell.
bool IsBlank(std::string_view cell) {
  constexpr std::string_view kBlanks[] = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"};
  return std::ranges::count(kBlanks, Lower(cell)) > 0;
}

std::vector<std::string> ModelsOfCell(std::string cell) {
  if (IsBlank(cell)) return {};
  std::ranges::replace_if(cell, [](char c) { return c == '|' || c == ';'; }, ',');
  return SplitList(cell);
}

// A pod that was never scheduled is taken to want all the time for which it existed.
Result<TraceStay> StayOfRow(const CsvRow& row, const std::vector<CsvColumn>& columns) {
  const auto text = [&row](PodColumn column) { return IsBlank(row.cells[column]) ? "" : row.cells[column]; };
  const Result<std::int64_t> created = NumberAt(row, columns, kCreated, 0, kLatestSecond);
  if (!created) return Fail(created);
  const auto started =
      text(kScheduled).empty() ? created : NumberAt(row, columns, kScheduled, *created, kLatestSecond);
  if (!started) return Fail(started);
  const Result<std::int64_t> deleted = NumberAt(row, columns, kDeleted, *started, kLatestSecond);
  if (!deleted) return Fail(deleted);
  const Result<std::int64_t> priority =
      text(kPriority).empty() ? 0 : NumberAt(row, columns, kPriority, INT_MIN, INT_MAX);
  if (!priority) return Fail(priority);
  return TraceStay{*created,     *deleted - *started, Lower(text(kQos)) == "be",
                   text(kQueue), text(kGang),         static_cast<std::int32_t>(*priority)};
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
    const std::string model = IsBlank(row.cells.back()) ? "" : row.cells.back();
    return TraceNode{name, amounts[0], amounts[1], static_cast<int>(amounts[2]), model};
  };
  return ReadTraceFile<TraceNode>(path, columns, convert);
}

Result<std::vector<TracePod>> ReadTracePods(const std::string& path, bool timed) {
  std::vector<CsvColumn> columns = {{{"name", "pod"}}, {{"cpu_milli"}}, {{"memory_mib"}},
                                    {{"num_gpu"}},     {{"gpu_milli"}}, {{"gpu_spec"}, false}};
  if (timed) {
    columns.insert(columns.end(), {{{"creation_time"}},
                                   {{"deletion_time"}},
                                   {{"scheduled_time"}, false},
                                   {{"qos"}, false},
                                   {{"queue"}, false},
                                   {{"gang"}, false},
                                   {{"priority"}, false}});
  }
  const auto convert = [&](const CsvRow& row, const std::vector<std::int64_t>& amounts) -> Result<TracePod> {
    const int gpus = static_cast<int>(amounts[2]);
    const int gpu_milli = static_cast<int>(amounts[3]);
    if ((gpus == 0) != (gpu_milli == 0)) {
      return Fail("num_gpu is {} and gpu_milli is {}; make both zero or neither", gpus, gpu_milli);
    }
    const Result<TraceStay> stay = timed ? StayOfRow(row, columns) : TraceStay();
    if (!stay) return Fail(stay);
    return TracePod{
        row.cells.front(), amounts[0], amounts[1], gpus, gpu_milli, ModelsOfCell(row.cells[kModels]), *stay};
  };
  return ReadTraceFile<TracePod>(path, columns, convert);
}

}  // namespace allot
