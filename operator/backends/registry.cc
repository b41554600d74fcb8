#include "operator/backends/registry.h"

#include <algorithm>
#include <array>
#include "operator/backends/dra/rules.h"
#include "operator/backends/reservation/rules.h"
#include "operator/backends/vgpu/rules.h"

namespace allot {

std::span<const BackendRules* const> AllRules() {
  static const std::array all{
      &ReservationRules(),
      &HamiRules(),
      &VolcanoRules(),
      &DraBackendRules(),
  };
  return all;
}

const BackendRules& RulesOf(Backend backend) {
  return **std::ranges::find(AllRules(), backend, &BackendRules::backend);
}

std::vector<Backend> Backends() {
  std::vector<Backend> backends;
  for (const BackendRules* rules : AllRules()) backends.push_back(rules->backend());
  return backends;
}

std::optional<Backend> ParseBackend(std::string_view name) {
  for (const BackendRules* rules : AllRules()) {
    if (rules->backend()->name == name) return rules->backend();
  }
  return std::nullopt;
}

}  // namespace allot
