#pragma once

#include <span>
#include <string>

#include "operator/base/result.h"
#include "operator/model/settings.h"

namespace allot {

// The defaults, then the YAML file if a path is given, then each "dotted.key=value". An error names the key,
// and the line if it is from the file.
[[nodiscard]] Result<Settings> LoadSettings(const std::string& path, std::span<const std::string> overrides);
// The same for a file's text. `origin` names it in errors.
[[nodiscard]] Result<Settings> ParseSettings(std::string_view text, std::string_view origin,
                                             std::span<const std::string> overrides);

}  // namespace allot
