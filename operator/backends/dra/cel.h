#pragma once

#include "operator/backends/dra/cel_syntax.h"
#include "operator/model/dra.h"

namespace allot::cel {

// A selector's verdict, in the environment that Kubernetes gives it. A function that is not known here is an
// error like any other, so such a selector selects nothing that depends on it.
[[nodiscard]] Result<bool> Selects(const Expression& selector, const DraDevice& device);

}  // namespace allot::cel
