#include "operator/install/template_functions.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/text.h"
#include "operator/install/pattern.h"

namespace allot::install {
namespace {

const Json::array_t& AsList(const Json& value) { return value.get_ref<const Json::array_t&>(); }
const std::string& AsText(const Json& value) { return value.get_ref<const std::string&>(); }

template <typename Predicate>
Json ListWithout(const Json& list, Predicate unwanted) {
  Json::array_t items = AsList(list);
  std::erase_if(items, unwanted);
  return items;
}

Json Dict(const Arguments& a) {
  Json map = Json::object();
  for (std::size_t i = 0; i < a.size(); i += 2) map[AsText(a[i])] = a.at(i + 1);
  return map;
}

Json Index(const Arguments& a) {
  return a.at(1).is_string() ? Dig(a[0], a[1]) : a[0].at(a[1].get<std::size_t>());
}

// dig KEY... DEFAULT MAP
Json DigOr(const Arguments& a) {
  const Json* value = &a.at(a.size() - 1);
  for (std::size_t i = 0; i + 2 < a.size(); ++i) value = &Dig(*value, a[i]);
  return value->is_null() ? a.at(a.size() - 2) : *value;
}

// What `map` has wins, unless it is empty.
Json Merged(Json map, const Json& other) {
  for (const auto& [key, value] : other.items()) {
    Json& own = map[key];
    if (!IsTruthy(own)) {
      own = value;
    } else if (own.is_object() && value.is_object()) {
      own = Merged(own, value);
    }
  }
  return map;
}

Json WithMember(const Arguments& a) {
  Json map = a.at(0);
  map[AsText(a.at(1))] = a.at(2);
  return map;
}

Json Appended(const Arguments& a) {
  Json list = AsList(a.at(0));
  list.push_back(a.at(1));
  return list;
}

Json Joined(const Arguments& a) {
  std::vector<std::string> parts;
  for (const Json& item : a.at(1)) parts.push_back(Printed(item));
  return Join(parts, AsText(a[0]));
}

Json SplitAt(const Arguments& a) {
  if (AsText(a.at(0)).size() != 1) throw std::invalid_argument("the separator must be one character");
  return Split(AsText(a.at(1)), AsText(a[0]).front());
}

std::string Indented(const Arguments& a) {
  const std::string margin(a.at(0).get<std::size_t>(), ' ');
  std::string text = margin;
  for (const char c : AsText(a.at(1))) text.append(1, c).append(c == '\n' ? margin : "");
  return text;
}

Json Title(const Arguments& a) {
  std::string text = a.at(0);
  bool starts_word = true;
  for (char& c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::exchange(starts_word, std::isalnum(byte) == 0 && c != '_')) c = std::toupper(byte);
  }
  return text;
}

Json Print(const Arguments& a) {
  std::string text;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (i > 0 && !a[i - 1].is_string() && !a[i].is_string()) text += ' ';
    text += Printed(a[i]);
  }
  return text;
}

Json Printf(const Arguments& a) {
  const std::vector<std::string_view> parts = Split(AsText(a.at(0)), '%');
  std::string text(parts.front());
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i].find_first_of("sdtv") != 0) throw std::invalid_argument("the verbs are %s, %d, %t and %v");
    text.append(Printed(a.at(i))).append(parts[i].substr(1));
  }
  return text;
}

}  // namespace

bool IsTruthy(const Json& value) {
  return value.is_structured() ? !value.empty()
                               : !value.is_null() && value != false && value != 0 && value != "";
}

std::string Printed(const Json& value) {
  if (value.is_structured()) throw std::invalid_argument("a list or a map cannot be printed as it is");
  return value.is_string() || value.is_null() ? StringOf(value) : value.dump();
}

const Functions& PureFunctions() {
  using A = const Arguments&;
  static const Functions functions{
      // Logic.
      {"not", [](A a) { return !IsTruthy(a.at(0)); }},
      {"eq", [](A a) { return std::count(a.begin(), a.end(), a.at(0)) > 1; }},
      {"ne", [](A a) { return a.at(0) != a.at(1); }},
      {"default", [](A a) { return IsTruthy(a.at(1)) ? a[1] : a[0]; }},
      {"ternary", [](A a) { return a.at(2).get<bool>() ? a[0] : a[1]; }},
      // Lists.
      {"list", [](A a) { return a; }},
      {"first", [](A a) { return AsList(a.at(0)).empty() ? Json() : a[0].front(); }},
      {"last", [](A a) { return AsList(a.at(0)).empty() ? Json() : a[0].back(); }},
      {"rest", [](A a) { return AsList(a.at(0)).empty() ? Json() : Json(a[0].begin() + 1, a[0].end()); }},
      {"append", Appended},
      {"compact", [](A a) { return ListWithout(a.at(0), std::not_fn(IsTruthy)); }},
      {"without",
       [](A a) {
         return ListWithout(a.at(0),
                            [&](const Json& item) { return std::count(a.begin() + 1, a.end(), item) > 0; });
       }},
      // Maps.
      {"dict", Dict},
      {"index", Index},
      {"dig", DigOr},
      {"hasKey", [](A a) { return a.at(0).contains(AsText(a.at(1))); }},
      {"deepCopy", [](A a) { return a.at(0); }},
      {"merge", [](A a) { return Merged(a.at(0), a.at(1)); }},
      {"set", WithMember},
      // Text.
      {"print", Print},
      {"printf", Printf},
      {"quote", [](A a) { return a.at(0).is_null() ? "" : Json(Printed(a[0])).dump(); }},
      {"trim", [](A a) { return Trim(AsText(a.at(0))); }},
      {"title", Title},
      {"nindent", [](A a) { return "\n" + Indented(a); }},
      {"join", Joined},
      {"splitList", SplitAt},
      {"regexMatch", [](A a) { return FindPattern(a.at(0), a.at(1)).has_value(); }},
      {"regexFind", [](A a) { return FindPattern(a.at(0), a.at(1)).value_or(""); }},
      {"sha256sum", [](A a) { return Sha256Hex(AsText(a.at(0))); }},
      {"toJson", [](A a) { return a.at(0).dump(); }},
      {"toYaml", [](A a) { return std::string(Trim(JsonToYaml(a.at(0).dump()))); }},
  };
  return functions;
}

}  // namespace allot::install
