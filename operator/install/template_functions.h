#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "operator/install/json.h"

namespace allot::install {

using Arguments = std::vector<Json>;
// Throws if the arguments do not suit it.
using Functions = std::map<std::string, std::function<Json(const Arguments&)>>;

// Those of Go's and Sprig's functions that the chart uses, and that depend only on their arguments.
[[nodiscard]] const Functions& PureFunctions();

// As `if` sees it: not null, false, zero or empty.
[[nodiscard]] bool IsTruthy(const Json& value);

// As an action prints it. Throws for a list or a map, which no manifest wants in Go's notation.
[[nodiscard]] std::string Printed(const Json& value);

}  // namespace allot::install
