#include "operator/backends/grants.h"

namespace allot {

Json GrantsJson(std::span<const Grant> grants) {
  Json list = Json::array();
  for (const Grant& grant : grants) {
    list.push_back({{"device", grant.device},
                    {"container", grant.position},
                    {"kind", static_cast<int>(grant.kind)},
                    {"millionths", grant.memory.millionths},
                    {"memoryMiB", grant.memory.mib},
                    {"cores", grant.cores}});
    if (!grant.partition.empty()) list.back()["partition"] = grant.partition;
  }
  return list;
}

std::vector<Grant> ReadGrants(JsonView list) {
  std::vector<Grant> grants;
  for (const JsonView grant : list.Items()) {
    grants.push_back(
        {.device = grant["device"].Str(),
         .position = grant["container"].IntUpTo(kMillion),
         .kind = static_cast<ContainerKind>(grant["kind"].IntUpTo(static_cast<int>(ContainerKind::kApp))),
         .memory = {grant["millionths"].IntUpTo(kMillion), grant["memoryMiB"].IntUpTo(kMaxGpuMib)},
         .cores = grant["cores"].IntUpTo(100),
         .partition = grant["partition"].Str()});
  }
  return grants;
}

}  // namespace allot
