#pragma once

#include <memory>

#include "operator/inspect/source.h"

namespace allot::inspect {

// Reads the files once, now. Kinds that have no bearing on GPUs are passed over.
[[nodiscard]] Result<std::unique_ptr<Source>> OpenFiles(const SourceOptions& options);

}  // namespace allot::inspect
