#include "operator/placement/quota.h"

#include <algorithm>

#include "operator/placement/queue_access.h"

namespace allot {
namespace {

// What must stay within the account's reach: its quota, and whatever firm work it has beyond that. Children
// whose quotas add up to more than their parent's cannot claim the excess.
std::int64_t ClaimOf(const Account& account, const std::string& resource) {
  const std::int64_t quota = AmountOf(account.quota, resource);
  std::int64_t claims = 0;
  std::int64_t quotas = 0;
  for (const Account* child : account.children) {
    claims += ClaimOf(*child, resource);
    quotas += AmountOf(child->quota, resource);
  }
  return std::max({quota, account.firm.Of(resource), claims - std::max<std::int64_t>(quotas - quota, 0)});
}

// The most firm work that the account may hold: its quota, or what its siblings' claims leave.
std::int64_t FirmAllowance(const Cluster& cluster, const Account& account, const std::string& resource) {
  const Account* parent = account.parent;
  std::int64_t quota = AmountOf(account.quota, resource);
  std::int64_t unclaimed = parent != nullptr ? FirmAllowance(cluster, *parent, resource)
                                             : cluster.ledger.accounts().capacity().Of(resource);
  if (parent != nullptr) quota = std::min(quota, unclaimed);
  std::int64_t claimed = 0;
  for (const Account* sibling : parent != nullptr ? parent->children : cluster.queues.roots())
    claimed += sibling == &account ? 0 : ClaimOf(*sibling, resource);
  return std::max(quota, unclaimed - claimed);
}

// Whether some other queue has a quota of it, without which firm work takes from nobody.
bool OthersClaim(const Cluster& cluster, const Account& account, const std::string& resource) {
  const auto claims = [&](const Account* sibling) {
    return sibling != &account && AmountOf(sibling->quota, resource) > 0;
  };
  if (account.parent == nullptr) return std::ranges::any_of(cluster.queues.roots(), claims);
  return std::ranges::any_of(account.parent->children, claims) ||
         OthersClaim(cluster, *account.parent, resource);
}

void AddFirmCaps(const Cluster& cluster, const Account& account, std::vector<Cap>& caps) {
  for (const std::string& resource : cluster.queues.rationed()) {
    if ((!resource.starts_with("gpu") && !Rations(account, resource)) ||
        !OthersClaim(cluster, account, resource))
      continue;
    caps.push_back({Reason::kQuotaOfOthers, account.name, resource, FirmAllowance(cluster, account, resource),
                    account.firm.Of(resource)});
  }
}

}  // namespace

Reason Admit(const Cluster& cluster, const Pod& pod) {
  if (!pod.scheduling) return Reason::kFits;
  if (!cluster.unreadable.empty()) return Reason::kRulesUnreadable;
  return AccessTo(cluster.queues, pod.scheduling->queue, pod.meta.ns, pod.scheduling->under_kueue);
}

std::vector<Cap> CapsOf(const Cluster& cluster, const Pod& pod) {
  std::vector<Cap> caps;
  if (!pod.scheduling) return caps;
  const Accounts& accounts = cluster.ledger.accounts();
  const Account* leaf = cluster.queues.LeafOf(pod.scheduling->queue);
  for (const Account* account = leaf; account != nullptr; account = account->parent) {
    for (const auto& [resource, limit] : account->queue->limit)
      caps.push_back({Reason::kQueueLimit, account->name, resource, limit, account->used.Of(resource)});
  }
  for (const auto& [quota, used] : accounts.namespaces.AllowancesOf(pod)) {
    for (const auto& [resource, hard] : quota->hard)
      caps.push_back({Reason::kNamespaceQuota, quota->meta.name, resource, hard, used.Of(resource)});
  }
  bool firm = leaf != nullptr && accounts.IsFirm(pod);
  for (const Account* account = leaf; account != nullptr; account = account->parent) {
    firm = firm || !account->queue->reclaimable;
    if (firm) AddFirmCaps(cluster, *account, caps);
  }
  return caps;
}

bool IsUnder(const Cluster& cluster, const Pod& other, const Cap& cap, const Pod& pod) {
  if (!other.scheduling) return false;
  if (cap.reason == Reason::kNamespaceQuota) return other.meta.ns == pod.meta.ns;
  for (const Account* account = cluster.queues.Find(other.scheduling->queue); account != nullptr;
       account = account->parent) {
    if (account->name == cap.holder) return true;
  }
  return false;
}

const Cap* FirstPassed(std::span<const Cap> caps, const Usage& charge, std::int64_t count) {
  const auto passed = std::ranges::find_if(
      caps, [&](const Cap& cap) { return !cap.Admits(count * charge.Of(cap.resource)); });
  return passed == caps.end() ? nullptr : &*passed;
}

std::optional<Cap> CapPassedBy(Cluster& cluster, const Booking& entry) {
  const auto passed = [&]() -> std::optional<Cap> {
    for (const Cap& cap : CapsOf(cluster, *entry.pod)) {
      if (cap.used > cap.most && cluster.ledger.ChargeOf(entry).Of(cap.resource) > 0) return cap;
    }
    return std::nullopt;
  };
  if (!passed()) return std::nullopt;
  const Ledger::Transaction trial(cluster.ledger);
  for (const std::string& uid : std::set(cluster.ledger.nominated())) cluster.ledger.Release(uid);
  return passed();
}

std::string DescribePassed(const Cap& cap) {
  const std::string used = FormatAmount(cap.resource, cap.used);
  const std::string most = FormatAmount(cap.resource, cap.most);
  if (cap.reason == Reason::kQueueLimit)
    return fmt::format("queue {} would hold {} of its {} limit of {}", cap.holder, used, cap.resource, most);
  if (cap.reason == Reason::kNamespaceQuota)
    return fmt::format("ResourceQuota {} allows {} {}, and this makes {}", cap.holder, most, cap.resource,
                       used);
  return fmt::format("queue {} would hold {} {} that can never be evicted, and other queues' quotas leave {}",
                     cap.holder, used, cap.resource, most);
}

Usage PriceOn(const Cluster& cluster, const Pod& pod, const Device& device) {
  Usage price = PriceOfClaims(cluster, pod, {.model = device.model});
  price.AddRequests(pod.requests, device);
  if (!pod.sharing) return price;
  // As if its containers shared their GPUs, which costs least.
  std::vector<PodLoad> loads;
  for (const Ask& ask : pod.sharing->request.asks) {
    loads.resize(std::max<std::size_t>(loads.size(), ask.count));
    for (PodLoad& load : std::span(loads).first(ask.count))
      load.Add(ask.kind, {device.Size(ask.memory), ask.cores, 1});
  }
  for (const PodLoad& load : loads) AddShareTo(price, pod, device, load.Peak());
  return price;
}

Usage PriceOfClaims(const Cluster& cluster, const Pod& pod, const Device& device) {
  Usage price;
  const auto pays = [&pod](const Booking* user) {
    return pod.scheduling && user->pod->scheduling && user->pod->scheduling->queue == pod.scheduling->queue;
  };
  for (const ClaimRef& ref : pod.claims) {
    const std::string key = KeyOf(pod.meta.ns, ref.object);
    const ResourceClaimPtr claim = cluster.ledger.dra().FindClaim(key);
    if (!claim || std::ranges::any_of(cluster.ledger.accounts().UsersOf(key), pays)) continue;
    if (claim->allocated) {
      price.Add(cluster.ledger.dra().ChargeOf(*claim));
    } else {
      price.AddGpus(device, ExpectedCharge(*claim));
    }
  }
  return price;
}

Usage LeastPrice(const Cluster& cluster, const Pod& pod) {
  // A GPU of unknown size has no price in MiB, and nobody can say what part of it an amount is.
  Usage least = PriceOn(cluster, pod, {.mib = kMaxGpuMib, .cores = 1 << 20});
  bool first = true;
  for (const Device& size : cluster.ledger.gpu_sizes()) {
    if (size.mib == 0) continue;
    const Usage price = PriceOn(cluster, pod, size);
    std::exchange(first, false) ? void(least = price) : least.LowerTo(price);
  }
  if (first) least.LowerTo(PriceOn(cluster, pod, {}));
  return least;
}

Usage MostPrice(const Cluster& cluster, const Pod& pod) {
  Usage most = PriceOn(cluster, pod, {.mib = kMaxGpuMib});
  for (bool first = true; const Device& size : cluster.ledger.gpu_sizes()) {
    const Usage price = PriceOn(cluster, pod, size);
    std::exchange(first, false) ? void(most = price) : most.RaiseTo(price);
  }
  for (const Cap& cap : CapsOf(cluster, pod)) {
    if (cap.resource.starts_with("gpu/") && AllowsModel(pod.scheduling->models, cap.resource.substr(4)))
      most.SetAllOfModel(std::string(cap.resource.substr(4)));
  }
  return most;
}

std::vector<std::string> FindCycle(const Queue& queue,
                                   const std::map<std::string, QueuePtr, std::less<>>& others) {
  std::vector<std::string> chain{queue.meta.name};
  for (std::string parent = queue.parent; !parent.empty() && chain.size() <= others.size() + 1;) {
    chain.push_back(parent);
    if (parent == queue.meta.name) return chain;
    const auto next = others.find(parent);
    parent = next == others.end() ? "" : next->second->parent;
  }
  return {};
}

}  // namespace allot
