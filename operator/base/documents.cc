#include "operator/base/documents.h"

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>
#include <sstream>
#include <utility>

#include "operator/base/json_value.h"
#include "operator/base/text.h"

namespace allot {
namespace {

// The readers of both formats report errors as yaml-cpp does.
using Mark = YAML::Mark;
using SyntaxError = YAML::Exception;

constexpr std::size_t kDeepestDocument = 100;
constexpr const char* kTooDeep = "nested more than 100 levels deep";

// Follows a reader through its documents. Notes the lines, and refuses duplicate keys and deep nesting.
class Outline {
 public:
  void Value(const Mark& mark, std::size_t height = 0) {
    if (open_.size() + height > kDeepestDocument) throw SyntaxError(mark, kTooDeep);
    if (open_.empty()) current_ = {.line = mark.line + 1};
    if (!open_.empty() && open_.back().holds_items) current_.item_lines.push_back(mark.line + 1);
  }

  void Open(const Mark& mark, bool list) {
    Value(mark, 1);
    Level level{.holds_items = list && (open_.empty() || (open_.size() == 1 && open_[0].key == "items"))};
    if (!list && open_.empty()) level.path = "";
    if (!list && !open_.empty() && open_.size() < 3 && open_.back().path)
      level.path = *open_.back().path + open_.back().key + ".";
    open_.push_back(std::move(level));
  }

  void Key(const Mark& mark, const std::string& key) {
    Level& map = open_.back();
    if (const auto [first, fresh] = map.lines.emplace(map.key = key, mark.line + 1); !fresh)
      throw SyntaxError(mark, fmt::format("duplicate key {}, first on line {}", Quote(key), first->second));
    if (map.path) current_.key_lines.emplace(*map.path + key, mark.line + 1);
  }

  void Close() { open_.pop_back(); }

  void Finish(std::string json) {
    current_.json = std::move(json);
    if (current_.json != "null") documents.push_back(std::exchange(current_, {}));
  }

  std::vector<Document> documents;

 private:
  struct Level {
    bool holds_items;
    std::optional<std::string> path;  // If the lines of its keys are wanted.
    std::string key;
    std::map<std::string, int> lines;
  };
  std::vector<Level> open_;
  Document current_;
};

// Cuts a run of JSON values apart, and builds no tree. simdjson names no line and allows duplicate keys.
class JsonReader : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonReader> {
 public:
  JsonReader(std::string_view text, Outline& outline) : text_(text), outline_(outline) {}

  // False if the text turns out to be YAML, which may also start with a bracket.
  bool Read() {
    constexpr unsigned kFlags = rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNumbersAsStringsFlag;
    for (rapidjson::Reader reader; SkipWhitespace(input_), input_.Tell() < text_.size();) {
      const std::size_t start = input_.Tell();
      if (const rapidjson::ParseResult parsed = reader.Parse<kFlags>(input_, *this); parsed.IsError()) {
        const std::string_view rest = text_.substr(parsed.Offset());
        if (!saw_key_ || rest.starts_with('#') || text_.substr(start).starts_with("---")) return false;
        std::string problem = parsed.Code() == rapidjson::kParseErrorTermination
                                  ? "Number out of range, or half a surrogate pair."
                                  : rapidjson::GetParseError_En(parsed.Code());
        problem.front() = static_cast<char>(std::tolower(problem.front()));
        problem.back() = ';';
        throw SyntaxError(
            Here(), problem + " found " +
                        (rest.empty() ? "the end of the text" : Quote(rest.substr(0, rest.find('\n')))));
      }
      outline_.Finish(std::string(text_.substr(start, input_.Tell() - start)));
    }
    return true;
  }

  bool Default() { return outline_.Value(Here()), true; }
  bool StartObject() { return outline_.Open(Here(), false), true; }
  bool StartArray() { return outline_.Open(Here(), true), true; }
  bool EndObject(unsigned) { return outline_.Close(), true; }
  bool EndArray(unsigned) { return outline_.Close(), true; }
  bool Key(const char* key, unsigned size, bool) {
    return outline_.Key(Here(), {key, size}), saw_key_ = true;
  }
  // These two refuse what JsonDocument would.
  bool RawNumber(const char* digits, unsigned size, bool) {
    return Default() && (ParseInt({digits, size}) || JsonDocument({digits, size}).error().empty());
  }
  bool String(const char* bytes, unsigned size, bool) {
    const std::string_view text(bytes, size);
    return Default() &&
           (text.find('\xED') == std::string_view::npos || JsonDocument(Dump(text)).root().View() == text);
  }

 private:
  const Mark& Here() {
    mark_.line += static_cast<int>(std::count(text_.begin() + mark_.pos, input_.src_, '\n'));
    mark_.pos = static_cast<int>(input_.Tell());
    return mark_;
  }

  const std::string_view text_;
  rapidjson::MemoryStream input_{text_.data(), text_.size()};
  Outline& outline_;
  Mark mark_;
  bool saw_key_ = false;
};

template <typename Number, typename... Radix>
std::optional<Number> WholeNumber(std::string_view text, Radix... radix) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, radix...);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

// An unquoted scalar that Kubernetes reads as null, a boolean or a number (YAML 1.1).
std::optional<Json> YamlLiteral(std::string text) {
  if (YAML::IsNullString(text)) return Json();
  if (bool truth = false; text.size() <= 5 && YAML::convert<bool>::decode(YAML::Node(text), truth))
    return Json(truth);
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  std::erase(text, '_');
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.erase(0, 1);
  if (text.find_first_of(".0123456789") != 0) return std::nullopt;
  const std::size_t prefix = text[0] == '0' ? std::string_view("xXoObB").find(text[1]) / 2 : 3;
  const auto whole = prefix < 3 ? WholeNumber<std::uint64_t>(text.substr(2), std::array{16, 8, 2}[prefix])
                                : WholeNumber<std::uint64_t>(text, text[0] == '0' ? 8 : 10);
  if (whole && !negative) return Json(*whole);
  if (whole && *whole <= 1ULL << 63) return Json(static_cast<std::int64_t>(-*whole));
  const auto real = WholeNumber<double>(text);
  if (!real) return std::nullopt;
  return Json::parse(fmt::format("{}", negative ? -*real : *real));  // As in Go, 1.0 is 1.
}

std::size_t Height(const Json& value) {
  if (!value.is_structured()) return 0;
  std::size_t below = 0;
  for (const Json& child : value) below = std::max(below, Height(child));
  return below + 1;
}

// Builds values from yaml-cpp's events. Its own nodes are many times larger, and let alias bombs through.
class YamlReader final : public YAML::EventHandler {
 public:
  YamlReader(std::string_view text, Outline& outline)
      : input_(std::string(text)), outline_(outline), alias_budget_((4 << 20) + 10 * text.size()) {}

  void Read() {
    for (YAML::Parser parser(input_); parser.HandleNextDocument(*this);) anchors_.clear();
  }

 private:
  using Anchor = YAML::anchor_t;
  using Style = YAML::EmitterStyle::value;

  struct Collection {
    Json value;
    Mark mark;
    Anchor anchor;
    std::optional<std::string> key;  // Of the entry whose value comes next.
    bool merging = false;            // That key is <<.
  };

  void OnDocumentStart(const Mark& mark) override {
    // On a stray token, yaml-cpp yields empty documents for ever.
    if (std::exchange(document_position_, mark.pos) == mark.pos)
      throw SyntaxError(mark, "unexpected character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const Mark& mark, Anchor anchor) override { Add(nullptr, mark, anchor); }
  void OnSequenceStart(const Mark& mark, const std::string&, Anchor anchor, Style) override {
    Open(Json::array(), mark, anchor);
  }
  void OnMapStart(const Mark& mark, const std::string&, Anchor anchor, Style) override {
    Open(Json::object(), mark, anchor);
  }
  void OnSequenceEnd() override { OnMapEnd(); }

  void OnMapEnd() override {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    outline_.Close();
    Attach(std::move(closed.value), closed.mark, closed.anchor);
  }

  void OnScalar(const Mark& mark, const std::string& tag, Anchor anchor, const std::string& text) override {
    const bool typed = tag == "?" || tag.ends_with(":int") || tag.ends_with(":float") ||
                       tag.ends_with(":bool") || tag.ends_with(":null");
    if (WantsKey()) open_.back().merging = typed && text == "<<";
    Add(typed ? YamlLiteral(text).value_or(text) : Json(text), mark, anchor);
  }

  void OnAlias(const Mark& mark, Anchor anchor) override {
    if (!anchors_.contains(anchor)) throw SyntaxError(mark, "an alias refers to the value that contains it");
    Add(Json::parse(Charged(anchors_[anchor], mark)), mark, YAML::NullAnchor);
  }

  [[nodiscard]] bool WantsKey() const {
    return !open_.empty() && open_.back().value.is_object() && !open_.back().key;
  }

  std::string Charged(std::string json, const Mark& mark) {
    if (json.size() > alias_budget_) throw SyntaxError(mark, "aliases expand to too much text");
    alias_budget_ -= json.size();
    return json;
  }

  void Open(Json empty, const Mark& mark, Anchor anchor) {
    outline_.Open(mark, empty.is_array());
    open_.push_back({std::move(empty), mark, anchor});
  }

  void Add(Json value, const Mark& mark, Anchor anchor) {
    outline_.Value(mark, Height(value));
    Attach(std::move(value), mark, anchor);
  }

  void Attach(Json value, const Mark& mark, Anchor anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = Charged(Dump(value), mark);
    if (open_.empty()) return outline_.Finish(Dump(value));
    Collection& parent = open_.back();
    if (parent.value.is_array()) return parent.value.push_back(std::move(value));
    if (WantsKey()) {
      if (value.is_structured())
        throw SyntaxError(mark, "a key must be a plain value; is this an unfilled template?");
      parent.key = value.is_string() ? value.get<std::string>() : Dump(value);
      if (!parent.merging) outline_.Key(mark, *parent.key);
      return;
    }
    const std::string key = *std::exchange(parent.key, std::nullopt);
    if (std::exchange(parent.merging, false)) return Merge(parent.value, value, mark);
    parent.value[key] = std::move(value);
  }

  // The map's own keys win, then earlier sources.
  static void Merge(Json& map, const Json& source, const Mark& mark) {
    if (source.is_object()) return map.insert(source.begin(), source.end());
    if (!source.is_array()) throw SyntaxError(mark, "<< takes a map or a list of maps");
    for (const Json& item : source) Merge(map, item, mark);
  }

  std::istringstream input_;
  Outline& outline_;
  std::size_t alias_budget_;
  int document_position_ = -1;
  std::map<Anchor, std::string> anchors_;  // As JSON.
  std::vector<Collection> open_;
};

// What copying and pasting does to a file, which the parser reports only as a symptom, perhaps a line late.
std::string LikelyCause(std::string_view text, int failed) {
  const std::vector<std::string_view> lines = Split(text, '\n');
  for (const int number : {failed, failed - 1, 1}) {
    if (number < 1 || number > std::ssize(lines)) continue;
    const std::string_view line = lines[number - 1];
    const auto found = [number](std::string_view what) {
      return fmt::format(" (line {} has {})", number, what);
    };
    if (line.starts_with("```")) return found("a Markdown fence: remove it");
    if (line.find("\xC2\xA0") != std::string_view::npos) return found("a no-break space: use a plain one");
    if (Trim(line).starts_with("//")) return found("a // comment: remove it");
    if (line.starts_with('\t')) return found("a tab: indent with spaces");
  }
  return {};
}

// Errs on the side of quotes: dates and times, for one, are not strings to every reader.
bool ReadsBackAsString(std::string_view text) {
  const auto alnum = [](unsigned char c) { return std::isalnum(c) != 0; };
  if (text.empty() || !(alnum(text.front()) || text.front() == '/')) return false;
  const std::string_view inner = std::isdigit(text.front()) != 0 ? "./" : "./-_:=@+ ";
  return std::ranges::all_of(text,
                             [&](char c) { return alnum(c) || inner.find(c) != std::string_view::npos; }) &&
         !text.ends_with(' ') && !text.ends_with(':') && text.find(": ") == std::string_view::npos &&
         !YamlLiteral(std::string(text));
}

std::string YamlString(std::string_view text) {
  return ReadsBackAsString(text) ? std::string(text) : Dump(text);
}

// The first line continues the current one; the others are indented.
void AppendYaml(JsonView value, std::size_t indent, std::string& yaml) {
  if (value.Size() == 0) {
    yaml += (value.IsString() ? YamlString(value.View()) : value.Dump()) + "\n";
    return;
  }
  auto start = [&, first = true]() mutable { yaml.append(std::exchange(first, false) ? 0 : indent, ' '); };
  for (const JsonView item : value.Items()) {
    start();
    AppendYaml(item, indent + 2, yaml += "- ");
  }
  for (const auto& [key, member] : value.Fields()) {
    start();
    const std::size_t inner = member.IsArray() ? indent : indent + 2;
    yaml += YamlString(key) + (member.Size() == 0 ? ": " : ":\n" + std::string(inner, ' '));
    AppendYaml(member, inner, yaml);
  }
}

}  // namespace

Result<std::vector<Document>> ParseDocuments(std::string_view text, Extent extent) {
  Outline outline;
  try {
    const bool bracketed = Trim(text).starts_with('{') || Trim(text).starts_with('[');
    if (!bracketed || !JsonReader(text, outline).Read()) YamlReader(text, outline = {}).Read();
  } catch (const SyntaxError& error) {
    const int line = std::max(error.mark.line, 0) + 1;
    if (extent == Extent::kWhole || error.mark.pos < std::ssize(text) / 2)
      return Fail("line {}: {}{}", line, error.msg, LikelyCause(text, line));
  }
  return std::move(outline.documents);
}

std::string JsonToYaml(std::string_view json) {
  std::string yaml;
  AppendYaml(JsonDocument(json).root(), 0, yaml);
  return yaml;
}

}  // namespace allot
