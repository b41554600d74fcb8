#include "operator/backends/dra/cel.h"

#include <algorithm>
#include <regex>

#include "operator/base/text.h"

namespace allot::cel {
namespace {

using Kind = Expression::Kind;

struct Quantity {
  std::int64_t units = 0;
};
// `device`, one of its two maps, or one domain of that.
struct Place {
  std::string map;
  std::optional<std::string> domain;
};
struct Value;
using List = std::vector<Value>;
struct Value : std::variant<bool, std::int64_t, std::string, DraDevice::Version, Quantity, Place, List> {
  using variant::variant;
};

template <typename T>
std::optional<std::pair<T, T>> Both(const Value& a, const Value& b) {
  const T* first = std::get_if<T>(&a);
  const T* second = std::get_if<T>(&b);
  return first != nullptr && second != nullptr ? std::optional(std::pair(*first, *second)) : std::nullopt;
}

// Major, minor, patch, and one unless it is a pre-release.
std::vector<std::int64_t> RankOf(const DraDevice::Version& version) {
  const std::string_view text = Split(version.text, '+').front();
  std::vector<std::int64_t> rank;
  for (const std::string_view number : Split(Split(text, '-').front(), '.'))
    rank.push_back(ParseInt(number).value_or(0));
  rank.resize(3);
  rank.push_back(text.find('-') == std::string_view::npos ? 1 : 0);
  return rank;
}

Result<std::strong_ordering> Compare(const Value& a, const Value& b) {
  if (const auto both = Both<bool>(a, b)) return both->first <=> both->second;
  if (const auto both = Both<std::int64_t>(a, b)) return both->first <=> both->second;
  if (const auto both = Both<std::string>(a, b)) return both->first <=> both->second;
  if (const auto both = Both<Quantity>(a, b)) return both->first.units <=> both->second.units;
  if (const auto both = Both<DraDevice::Version>(a, b)) return RankOf(both->first) <=> RankOf(both->second);
  return Fail("values of different types are compared");
}

bool Equal(const Value& a, const Value& b) { return Compare(a, b) == std::strong_ordering::equal; }

Result<Value> Matches(const std::string& text, std::string_view pattern) {
  constexpr std::string_view kAnyCase = "(?i)";
  const bool any_case = pattern.starts_with(kAnyCase);
  pattern.remove_prefix(any_case ? kAnyCase.size() : 0);
  try {
    return std::regex_search(
        text, std::regex(std::string(pattern), any_case ? std::regex::icase : std::regex::ECMAScript));
  } catch (const std::regex_error&) {
    return Fail("the pattern {} is not understood", Quote(pattern));
  }
}

Result<Value> Apply(const std::string& name, const Value& only) {
  if (const auto* truth = std::get_if<bool>(&only); truth != nullptr && name == "!") return !*truth;
  if (const auto* version = std::get_if<DraDevice::Version>(&only)) {
    if (name == "major" || name == "minor" || name == "patch")
      return RankOf(*version)[name == "major" ? 0 : name == "minor" ? 1 : 2];
  }
  if (const auto* quantity = std::get_if<Quantity>(&only); quantity != nullptr && name == "asInteger")
    return quantity->units;
  if (const auto* text = std::get_if<std::string>(&only)) {
    if (name == "lowerAscii") return Lower(*text);
    if (name == "size") return std::int64_t{std::ssize(*text)};
    if (name == "semver") return DraDevice::Version{*text};
    if (const auto units = ParseQuantity(*text); units && name == "quantity") return Quantity{*units};
  }
  return Fail("Allot cannot evaluate {}() on that value", name);
}

Result<Value> Apply(const std::string& name, const Value& a, const Value& b) {
  if (name == "==" || name == "!=") return Equal(a, b) == (name == "==");
  if (const auto* list = std::get_if<List>(&b); list != nullptr && name == "in")
    return std::ranges::any_of(*list, [&a](const Value& item) { return Equal(a, item); });
  if (const auto texts = Both<std::string>(a, b)) {
    const auto& [text, part] = *texts;
    if (name == "startsWith") return text.starts_with(part);
    if (name == "endsWith") return text.ends_with(part);
    if (name == "contains") return text.find(part) != std::string::npos;
    if (name == "matches") return Matches(text, part);
  }
  return Compare(a, b).and_then([&name](std::strong_ordering order) -> Result<Value> {
    if (name == "<" || name == "isLessThan") return order < 0;
    if (name == ">" || name == "isGreaterThan") return order > 0;
    if (name == "<=") return order <= 0;
    if (name == ">=") return order >= 0;
    if (name == "compareTo") return std::int64_t{order < 0 ? -1 : order > 0 ? 1 : 0};
    return Fail("Allot cannot evaluate {}() on those values", name);
  });
}

class Evaluator {
 public:
  explicit Evaluator(const DraDevice& device) : device_(device) {}

  Result<bool> Truth(const Expression& expression) {
    return Of(expression).and_then([](const Value& value) -> Result<bool> {
      if (const bool* truth = std::get_if<bool>(&value)) return *truth;
      return Fail("a value is neither true nor false");
    });
  }

 private:
  Result<Value> Of(const Expression& expression) {
    const auto& [kind, text, operands] = expression;
    switch (kind) {
      case Kind::kNumber: return ParseInt(text).value_or(0);
      case Kind::kText: return text;
      case Kind::kName: return Named(text);
      case Kind::kField:
        return Of(operands.front()).and_then([&](const Value& of) { return Member(of, text); });
      case Kind::kCall: break;
    }
    if (text == "&&" || text == "||") return Decide(operands, /*decisive=*/text == "||");
    if (text == "?") return Truth(operands[0]).and_then([&](bool yes) { return Of(operands[yes ? 1 : 2]); });
    if (text == "has" && operands.size() == 1 && operands[0].kind == Kind::kField) {
      return Of(operands[0].operands.front()).map([&](const Value& of) -> Value {
        return Member(of, operands[0].text).has_value();
      });
    }
    if (text == "bind" && operands.size() == 4) return Bind(operands[1].text, operands[2], operands[3]);
    return Call(text, operands);
  }

  Result<Value> Call(const std::string& name, const std::vector<Expression>& operands) {
    List values;
    for (const Expression& operand : operands) {
      Result<Value> value = Of(operand);
      if (!value) return value;
      values.push_back(*std::move(value));
    }
    if (name == "[") return values;
    if (values.size() == 1) return Apply(name, values[0]);
    if (values.size() != 2) return Fail("Allot cannot evaluate {}()", name);
    const auto* key = std::get_if<std::string>(&values[name == "in" ? 0 : 1]);
    if (key != nullptr && name == "[]") return Member(values[0], *key);
    if (const auto* place = std::get_if<Place>(&values[1]);
        key != nullptr && name == "in" && place != nullptr && place->domain)
      return Member(*place, *key).has_value();
    return Apply(name, values[0], values[1]);
  }

  // An error counts only if no other operand settles the matter.
  Result<Value> Decide(const std::vector<Expression>& operands, bool decisive) {
    Result<Value> otherwise = !decisive;
    for (const Expression& operand : operands) {
      const Result<bool> truth = Truth(operand);
      if (truth == decisive) return decisive;
      if (!truth) otherwise = Fail(truth);
    }
    return otherwise;
  }

  Result<Value> Bind(const std::string& name, const Expression& value, const Expression& body) {
    Result<Value> result = Of(value);
    // Lists of lists could double in size with each.
    if (result && std::holds_alternative<List>(*result)) return Fail("Allot cannot bind a list to a name");
    bound_.emplace_back(name, std::move(result));
    result = Of(body);
    bound_.pop_back();
    return result;
  }

  [[nodiscard]] Result<Value> Named(const std::string& name) const {
    for (auto binding = bound_.rbegin(); binding != bound_.rend(); ++binding) {
      if (binding->first == name) return binding->second;
    }
    if (name == "true" || name == "false") return name == "true";
    if (name == "device") return Place();
    return Fail("there is no {}", Quote(name));
  }

  // Every domain is there, if only empty.
  [[nodiscard]] Result<Value> Member(const Value& of, const std::string& name) const {
    const Place* place = std::get_if<Place>(&of);
    if (place != nullptr && place->map.empty()) {
      if (name == "driver") return device_.driver;
      if (name == "allowMultipleAllocations") return device_.shareable;
      if (name == "attributes" || name == "capacity") return Place{name};
    } else if (place != nullptr) {
      if (!place->domain) return Place{place->map, name};
      const std::string key = *place->domain == device_.driver ? name : KeyOf(*place->domain, name);
      if (place->map == "capacity" && device_.capacities.contains(key))
        return Quantity{device_.capacities.at(key).value};
      if (place->map == "attributes" && device_.attributes.contains(key))
        return std::visit([](const auto& attribute) { return Value(attribute); }, device_.attributes.at(key));
    }
    return Fail("there is no {}", Quote(name));
  }

  const DraDevice& device_;
  std::vector<std::pair<std::string, Result<Value>>> bound_;
};

}  // namespace

Result<bool> Selects(const Expression& selector, const DraDevice& device) {
  return Evaluator(device).Truth(selector);
}

}  // namespace allot::cel
