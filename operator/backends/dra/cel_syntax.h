#pragma once

#include <string>
#include <vector>

#include "operator/base/result.h"

namespace allot::cel {

struct Expression {
  enum class Kind { kNumber, kText, kName, kField, kCall };

  Kind kind = Kind::kName;
  // For a call: the function, or an operator such as "&&", "?", "[]" for an index or "[" for a list.
  std::string text;
  std::vector<Expression> operands;  // A method's receiver is the first.
};

// Kubernetes' Common Expression Language, less floating point, maps and bytes. Nesting is limited.
[[nodiscard]] Result<Expression> Parse(std::string_view source);

}  // namespace allot::cel
