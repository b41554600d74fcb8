#pragma once

#include <map>
#include <string>

#include "operator/model/pod.h"
#include "operator/model/usage.h"

namespace allot {

// The GPUs that each namespace's pods hold, whoever schedules them, and the quotas on those.
class NamespaceBook {
 public:
  struct Allowance {
    NamespaceQuotaPtr quota;
    Usage used;  // By the pods in its scopes.
  };

  void Observe(const NamespaceQuotaPtr& quota);
  void Forget(const NamespaceQuota& quota);
  void Charge(const Pod& pod, const Usage& charge, int sign);

  // Those that the pod is under.
  [[nodiscard]] std::vector<Allowance> AllowancesOf(const Pod& pod) const;

 private:
  std::map<std::string, std::map<std::string, NamespaceQuotaPtr>> quotas_;  // By namespace and name.
  std::map<std::string, std::map<Labels, Usage>> used_;                     // By namespace and scopes.
};

}  // namespace allot
