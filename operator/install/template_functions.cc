#include "operator/install/template_functions.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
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

Json SplitAt(const Arguments& a) {
  if (AsText(a.at(0)).size() != 1) throw std::invalid_argument("the separator must be one character");
  return Split(AsText(a.at(1)), AsText(a[0]).front());
}

Json IndentedOnNewLine(const Arguments& a) {
  const std::string line_start = "\n" + std::string(a.at(0).get<std::size_t>(), ' ');
  return line_start + boost::replace_all_copy(AsText(a.at(1)), "\n", line_start);
}

// Of a single word.
Json Title(const Arguments& a) {
  const std::string& word = AsText(a.at(0));
  return static_cast<char>(std::toupper(static_cast<unsigned char>(word.at(0)))) + word.substr(1);
}

Json Print(const Arguments& a) {
  std::string text;
  for (const Json& part : a) text += AsText(part);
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
  if (value.is_string()) return !value.get_ref<const std::string&>().empty();
  return !value.empty() && value != false && value != 0;
}

std::string Printed(const Json& value) {
  if (value.is_structured()) throw std::invalid_argument("a list or a map cannot be printed as it is");
  return value.is_string() || value.is_null() ? StringOf(value) : value.dump();
}

const Functions& PureFunctions() {
  using A = const Arguments&;
  static const Functions functions{
      // Logic. The first two are called only if no argument has settled the matter.
      {"and", [](A a) { return a.at(a.size() - 1); }},
      {"or", [](A a) { return a.at(a.size() - 1); }},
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
      {"index", [](A a) { return AsList(a.at(0)).at(a.at(1).get<std::size_t>()); }},
      {"has", [](A a) { return std::ranges::count(AsList(a.at(1)), a.at(0)) > 0; }},
      {"append", Appended},
      {"compact", [](A a) { return ListWithout(a.at(0), std::not_fn(IsTruthy)); }},
      {"without",
       [](A a) {
         return ListWithout(a.at(0),
                            [&](const Json& item) { return std::count(a.begin() + 1, a.end(), item) > 0; });
       }},
      // Maps.
      {"dict", Dict},
      {"dig", DigOr},
      {"deepCopy", [](A a) { return a.at(0); }},
      {"merge", [](A a) { return Merged(a.at(0), a.at(1)); }},
      {"set", WithMember},
      // Text.
      {"print", Print},
      {"printf", Printf},
      {"quote", [](A a) { return a.at(0).is_null() ? "" : Json(Printed(a[0])).dump(); }},
      {"trim", [](A a) { return Trim(AsText(a.at(0))); }},
      {"title", Title},
      {"nindent", IndentedOnNewLine},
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
