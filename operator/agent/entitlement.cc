#include "operator/agent/entitlement.h"

#include <algorithm>

#include "operator/ledger/node_book.h"

namespace allot {

Entitlements::Entitlements(std::span<const LocalPodPtr> pods, std::span<const GpuFacts> gpus) : gpus_(gpus) {
  for (const LocalPodPtr& local : pods) {
    const auto& reservation = local->pod.reservation;
    if (reservation && local->pod.alive() && !reservation->closed && !reservation->uuid.empty())
      reserved_[reservation->group] = reservation->uuid;
  }
}

// A pod that another binder bound does not say which GPUs it was told to use.
std::set<std::string> Entitlements::GpusOf(const Sharing& sharing) const {
  std::set<std::string> uuids(sharing.uuids.begin(), sharing.uuids.end());
  if (!uuids.empty()) return uuids;
  const bool by_group = sharing.request.backend->uses_groups;
  for (const Grant& grant : sharing.grants) {
    if (by_group && !reserved_.contains(grant.device)) return {};
    uuids.insert(by_group ? reserved_.at(grant.device) : grant.device);
  }
  return uuids;
}

// The headroom may have been another when the pod was bound. So unless it was told, it has the benefit of
// none.
std::map<std::string, std::int64_t> Entitlements::SharesOf(const LocalPod& local) const {
  const Pod& pod = local.pod;
  std::map<std::string, std::int64_t> shares;
  if (!pod.sharing || !pod.sharing->error.empty()) return shares;
  for (const std::string& uuid : GpusOf(*pod.sharing)) {
    const auto gpu = std::ranges::find(gpus_, uuid, &GpuFacts::uuid);
    const Device device{.mib = gpu == gpus_.end() ? 0 : gpu->mib};
    PodLoad load;
    if (pod.UsesGroups())
      load.Add(ContainerKind::kApp, {device.Size(pod.sharing->request.asks.front().memory)});
    for (const Grant& grant : pod.sharing->grants) {
      if (grant.device == uuid) load.Add(grant.kind, {device.Size(grant.memory)});
    }
    shares[uuid] = device.mib > 0 ? ToMib(load.Peak().memory) : 0;
  }
  if (pod.UsesGroups() && shares.size() == 1 && local.told_mib > 0) shares.begin()->second = local.told_mib;
  return shares;
}

bool Entitlements::IsReserved(const std::string& uuid) const {
  return std::ranges::any_of(reserved_, [&uuid](const auto& group) { return group.second == uuid; });
}

}  // namespace allot
