#include "operator/install/values.h"

#include "operator/base/documents.h"
#include "operator/base/embedded.h"
#include "operator/base/text.h"
#include "operator/install/pattern.h"
#include "operator/install/schema.h"

namespace allot::install {
namespace {

constexpr std::size_t kDeepestKey = 16;
constexpr std::int64_t kLongestList = 256;

enum class Typing { kInferred, kAllText };

// Each stray byte becomes U+FFFD.
std::string RepairUtf8(std::string_view bytes) { return Json::parse(Dump(bytes)); }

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

// Carries out the argument of one --set, or with kAllText of one --set-string, in Helm's notation:
//   a.b=1,c=true    list={x,y}    list[0].key=v    map.a\.b=v    a=null
// It also takes what `allot run --set` does: a setting without "settings.", and a list without braces.
class AssignmentReader {
 public:
  AssignmentReader(std::string_view text, Typing typing) : rest_(text), typing_(typing) {}

  Result<> AssignAll(Json& values) {
    if (RepairUtf8(rest_) != rest_) return Fail("it is not UTF-8 text");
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

// Unlike a merge patch, this keeps nulls.
void Overlay(Json& values, const Json& top) {
  if (!values.is_object() || !top.is_object()) {
    values = top;
    return;
  }
  for (const auto& [key, value] : top.items()) Overlay(values[key], value);
}

void ForgetRetractions(Json& values, const Schema& schema) {
  for (auto entry = values.begin(); entry != values.end();) {
    const Schema member = schema.Member(entry.key());
    const bool fixed = schema.Declares(entry.key()) && !member.free_form();
    if (fixed && entry->is_object()) ForgetRetractions(*entry, member);
    entry = fixed && (entry->is_null() || *entry == Json::object()) ? values.erase(entry) : std::next(entry);
  }
}

Result<> AssignEach(const std::vector<std::string>& arguments, Typing typing, Json& values) {
  for (const std::string& argument : arguments) {
    if (const Result<> assigned = AssignmentReader(argument, typing).AssignAll(values); !assigned) {
      return Fail("{} {}: {}", typing == Typing::kAllText ? "--set-string" : "--set", Quote(argument),
                  assigned.error());
    }
  }
  return {};
}

// The API server takes any text for an image, and only a kubelet would object.
Result<> CheckImage(const Json& image) {
  if (!image.is_string() || FindPattern("^[A-Za-z0-9][-A-Za-z0-9._/:@]*$", image)) return {};
  return Fail("image is {}: it must be like registry.example.com/allot:0.1.0", Quote(StringOf(image)));
}

}  // namespace

Result<Json> ParseValues(std::string_view text) {
  const Result<std::vector<Document>> documents = ParseDocuments(text);
  if (!documents) return Fail(documents);
  if (documents->empty()) return Json::object();
  if (documents->size() > 1)
    return Fail("line {}: a second document begins; values go in one", (*documents)[1].line);
  Json values = Json::parse(documents->front().json, nullptr, false);
  if (!values.is_object())
    return Fail("line {}: values are written as \"key: value\"", documents->front().line);
  return values;
}

Result<Json> ReadValues(const ValueFlags& flags) {
  Json values = Json::object();
  for (const std::string& path : flags.files) {
    const Result<std::string> text = ReadTextFile(path);
    if (!text) return Fail(text);
    const Result<Json> file = ParseValues(*text);
    if (!file) return Fail("{}: {}", path, file.error());
    Overlay(values, *file);
  }
  return AssignEach(flags.assignments, Typing::kInferred, values)
      .and_then([&] { return AssignEach(flags.text_assignments, Typing::kAllText, values); })
      .and_then([&] {
        if (flags.image) values["image"] = RepairUtf8(*flags.image);
        return Schema::OfChart().Check(values);
      })
      .and_then([&] { return CheckImage(Dig(values, "image")); })
      .map([&] { return values; });
}

Json ChooseValues(const Json& given, Json earlier) {
  Overlay(earlier, given);
  ForgetRetractions(earlier, Schema::OfChart());
  return earlier;
}

Json WithDefaults(const Json& chosen) {
  Json values = ParseValues(ChartFiles().at("values.yaml")).value();
  values.merge_patch(chosen);
  return values;
}

}  // namespace allot::install
