#pragma once

#include <string_view>

#include "operator/base/result.h"
#include "operator/model/labels.h"

namespace allot {

// As `kubectl -l` takes it: "a=b,c!=d,e in (f,g),h notin (i),j,!k,l>1".
[[nodiscard]] Result<Selector> ParseSelector(std::string_view text);

}  // namespace allot
