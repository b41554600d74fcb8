#include "operator/model/injection.h"

#include <algorithm>
#include <tuple>

namespace allot {

ClusterPolicyPtr Followed(std::vector<ClusterPolicyPtr> policies) {
  std::erase_if(policies, [](const ClusterPolicyPtr& policy) { return policy->ignored; });
  const auto age = [](const ClusterPolicyPtr& policy) {
    return std::tie(policy->meta.created, policy->meta.name);
  };
  return policies.empty() ? nullptr : *std::ranges::min_element(policies, {}, age);
}

}  // namespace allot
