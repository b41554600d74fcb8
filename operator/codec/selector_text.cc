#include "operator/codec/selector_text.h"

#include <algorithm>
#include <optional>

#include "operator/base/text.h"

namespace allot {
namespace {

bool IsSelectorKey(std::string_view key) {
  const std::size_t slash = key.find('/');
  return slash != 0 && IsLabelName(slash == std::string_view::npos ? key : key.substr(slash + 1));
}

std::optional<Selector::Requirement> ParseSelectorTerm(std::string_view term) {
  using enum Selector::Operator;
  if (term.starts_with('!')) return Selector::Requirement{std::string(Trim(term.substr(1))), kDoesNotExist};
  const std::string key(term.substr(0, term.find_first_of(" \t=!<>(")));
  const std::string_view rest = Trim(term.substr(key.size()));
  if (rest.empty()) return Selector::Requirement{key, kExists};
  for (const auto& [sign, op] : {std::pair<std::string_view, Selector::Operator>("==", kIn),
                                 {"=", kIn},
                                 {"!=", kNotIn},
                                 {">", kGreater},
                                 {"<", kLess}}) {
    if (rest.starts_with(sign))
      return Selector::Requirement{key, op, {std::string(Trim(rest.substr(sign.size())))}};
  }
  const std::size_t open = rest.find('(');
  const std::string_view word = Trim(rest.substr(0, open));
  if (open == std::string_view::npos || !rest.ends_with(')') || (word != "in" && word != "notin"))
    return std::nullopt;
  Selector::Requirement set{key, word == "in" ? kIn : kNotIn};
  for (const std::string_view value : Split(rest.substr(open + 1, rest.size() - open - 2), ','))
    set.values.emplace_back(Trim(value));
  return set;
}

}  // namespace

Result<Selector> ParseSelector(std::string_view text) {
  Selector selector;
  if (Trim(text).empty()) return selector;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = text.find_first_of(",(", start);
    if (end != std::string_view::npos && text[end] == '(') end = text.find(',', text.find(')', end));
    end = std::min(end, text.size());
    const std::string_view term = Trim(text.substr(start, end - start));
    const std::optional<Selector::Requirement> parsed = ParseSelectorTerm(term);
    const auto is_value = [&parsed](const std::string& value) {
      const bool ordered =
          parsed->op == Selector::Operator::kGreater || parsed->op == Selector::Operator::kLess;
      return ordered ? ParseInt(value).has_value() : value.empty() || IsLabelName(value);
    };
    if (!parsed || !IsSelectorKey(parsed->key) || !std::ranges::all_of(parsed->values, is_value))
      return Fail("{} is none of KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY and !KEY",
                  Quote(term));
    selector.requirements.push_back(*parsed);
  }
  return selector;
}

}  // namespace allot
