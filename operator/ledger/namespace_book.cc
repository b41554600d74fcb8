#include "operator/ledger/namespace_book.h"

namespace allot {
namespace {

// The scopes of other schedulers' pods are not read, so those count only against quotas that have none.
const Labels& ScopesOf(const Pod& pod) {
  static const Labels kNone;
  return pod.scheduling ? pod.scheduling->scopes : kNone;
}

}  // namespace

void NamespaceBook::Observe(const NamespaceQuotaPtr& quota) {
  if (quota->hard.empty()) return Forget(*quota);
  quotas_[quota->meta.ns][quota->meta.name] = quota;
}

void NamespaceBook::Forget(const NamespaceQuota& quota) {
  quotas_[quota.meta.ns].erase(quota.meta.name);
  if (quotas_[quota.meta.ns].empty()) quotas_.erase(quota.meta.ns);
}

void NamespaceBook::Charge(const Pod& pod, const Usage& charge, int sign) {
  if (charge.Of("gpu") > 0) used_[pod.meta.ns][ScopesOf(pod)].Add(charge, sign);
}

std::vector<NamespaceBook::Allowance> NamespaceBook::AllowancesOf(const Pod& pod) const {
  std::vector<Allowance> allowances;
  const auto quotas = quotas_.find(pod.meta.ns);
  if (quotas == quotas_.end()) return allowances;
  const auto used = used_.find(pod.meta.ns);
  for (const auto& [name, quota] : quotas->second) {
    if (!quota->scopes.Matches(ScopesOf(pod))) continue;
    allowances.push_back({quota});
    if (used == used_.end()) continue;
    for (const auto& [scopes, usage] : used->second) {
      if (quota->scopes.Matches(scopes)) allowances.back().used.Add(usage);
    }
  }
  return allowances;
}

}  // namespace allot
