#include "test/harness/support/json_tree.h"

#include <algorithm>
#include <stdexcept>

#include "operator/base/json_writer.h"
#include "operator/base/text.h"

namespace allot::test {
namespace {

// The last step of a JSON pointer.
std::string LastKey(std::string_view pointer) {
  std::string key(pointer.substr(pointer.rfind('/') + 1));
  for (std::size_t at = key.find('~'); at != std::string::npos; at = key.find('~', at + 1))
    key.replace(at, 2, key[at + 1] == '1' ? "/" : "~");
  return key;
}

std::size_t IndexOf(std::string_view key) { return ParseInt(key).value_or(-1); }

std::string_view ParentOf(std::string_view pointer) { return pointer.substr(0, pointer.rfind('/')); }

}  // namespace

JsonDocument MustParse(std::string_view json) {
  JsonDocument document(json);
  if (!document.error().empty()) throw std::invalid_argument("not JSON: " + std::string(json));
  return document;
}

JsonTree::Fields& JsonTree::fields() {
  if (auto* fields = std::get_if<Fields>(&value_)) return *fields;
  const JsonView view = Unopened();
  Fields& fields = value_.emplace<Fields>();
  for (const auto& [key, value] : view.Fields()) fields.emplace_hint(fields.end(), key, value);
  return fields;
}

JsonTree::Items& JsonTree::items() {
  if (auto* items = std::get_if<Items>(&value_)) return *items;
  const JsonView view = Unopened();
  Items& items = value_.emplace<Items>();
  for (const JsonView item : view.Items()) items.emplace_back(item);
  return items;
}

JsonView JsonTree::Unopened() const {
  return std::holds_alternative<JsonView>(value_) ? std::get<JsonView>(value_) : JsonView();
}

bool JsonTree::IsArray() const { return std::holds_alternative<Items>(value_) || Unopened().IsArray(); }
bool JsonTree::IsObject() const { return std::holds_alternative<Fields>(value_) || Unopened().IsObject(); }

bool JsonTree::IsEmpty() { return IsArray() ? items().empty() : fields().empty(); }

JsonTree& JsonTree::At(std::string_view pointer) {
  if (pointer.empty()) return *this;
  if (!pointer.starts_with('/')) throw std::invalid_argument("not a JSON pointer: " + std::string(pointer));
  JsonTree& parent = At(ParentOf(pointer));
  const std::string key = LastKey(pointer);
  return parent.IsArray() ? parent.items().at(IndexOf(key)) : parent.fields().at(key);
}

JsonTree& JsonTree::Merge(JsonView merge_patch) {
  if (!merge_patch.IsObject()) return *this = merge_patch;
  Fields& mine = fields();
  for (const auto& [key, value] : merge_patch.Fields())
    value ? void(mine[std::string(key)].Merge(value)) : void(mine.erase(std::string(key)));
  return *this;
}

JsonTree& JsonTree::Patch(JsonView json_patch) {
  for (const JsonView step : json_patch.Items()) {
    const std::string_view op = step["op"].View();
    const std::string_view path = step["path"].View();
    if (op == "test" && At(path).Dump() == JsonTree(step["value"]).Dump()) continue;
    JsonTree& parent = At(ParentOf(path));
    const std::string key = LastKey(path);
    if (!(op == "add" ? parent.Add(key, step["value"]) : op == "remove" && parent.Remove(key)))
      throw std::invalid_argument("cannot apply " + step.Dump());
  }
  return *this;
}

bool JsonTree::Add(const std::string& key, JsonView value) {
  if (IsObject()) fields()[key] = value;
  if (!IsArray()) return IsObject();
  const std::size_t index = key == "-" ? items().size() : IndexOf(key);
  if (index > items().size()) return false;
  items().insert(items().begin() + index, value);
  return true;
}

bool JsonTree::Remove(const std::string& key) {
  if (!IsArray()) return fields().erase(key) > 0;
  if (IndexOf(key) >= items().size()) return false;
  items().erase(items().begin() + IndexOf(key));
  return true;
}

// JsonWriter would copy every string byte by byte, and few need an escape.
struct JsonTree::Printer {
  void operator()(const JsonTree& tree) { std::visit(*this, tree.value_); }
  void operator()(const std::string& text) { Text(text); }
  void operator()(std::int64_t number) { out += std::to_string(number); }
  void operator()(const Fields& fields) { List('{', fields, '}'); }
  void operator()(const Items& items) { List('[', items, ']'); }

  void operator()(JsonView view) {
    if (view.IsString()) return Text(view.View());
    if (view.IsArray()) return List('[', view.Items(), ']');
    if (!view.IsObject()) return void(out += view.Dump());
    std::vector<JsonView::Field> fields;
    fields.reserve(view.Size());
    for (const JsonView::Field& field : view.Fields()) fields.push_back(field);
    std::ranges::sort(fields, {}, &JsonView::Field::first);
    List('{', fields, '}');
  }

  template <typename Key, typename Value>
  void operator()(const std::pair<Key, Value>& field) {
    Text(field.first);
    out += ':';
    (*this)(field.second);
  }

  void Text(std::string_view text) {
    if (std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; }))
      return void(out += JsonWriter(2 * text.size()).Text(text).Done());
    (out += '"').append(text) += '"';
  }

  void List(char open, const auto& entries, char close) {
    out += open;
    for (bool first = true; const auto& entry : entries) {
      if (!std::exchange(first, false)) out += ',';
      (*this)(entry);
    }
    out += close;
  }

  std::string out;
};

std::string JsonTree::Dump() const {
  Printer print;
  print.out.reserve(1000);
  print(*this);
  return std::move(print.out);
}

}  // namespace allot::test
