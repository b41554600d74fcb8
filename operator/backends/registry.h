#pragma once

#include <span>

#include "operator/backends/rules.h"

namespace allot {

// A pod or a node that several would take goes to the first.
[[nodiscard]] std::span<const BackendRules* const> AllRules();
[[nodiscard]] const BackendRules& RulesOf(Backend backend);

[[nodiscard]] std::vector<Backend> Backends();
[[nodiscard]] std::optional<Backend> ParseBackend(std::string_view name);

}  // namespace allot
