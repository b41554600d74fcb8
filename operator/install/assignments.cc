#include "operator/install/assignments.h"

#include <algorithm>

#include "operator/base/text.h"
#include "operator/install/schema.h"

namespace allot::install {
namespace {

constexpr std::size_t kDeepestKey = 16;
constexpr std::int64_t kLongestList = 256;

// A value, and what the schema says of it.
struct Slot {
  Json* value;
  Schema schema;

  [[nodiscard]] Slot Member(const std::string& key) const {
    if (!value->is_object()) *value = Json::object();
    return {&(*value)[key], schema.Member(key)};
  }

  [[nodiscard]] Slot Item(std::size_t index) const {
    if (!value->is_array()) *value = Json::array();
    return {&(*value)[index], schema.Item()};
  }
};

class AssignmentReader {
 public:
  AssignmentReader(std::string_view text, Typing typing) : rest_(text), typing_(typing) {}

  Result<> AssignAll(Json& values) {
    do {
      const Result<Slot> slot = ReadKey({&values, Schema::OfChart()});
      if (!slot) return Fail(slot);
      if (Result<> read = ReadValue(*slot); !read) return read;
    } while (Take(',') && !rest_.empty());
    if (!rest_.empty()) return Fail("{} follows the list; a comma must come between", Quote(rest_));
    return {};
  }

 private:
  Result<Slot> ReadKey(Slot slot) {
    for (std::size_t depth = 0; depth < kDeepestKey; ++depth) {
      if (depth > 0 && Take('[')) {
        const std::int64_t index = ParseInt(TakeUntil("]")).value_or(-1);
        if (index < 0 || index >= kLongestList || !Take(']'))
          return Fail("an index is a number below {} in brackets", kLongestList);
        slot = slot.Item(index);
      } else {
        const std::string key = depth == 0 || Take('.') ? TakeUntil(".[=,") : "";
        if (key.empty()) return Fail("it must be KEY=VALUE");
        if (depth == 0 && !slot.schema.Declares(key) && slot.schema.Member("settings").Declares(key))
          slot = slot.Member("settings");
        slot = slot.Member(key);
      }
      if (Take('=')) return slot;
    }
    return Fail("a key has at most {} parts", kDeepestKey);
  }

  Result<> ReadValue(const Slot& slot) {
    const bool braces = Take('{');
    if (!braces && slot.schema.type() != "array") {
      *slot.value = Typed(TakeUntil(","), slot.schema);
      return {};
    }
    Json items = Json::array();
    do {
      const std::string item = TakeUntil(braces ? ",}" : ",");
      if (!item.empty() && item != "[]") items.push_back(Typed(item, slot.schema.Item()));
    } while ((braces || !AnotherKeyFollows()) && Take(','));
    if (braces && !Take('}')) return Fail("the list lacks its closing brace");
    *slot.value = !braces && items.size() == 1 && items[0].is_null() ? Json() : items;
    return {};
  }

  [[nodiscard]] bool AnotherKeyFollows() const {
    return rest_.substr(0, rest_.find(',', 1)).find('=') != std::string_view::npos;
  }

  [[nodiscard]] Json Typed(const std::string& text, const Schema& schema) const {
    if (typing_ == Typing::kAllText) return text;
    const std::string word = Lower(text);
    if (word == "null") return nullptr;
    if (schema.type() == "string") return text;
    if (word == "true" || word == "false") return word == "true";
    const auto number = ParseInt(text);
    return number && (text == "0" || !text.starts_with('0')) ? Json(*number) : Json(text);
  }

  // A backslash makes the next character plain.
  std::string TakeUntil(std::string_view stops) {
    std::string text;
    for (; !rest_.empty() && stops.find(rest_.front()) == std::string_view::npos; rest_.remove_prefix(1)) {
      if (rest_.starts_with('\\') && rest_.size() > 1) rest_.remove_prefix(1);
      text += rest_.front();
    }
    return text;
  }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
  const Typing typing_;
};

}  // namespace

Result<> Assign(std::string_view assignments, Typing typing, Json& values) {
  if (RepairUtf8(assignments) != assignments) return Fail("it is not UTF-8 text");
  return AssignmentReader(assignments, typing).AssignAll(values);
}

}  // namespace allot::install
