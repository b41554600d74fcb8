#include "operator/install/schema.h"

#include <algorithm>
#include <set>

#include "operator/base/embedded.h"
#include "operator/base/text.h"
#include "operator/install/pattern.h"

namespace allot::install {
namespace {

const Json& SchemaDocument() {
  static const Json document = Json::parse(ChartFiles().at("values.schema.json"));
  return document;
}

bool IsKeyword(const std::string& word) {
  static const std::set<std::string> keywords{
      "$schema", "definitions", "description", "type",    "enum",    "properties", "additionalProperties",
      "items",   "pattern",     "minLength",   "minimum", "maximum", "minItems"};
  return keywords.contains(word);
}

bool HasType(const Json& value, const std::string& type) {
  return type == "integer" ? value.is_number_integer() : type == value.type_name();
}

std::string TypeInWords(const std::string& type) {
  static const std::map<std::string, std::string> words{{"boolean", "true or false"},
                                                        {"integer", "a whole number"},
                                                        {"string", "text"},
                                                        {"array", "a list"},
                                                        {"object", "a map, set key by key"}};
  return words.contains(type) ? words.at(type) : "a " + type;
}

// A template may print a value unquoted, where a line end would start another field.
bool IsOneShortLine(const std::string& text) {
  return text.size() <= kLongestSearchedText &&
         std::ranges::none_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

std::string Under(const std::string& path, const std::string& key) {
  return path.empty() ? key : path + "." + key;
}

}  // namespace

Schema::Schema(const Json& node) : node_(&node) {
  if (const std::string reference = StringOf(Dig(node, "$ref")); !reference.empty())
    node_ = &SchemaDocument().at(Json::json_pointer(reference.substr(1)));
}

Schema Schema::OfChart() { return Schema(SchemaDocument()); }

Schema Schema::Member(const std::string& key) const {
  return Schema(Declares(key) ? Dig(*node_, "properties", key) : Dig(*node_, "additionalProperties"));
}

Schema Schema::Item() const { return Schema(Dig(*node_, "items")); }
bool Schema::Declares(const std::string& key) const { return Dig(*node_, "properties").contains(key); }
std::string Schema::type() const { return StringOf(Dig(*node_, "type")); }
bool Schema::free_form() const { return type() == "object" && !node_->contains("properties"); }

Result<> Schema::Check(const Json& value, const std::string& path) const {
  if (*node_ == false)
    return Fail("the chart has no value {}; did you mean {}?", Quote(path), NearestPath(path));
  if (value.is_null() || !node_->is_object()) return {};
  for (const auto& keyword : node_->items()) {
    if (!IsKeyword(keyword.key()))
      return Fail("allot install does not know the schema keyword {}", keyword.key());
  }
  if (const std::string wanted = Unmet(value); !wanted.empty())
    return Fail("{} is {}: it must be {}", path, Quote(value.is_string() ? StringOf(value) : value.dump()),
                wanted);
  if (!value.is_structured()) return {};
  for (const auto& [key, member] : value.items()) {
    Result<> checked = value.is_object() ? Member(key).Check(member, Under(path, key))
                                         : Item().Check(member, fmt::format("{}[{}]", path, key));
    if (!checked) return checked;
  }
  return {};
}

std::string Schema::Unmet(const Json& value) const {
  const Json& rules = *node_;
  if (rules.contains("type") &&
      std::ranges::none_of(rules["type"], [&](const Json& type) { return HasType(value, type); })) {
    return TypeInWords(rules["type"].front());
  }
  if (rules.contains("enum") && std::count(rules["enum"].begin(), rules["enum"].end(), value) == 0) {
    std::vector<std::string> choices;
    for (const Json& choice : rules["enum"])
      choices.push_back(choice.is_string() ? StringOf(choice) : choice.dump());
    return "one of " + Join(choices, ", ");
  }
  if (value.is_number()) {
    if (value < rules.value("minimum", value)) return "at least " + rules["minimum"].dump();
    if (value > rules.value("maximum", value)) return "at most " + rules["maximum"].dump();
  }
  if (const std::size_t least = rules.value("minItems", 0); value.is_array() && value.size() < least)
    return fmt::format("a list of at least {}", least);
  if (!value.is_string()) return {};
  const std::string text = value;
  if (!IsOneShortLine(text)) return fmt::format("one line of at most {} bytes", kLongestSearchedText);
  if (const std::size_t least = rules.value("minLength", 0); text.size() < least)
    return least == 1 ? "something, not empty" : fmt::format("at least {} characters long", least);
  if (rules.contains("pattern") && !FindPattern(rules["pattern"], text))
    return rules.value("description", "like " + StringOf(rules["pattern"]));
  return {};
}

void Schema::ListPaths(const std::string& prefix, std::vector<std::string>& paths) const {
  for (const auto& property : Dig(*node_, "properties").items()) {
    paths.push_back(Under(prefix, property.key()));
    Member(property.key()).ListPaths(Under(prefix, property.key()), paths);
  }
}

std::string Schema::NearestPath(const std::string& path) {
  std::vector<std::string> paths;
  OfChart().ListPaths({}, paths);
  const std::string typed = Lower(path.substr(0, 64));
  return std::ranges::min(paths, {}, [&typed](const std::string& known) {
    return std::min(Distance(typed, Lower(known)), Distance("settings." + typed, Lower(known)));
  });
}

}  // namespace allot::install
