#include "operator/model/labels.h"

#include <algorithm>

#include "operator/base/text.h"

namespace allot {

void Labels::Add(std::string_view key, std::string_view value) {
  packed_.append(key).append("=").append(value).append(",");
}

std::optional<std::string_view> Labels::Find(std::string_view key) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    const std::string_view label = rest.substr(0, rest.find(','));
    if (label.starts_with(key) && label.substr(key.size()).starts_with('='))
      return label.substr(key.size() + 1);
    rest.remove_prefix(label.size() + 1);
  }
  return std::nullopt;
}

bool Selector::Matches(const Labels& labels) const {
  return std::ranges::all_of(requirements, [&labels](const Requirement& requirement) {
    const auto value = labels.Find(requirement.key);
    const bool listed = value && std::ranges::count(requirement.values, *value) > 0;
    switch (requirement.op) {
      case Operator::kIn: return listed;
      case Operator::kNotIn: return !listed;
      case Operator::kExists: return value.has_value();
      case Operator::kDoesNotExist: return !value;
      case Operator::kGreater:
      case Operator::kLess: break;
    }
    const auto number = ParseInt(value.value_or(""));
    const auto bound = requirement.values.empty() ? std::nullopt : ParseInt(requirement.values.front());
    return number && bound && (requirement.op == Operator::kGreater ? *number > *bound : *number < *bound);
  });
}

}  // namespace allot
