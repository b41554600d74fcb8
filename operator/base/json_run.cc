#include <algorithm>
#include <deque>

#include "operator/base/document_formats.h"
#include "operator/base/json.h"
#include "operator/base/text.h"

namespace allot::internal {
namespace {

// Finds where each value ends, and whether JsonDocument will take it, in one pass that builds no tree.
// simdjson alone would not do: it names no line, and lets duplicate keys through.
class JsonScanner {
 public:
  explicit JsonScanner(std::string_view text) : rest_(text) {}

  std::optional<Result<std::vector<Document>>> Run() {
    std::vector<Document> documents;
    while (SkipSpace(), !rest_.empty()) {
      start_ = rest_;
      document_ = {.line = line_};
      if (!Value(0, ""))
        return LooksLikeYaml() ? std::nullopt : std::optional(Fail("line {}: {}", line_, problem_));
      document_.json = Since(start_);
      if (document_.json.size() > kSmallDocumentBytes) document_.key_lines.clear();
      if (document_.json != "null") documents.push_back(std::move(document_));
    }
    return documents;
  }

 private:
  struct Key {
    std::string_view name;
    int line;
  };
  // A value's dotted path, if the lines of its keys are wanted.
  using Path = std::optional<std::string>;

  [[nodiscard]] bool LooksLikeYaml() const {
    return !saw_key_ || rest_.starts_with('#') || rest_.starts_with("---");
  }

  [[nodiscard]] std::string_view Since(std::string_view mark) const {
    return mark.substr(0, mark.size() - rest_.size());
  }

  bool Reject(std::string problem) {
    problem_ = std::move(problem);
    return false;
  }

  bool Expected(std::string_view what) {
    const std::string found =
        rest_.empty() ? "the end of the text" : Quote(rest_.substr(0, rest_.find('\n')));
    return Reject(fmt::format("expected {}, found {}", what, found));
  }

  void SkipSpace() {
    for (; !rest_.empty(); rest_.remove_prefix(1)) {
      const char c = rest_.front();
      if (c == '\n') ++line_;
      if (c != ' ' && c != '\n' && c != '\t' && c != '\r') return;
    }
  }

  bool Take(char c) {
    SkipSpace();
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool Value(int depth, const Path& path) {
    if (depth > kDeepestDocument) return Reject(TooDeep());
    if (Take('{')) return Object(depth, path);
    if (Take('[')) return Array(depth);
    return rest_.starts_with('"') ? String() : Literal();
  }

  bool Array(int depth) {
    if (Take(']')) return true;
    const bool holds_items = depth == 0 || (depth == 1 && !keys_.empty() && keys_.back().name == "items");
    do {
      SkipSpace();
      if (holds_items) document_.item_lines.push_back(line_);
      if (!Value(depth + 1, std::nullopt)) return false;
    } while (Take(','));
    return Take(']') || Expected("',' or ']'");
  }

  bool Object(int depth, const Path& path) {
    if (Take('}')) return true;
    const std::size_t first = keys_.size();
    do {
      if (!ReadKey()) return false;
      if (!Value(depth + 1, depth < kKeyLineLevels ? NoteKeyLine(path) : std::nullopt)) return false;
    } while (Take(','));
    return (Take('}') || Expected("',' or '}'")) && PopDistinctKeys(first);
  }

  bool ReadKey() {
    SkipSpace();
    const std::string_view mark = rest_;
    if (!rest_.starts_with('"')) return Expected("a quoted key");
    if (!String()) return false;
    const std::string_view quoted = Since(mark);
    std::string_view name = quoted.substr(1, quoted.size() - 2);
    if (name.find('\\') != std::string_view::npos)
      name = unescaped_.emplace_back(JsonDocument(quoted).root().View());
    keys_.push_back({name, line_});
    saw_key_ = true;
    return Take(':') || Expected("':'");
  }

  Path NoteKeyLine(const Path& parent) {
    if (!parent || Since(start_).size() > kSmallDocumentBytes) return std::nullopt;
    const std::string path = *parent + std::string(keys_.back().name);
    document_.key_lines.emplace(path, keys_.back().line);
    return path + ".";
  }

  bool PopDistinctKeys(std::size_t first) {
    const std::span keys = std::span(keys_).subspan(first);
    std::ranges::sort(keys, {},
                      [](const Key& key) { return std::tuple(key.name.size(), key.name, key.line); });
    if (const auto twin = std::ranges::adjacent_find(keys, {}, &Key::name); twin != keys.end()) {
      line_ = std::next(twin)->line;
      return Reject(fmt::format("duplicate key {}, first on line {}", Quote(twin->name), twin->line));
    }
    keys_.resize(first);
    return true;
  }

  bool String() {
    bool plain = true;
    for (std::size_t i = 1; i < rest_.size() && rest_[i] != '\n'; ++i) {
      const char c = rest_[i];
      if (c == '"') return Token(i + 1, plain) || Reject("a string has a bad escape or a control character");
      if (c == '\\') ++i;
      if (c == '\\' || static_cast<unsigned char>(c) < 0x20) plain = false;
    }
    return Reject("a string has no closing quote");
  }

  bool Literal() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(",]} \t\r\n"));
    const bool plain = word == "true" || word == "false" || word == "null" || word == "0" ||
                       (ParseInt(word) && word.front() > '0');
    return Token(word.size(), plain) || Expected("a value");
  }

  // Takes a scalar. simdjson judges those that are not plainly valid.
  bool Token(std::size_t length, bool plain) {
    if (!plain && !JsonDocument(rest_.substr(0, length)).error().empty()) return false;
    rest_.remove_prefix(length);
    return true;
  }

  std::string_view rest_;
  std::string_view start_;
  int line_ = 1;
  Document document_;
  std::vector<Key> keys_;  // Of all open objects.
  std::deque<std::string> unescaped_;
  bool saw_key_ = false;
  std::string problem_;
};

}  // namespace

std::optional<Result<std::vector<Document>>> ParseJsonRun(std::string_view text) {
  return JsonScanner(text).Run();
}

}  // namespace allot::internal
