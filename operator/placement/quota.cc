#include "operator/placement/quota.h"

#include <algorithm>

namespace allot {
namespace {

using Account = QueueTree::Account;

constexpr std::int64_t kMaxTotal = std::int64_t{1} << 61;

std::int64_t Capped(__int128 amount) {
  return static_cast<std::int64_t>(std::min<__int128>(amount, kMaxTotal));
}

// Less what the queue's own limit, and those below it, would not let through.
std::int64_t UsableDemand(const std::string& resource, const Account& account) {
  std::int64_t demand = AmountOf(account.demand, resource);
  for (const Account* child : account.children)
    demand -= std::min(demand, AmountOf(child->demand, resource) - UsableDemand(resource, *child));
  const auto limit = account.queue->limit.find(resource);
  return limit == account.queue->limit.end() ? demand : std::min(demand, limit->second);
}

// Each sibling first gets its quota, as far as it needs it. The rest is poured out by weight until every
// demand is met or nothing is left.
void Divide(const std::string& resource, std::int64_t available, const std::vector<Account*>& siblings) {
  const auto unmet = [&resource](const Account* account) {
    return UsableDemand(resource, *account) - AmountOf(account->fair_share, resource);
  };
  for (Account* account : siblings) {
    const std::int64_t guaranteed = std::min(unmet(account), AmountOf(account->quota, resource));
    account->fair_share[resource] = guaranteed;
    available -= guaranteed;
  }
  for (std::int64_t poured = 1; available > 0 && poured > 0; available -= poured) {
    __int128 weights = 0;
    for (const Account* account : siblings) weights += unmet(account) > 0 ? account->queue->weight : 0;
    poured = 0;
    for (Account* account : siblings) {
      if (weights == 0 || unmet(account) <= 0) continue;
      const std::int64_t part = std::min(
          unmet(account), Capped(static_cast<__int128>(available) * account->queue->weight / weights));
      account->fair_share[resource] += part;
      poured += part;
    }
  }
  for (Account* account : siblings) Divide(resource, account->fair_share[resource], account->children);
}

}  // namespace

void AddTo(Amounts& total, const Amounts& more) {
  for (const auto& [resource, amount] : more) total[resource] = std::min(total[resource] + amount, kMaxTotal);
}

QueueTree::QueueTree(const Cluster& cluster) : cluster_(cluster) {
  if (cluster.queues.empty()) return;
  Link();
  for (const auto& [queue, usage] : cluster.ledger.usage()) {
    Amounts used{
        {"gpu", Capped(usage.gpu)}, {"cpu", Capped(usage.cpu_milli)}, {"memory", Capped(usage.memory)}};
    for (const auto& [model, gpu] : usage.gpu_by_model) used["gpu/" + model] = gpu;
    Charge(queue, used, &Account::used);
  }
  for (const std::string& uid : cluster.ledger.claim_users()) {
    const Pod& pod = *cluster.ledger.Find(uid)->pod;
    if (pod.scheduling) Charge(pod.scheduling->queue, ClaimCharge(pod, paid_claims_), &Account::used);
  }
}

void QueueTree::Link() {
  for (const auto& [name, queue] : cluster_.queues)
    accounts_[name] = {.name = name, .queue = queue, .quota = queue->quota};
  accounts_.try_emplace(std::string(kDefaultQueue),
                        Account{std::string(kDefaultQueue), std::make_shared<Queue>()});

  for (auto& [name, account] : accounts_) {
    const Account* top = &account;
    for (std::size_t depth = 0; top != nullptr && !top->queue->parent.empty(); ++depth) {
      top = depth < accounts_.size() ? Find(top->queue->parent) : nullptr;
    }
    account.rooted = top != nullptr;
    if (account.rooted && !account.queue->parent.empty()) {
      account.parent = &accounts_.at(account.queue->parent);
      account.parent->children.push_back(&account);
    }
    for (const auto& [resource, amount] : account.queue->quota) {
      // Quotas of single models add up to the quota of GPUs, unless that is given too.
      if (resource.starts_with("gpu/") && !account.queue->quota.contains("gpu"))
        account.quota["gpu"] += amount;
    }
    for (const auto& [resource, amount] : account.quota) rationed_.insert(resource);
  }
}

void QueueTree::Charge(std::string_view queue, const Amounts& amounts, Amounts Account::* column) {
  const auto found = accounts_.find(queue);
  if (found == accounts_.end()) return;
  for (Account* account = &found->second; account != nullptr; account = account->parent)
    AddTo(account->*column, amounts);
}

// A claim is paid for once, by the first of its pods.
Amounts QueueTree::ClaimCharge(const Pod& pod, std::set<std::string>& paid) const {
  Amounts charge;
  for (const ClaimRef& ref : pod.claims) {
    const ResourceClaimPtr claim = cluster_.ledger.dra().FindClaim(KeyOf(pod.meta.ns, ref.object));
    if (!claim || paid_claims_.contains(claim->meta.uid) || !paid.insert(claim->meta.uid).second) continue;
    for (const auto& [model, gpu] : cluster_.ledger.dra().ChargeOf(*claim))
      AddTo(charge, {{"gpu", gpu}, {"gpu/" + model, gpu}});
  }
  return charge;
}

Amounts QueueTree::Capacity() {
  std::int64_t cpu = 0;
  __int128 memory = 0;
  std::map<std::string_view, std::int64_t> gpus;
  const auto add = [&](const Device& device, std::int64_t count) {
    gpus[device.model] += count;
    if (count > 0 && device.mib > largest_gpu_.mib) largest_gpu_ = device;
  };
  for (const auto& book : cluster_.ledger.nodes()) {
    if (!book) continue;
    for (const DraGpu& gpu : book->dra_gpus) ++gpus[gpu.model];
    if (!book->node) continue;
    const Node& node = *book->node;
    cpu += node.allocatable.cpu_milli;
    memory += node.allocatable.memory;
    add(node.typical, node.allocatable.gpus);
    for (const Device& device : node.devices) add(device, 1);
  }
  Amounts capacity{{"cpu", cpu}, {"memory", Capped(memory)}};
  for (const auto& [model, whole] : gpus) {
    capacity["gpu"] += whole * kMillion;
    capacity[std::string("gpu/").append(model)] += whole * kMillion;
  }
  return capacity;
}

void QueueTree::ShareOut() {
  const Amounts capacity = Capacity();
  std::vector<Account*> roots;
  for (auto& [name, account] : accounts_) {
    account.demand = account.used;
    if (account.rooted && account.parent == nullptr) roots.push_back(&account);
  }
  for (const auto& [uid, pod] : cluster_.pending()) {
    const auto found = accounts_.find(pod->scheduling->queue);
    if (found == accounts_.end()) continue;
    for (Account* account = &found->second; account != nullptr; account = account->parent) ++account->pending;
    if (cluster_.ledger.Find(uid) != nullptr || Admit(*pod) != Reason::kFits) continue;
    Amounts wanted = Estimate(*pod);
    for (const std::string& resource : rationed_) {
      if (resource.starts_with("gpu/") && AllowsModel(pod->scheduling->models, resource.substr(4))) {
        wanted[resource] = AmountOf(wanted, "gpu");
      }
    }
    Charge(found->first, wanted, &Account::demand);
  }
  for (const std::string& resource : rationed_) Divide(resource, AmountOf(capacity, resource), roots);
}

const Account* QueueTree::Find(std::string_view name) const {
  const auto found = accounts_.find(name);
  return found == accounts_.end() ? nullptr : &found->second;
}

Reason QueueTree::Admit(const Pod& pod) const {
  if (accounts_.empty() || !pod.scheduling) return Reason::kFits;
  const Account* leaf = Find(pod.scheduling->queue);
  if (leaf == nullptr || !leaf->rooted) return Reason::kQueueMissing;
  for (const Account* account = leaf; account != nullptr; account = account->parent) {
    const std::vector<std::string>& allowed = account->queue->namespaces;
    if (!allowed.empty() && std::ranges::count(allowed, pod.meta.ns) == 0) return Reason::kQueueForbidden;
  }
  // Nodes have no part in choosing a claim's devices, so those are checked here.
  std::set<std::string> paid;
  const Amounts claims = ClaimCharge(pod, paid);
  const bool unseen = std::ranges::any_of(pod.claims, [&](const ClaimRef& ref) {
    return !ref.object.empty() && !cluster_.ledger.dra().FindClaim(KeyOf(pod.meta.ns, ref.object));
  });
  for (const auto& [resource, left] : pod.claims.empty() ? Amounts() : Headroom(pod)) {
    if ((unseen && resource.starts_with("gpu")) || (left < 0 && AmountOf(claims, resource) > 0))
      return Reason::kQueueLimit;
  }
  return Reason::kFits;
}

Amounts QueueTree::Headroom(const Pod& pod) const {
  Amounts headroom;
  if (!pod.scheduling) return headroom;
  std::set<std::string> paid;
  const Amounts claims = ClaimCharge(pod, paid);
  for (const Account* account = Find(pod.scheduling->queue); account != nullptr; account = account->parent) {
    for (const auto& [resource, limit] : account->queue->limit) {
      const std::int64_t left = limit - AmountOf(account->used, resource) - AmountOf(claims, resource);
      std::int64_t& least = headroom.try_emplace(resource, left).first->second;
      least = std::min(least, left);
    }
  }
  return headroom;
}

Amounts QueueTree::Estimate(const Pod& pod) const {
  std::set<std::string> paid;
  std::int64_t gpu =
      std::min<std::int64_t>(pod.requests.gpus, 1024) * kMillion + AmountOf(ClaimCharge(pod, paid), "gpu");
  if (pod.sharing) {
    for (const Ask& ask : pod.sharing->request.asks) {
      gpu += ask.count * GpuCharge({largest_gpu_.Size(ask.memory), ask.cores, 1}, largest_gpu_);
    }
  }
  return {{"gpu", gpu}, {"cpu", pod.requests.cpu_milli}, {"memory", pod.requests.memory}};
}

bool QueueTree::Rations(const Account& account, const std::string& resource) const {
  return account.quota.contains(resource) || (resource == "gpu" && rationed_.contains(resource));
}

bool QueueTree::WithinQuota(const Pod& pod) const {
  bool guaranteed = false;
  for (const auto& [resource, amount] : Estimate(pod)) {
    for (const Account* account = Find(pod.scheduling->queue); account != nullptr;
         account = account->parent) {
      if (amount == 0 || !Rations(*account, resource)) continue;
      if (AmountOf(account->used, resource) + amount > AmountOf(account->quota, resource)) return false;
      guaranteed = true;
    }
  }
  return guaranteed;
}

double QueueTree::Satisfaction(std::string_view queue) const {
  double largest = 0;
  const Account* account = Find(queue);
  if (account == nullptr) return largest;
  for (const auto& [resource, share] : account->fair_share) {
    if (!Rations(*account, resource)) continue;
    largest = std::max(
        largest, static_cast<double>(AmountOf(account->used, resource)) / static_cast<double>(share + 1));
  }
  return largest;
}

QueueStatus QueueTree::StatusOf(const Account& account) const {
  QueueStatus status{.pending = account.pending};
  if (!account.rooted) status.message = "a parent queue is missing, or the parents form a cycle";
  std::set<std::string> shown{"gpu", "cpu", "memory"};
  for (const Amounts* named : {&account.quota, &account.queue->limit}) {
    for (const auto& [resource, amount] : *named) shown.insert(resource);
  }
  for (const std::string& resource : shown) {
    status.used[resource] = AmountOf(account.used, resource);
    if (!Rations(account, resource)) continue;
    status.borrowed[resource] =
        std::max<std::int64_t>(status.used[resource] - AmountOf(account.quota, resource), 0);
    status.fair_share[resource] = AmountOf(account.fair_share, resource);
  }
  return status;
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
