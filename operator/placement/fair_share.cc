#include "operator/placement/fair_share.h"

#include <algorithm>
#include <cmath>

#include "operator/placement/fit.h"

namespace allot {
namespace {

constexpr std::int64_t kMostDemand = std::int64_t{1} << 61;

std::int64_t Sum(std::int64_t a, std::int64_t b) { return std::min(a + b, kMostDemand); }

// What the waiting pods of each leaf want, as far as they could ever run.
class Demand {
 public:
  explicit Demand(const Cluster& cluster)
      : cluster_(cluster), resources_(cluster.queues.rationed().begin(), cluster.queues.rationed().end()) {
    const std::size_t accounts = cluster.queues.accounts().size();
    pending.resize(accounts);
    wanted_.resize(accounts * resources_.size());
    for (const auto& [uid, pod] : cluster.pending()) Count(*pod);
    for (const auto& [key, gang] : gangs_) {
      if (gang.able >= gang.missing) Add(gang, std::max(gang.missing, 1));
    }
  }

  // With what it holds.
  [[nodiscard]] std::int64_t Of(const Account& leaf, std::size_t resource) const {
    const std::string& name = resources_[resource];
    const auto [evictable, firm] = wanted_[leaf.index * resources_.size() + resource];
    const std::int64_t room = std::max<std::int64_t>(MostFirm(leaf, name) - leaf.firm.Of(name), 0);
    return Sum(leaf.used.Of(name), Sum(evictable, std::min(firm, room)));
  }

  // What the queues hold, and what is free on the nodes that some of those pods may use.
  [[nodiscard]] Usage Capacity() const {
    Usage capacity = cluster_.ledger.accounts().capacity();
    for (const auto& book : cluster_.ledger.nodes()) {
      if (!book || !book->node || book->node->closed || book->FreeGpus() <= 0) continue;
      const auto has_it = [&book](const NodeSetPtr& nodes) { return nodes->Contains(*book); };
      if (std::ranges::any_of(reached_, has_it)) continue;
      Usage idle;
      idle.AddRequests({.gpus = book->FreeGpus()}, book->node->typical);
      capacity.Add(idle, -1);
    }
    return capacity;
  }

  std::vector<std::int64_t> pending;  // By Account::index.

 private:
  // One pod, or those of a gang that could run.
  struct Batch {
    const Account* leaf = nullptr;
    const Pod* first = nullptr;
    Usage price;
    int able = 0;
    int missing = 0;
  };

  void Count(const Pod& pod) {
    const Account* leaf = cluster_.queues.LeafOf(pod.scheduling->queue);
    if (leaf == nullptr) return;
    for (const Account* account = leaf; account != nullptr; account = account->parent)
      ++pending[account->index];
    if (cluster_.ledger.Find(pod.meta.uid) != nullptr || Admit(cluster_, pod) != Reason::kFits) return;
    const OpenNodes::Reach& reach = cluster_.ReachOf(pod);
    const auto large_enough = [&](const NodeSize& size) { return CouldEverFit(cluster_, pod, size); };
    if (std::ranges::none_of(reach.sizes, large_enough)) return;
    reached_.insert(reach.nodes);

    auto batch = pod.MayBeInGang() ? gangs_.find(pod.group_key) : gangs_.end();
    if (batch == gangs_.end()) {
      const std::optional<Gang> gang = cluster_.GangOf(pod);
      if (!gang) return Add({leaf, &pod, LeastPrice(cluster_, pod), 1}, 1);
      if (gang->spec_missing) return;
      // Members that are nominated count as used already.
      const int missing = gang->Missing() - cluster_.ledger.ProgressOf(gang->key).At(Stage::kNominated);
      batch = gangs_.emplace(gang->key, Batch{.leaf = leaf, .first = &pod, .missing = missing}).first;
    }
    batch->second.price.Add(LeastPrice(cluster_, pod));
    ++batch->second.able;
  }

  // Unless the `at_once` of them that must start together are more than a cap or the cluster would ever hold.
  void Add(const Batch& batch, int at_once) {
    const auto needed = [&](std::string_view resource) {
      return batch.price.Of(resource) / batch.able * at_once;
    };
    if (needed("gpu") > cluster_.ledger.accounts().capacity().Of("gpu")) return;
    for (const Account* account = batch.leaf; account != nullptr; account = account->parent) {
      for (const auto& [resource, limit] : account->queue->limit) {
        if (needed(resource) > limit) return;
      }
    }
    // What a namespace at its quota would take instead is a matter for its own pods.
    for (const auto& [quota, used] : cluster_.ledger.accounts().namespaces.AllowancesOf(*batch.first)) {
      for (const auto& [resource, hard] : quota->hard) {
        if (needed(resource) > 0 && used.Of(resource) + needed(resource) > hard) return;
      }
    }
    const bool firm = cluster_.ledger.accounts().IsFirm(*batch.first) || !batch.leaf->queue->reclaimable;
    for (std::size_t i = 0; i < resources_.size(); ++i) {
      const std::string& resource = resources_[i];
      const bool of_model = resource.starts_with("gpu/");
      if (of_model && !AllowsModel(batch.first->scheduling->models, std::string_view(resource).substr(4)))
        continue;
      std::int64_t& total = wanted_[batch.leaf->index * resources_.size() + i][firm ? 1 : 0];
      total = Sum(total, batch.price.Of(of_model ? "gpu" : resource));
    }
  }

  // Never less than CapsOf allows, and far cheaper.
  [[nodiscard]] std::int64_t MostFirm(const Account& leaf, const std::string& resource) const {
    const auto [unclaimed, fresh] =
        unclaimed_.try_emplace(resource, cluster_.ledger.accounts().capacity().Of(resource));
    for (const Account* root : fresh ? std::span(cluster_.queues.roots()) : std::span<Account* const>())
      unclaimed->second -= AmountOf(root->quota, resource);
    const Account* root = &leaf;
    while (root->parent != nullptr) root = root->parent;
    return AmountOf(root->quota, resource) + std::max<std::int64_t>(unclaimed->second, 0);
  }

  const Cluster& cluster_;
  const std::vector<std::string> resources_;
  std::vector<std::array<std::int64_t, 2>> wanted_;  // By leaf and resource: evictable, and firm.
  std::map<std::string, Batch> gangs_;
  std::set<NodeSetPtr> reached_;
  mutable Amounts unclaimed_;
};

std::int64_t Weighted(const Account& account, std::string_view resource, double favour) {
  return std::llround(static_cast<double>(account.queue->weight) * 1000 *
                      (resource.starts_with("gpu") ? favour : 1));
}

// In millionths of a GPU, by Account::index. Empty if the past does not count.
std::vector<double> RecentUseOf(const Cluster& cluster) {
  if (!cluster.recent_use || cluster.recent_use->empty()) return {};
  std::vector<double> use(cluster.queues.accounts().size());
  for (const auto& [queue, gpus] : *cluster.recent_use) {
    for (const Account* account = cluster.queues.LeafOf(queue); account != nullptr;
         account = account->rooted ? account->parent : nullptr)
      use[account->index] += gpus * kMillion;
  }
  return use;
}

// Divides one resource. All vectors are by Account::index.
struct Division {
  // Less what the queue's own limit, and those below it, would not let through.
  std::int64_t Gather(const Account& account, const Demand& demand, std::size_t resource_index) {
    std::int64_t& total = usable[account.index];
    if (account.children.empty()) total = demand.Of(account, resource_index);
    for (const Account* child : account.children) total = Sum(total, Gather(*child, demand, resource_index));
    if (const auto limit = account.queue->limit.find(resource); limit != account.queue->limit.end())
      total = std::min(total, limit->second);
    return total;
  }

  // Each sibling first gets its quota, as far as it needs it, and what can never be taken from it. The rest
  // is poured out by weight, so those who need least of it for their weight are full first.
  void Divide(std::int64_t available, std::vector<Account*> siblings) {
    for (const Account* account : siblings) {
      const std::int64_t due = std::max(AmountOf(account->quota, resource), account->firm.Of(resource));
      available -= share[account->index] = std::min(usable[account->index], due);
    }
    if (resource == "gpu" && !recent.empty()) Weigh(available, siblings);
    __int128 weights = 0;
    for (const Account* account : siblings) weights += WeightOf(account);
    std::ranges::sort(siblings, {}, [&](const Account* account) {
      const double weight = static_cast<double>(std::max<std::int64_t>(WeightOf(account), 1));
      return std::pair(static_cast<double>(Unmet(account)) / weight, account->index);
    });
    for (const Account* account : siblings) {
      const __int128 weight = WeightOf(account);
      const std::int64_t part =
          available > 0 && weight > 0
              ? static_cast<std::int64_t>(std::min<__int128>(Unmet(account), available * weight / weights))
              : 0;
      share[account->index] += part;
      available -= part;
      weights -= weight;
      Divide(share[account->index], account->children);
    }
  }

  // KAI's rule, among those that want more than their quotas. With w its part of their weights and u its part
  // of the idle GPUs of late, a queue weighs 2w - u. It keeps a hundredth, so that it still gets what is
  // left.
  void Weigh(std::int64_t idle, std::span<Account* const> siblings) {
    constexpr double kLeastFavour = 0.01;
    const auto borrowed = [this](const Account* account) {
      return std::max(recent[account->index] - static_cast<double>(AmountOf(account->quota, resource)), 0.0);
    };
    double weights = 0;
    double all_borrowed = 1;
    for (const Account* account : siblings) {
      weights += Unmet(account) > 0 ? static_cast<double>(account->queue->weight) : 0;
      all_borrowed += borrowed(account);
    }
    for (const Account* account : siblings) {
      if (Unmet(account) == 0 || account->queue->weight == 0) continue;
      const double w = static_cast<double>(account->queue->weight) / weights;
      const double u = borrowed(account) / std::max(static_cast<double>(idle), all_borrowed);
      favour[account->index] = std::max((2 * w - u) / w, kLeastFavour);
    }
  }

  [[nodiscard]] std::int64_t Unmet(const Account* account) const {
    return usable[account->index] - share[account->index];
  }
  [[nodiscard]] std::int64_t WeightOf(const Account* account) const {
    return Weighted(*account, resource, favour[account->index]);
  }

  const std::string& resource;
  const std::vector<double>& recent;
  std::vector<double>& favour;
  std::vector<std::int64_t> usable;
  std::vector<std::int64_t> share;
};

// What the account holds within the quotas below it.
std::int64_t Guaranteed(const Account& account, std::string_view resource) {
  if (account.children.empty()) return account.used.Of(resource);
  std::int64_t sum = 0;
  for (const Account* child : account.children) {
    const std::int64_t within = std::min(Guaranteed(*child, resource), AmountOf(child->quota, resource));
    sum += std::max(within, child->firm.Of(resource));
  }
  return sum;
}

}  // namespace

FairShares::FairShares(const Cluster& cluster) {
  if (cluster.queues.empty()) return;
  const Demand demand(cluster);
  const Usage capacity = demand.Capacity();
  const auto& accounts = cluster.queues.accounts();
  std::vector<Entry> entries(accounts.size());
  const std::vector<double> recent = RecentUseOf(cluster);
  std::vector<double> favour(accounts.size(), 1);  // "gpu" sorts before the models that it holds for too.
  for (std::size_t index = 0; const std::string& resource : cluster.queues.rationed()) {
    const std::vector<std::int64_t> zeros(accounts.size());
    Division division{resource, recent, favour, zeros, zeros};
    for (const Account* root : cluster.queues.roots()) division.Gather(*root, demand, index);
    division.Divide(capacity.Of(resource), cluster.queues.roots());
    for (const Account& account : accounts)
      entries[account.index].fair_share[resource] = division.share[account.index];
    ++index;
  }
  for (const Account& account : accounts) {
    entries[account.index].pending = demand.pending[account.index];
    entries[account.index].favour = favour[account.index];
    entries_[account.own_pods ? 1 : 0][account.name] = std::move(entries[account.index]);
  }
}

const FairShares::Entry& FairShares::EntryOf(const Account& account) const {
  static const Entry kNone;
  const auto& entries = entries_[account.own_pods ? 1 : 0];
  const auto found = entries.find(account.name);
  return found == entries.end() ? kNone : found->second;
}

std::int64_t FairShares::Of(const Account& account, std::string_view resource) const {
  return AmountOf(EntryOf(account).fair_share, resource);
}

std::int64_t FairShares::WeightOf(const Account& account, std::string_view resource) const {
  return Weighted(account, resource, EntryOf(account).favour);
}

double FairShares::Satisfaction(const Account& account) const {
  double largest = 0;
  for (const auto& [resource, share] : EntryOf(account).fair_share) {
    if (Rations(account, resource))
      largest =
          std::max(largest, static_cast<double>(account.used.Of(resource)) / static_cast<double>(share + 1));
  }
  return largest;
}

bool FairShares::Entitles(const Account& leaf, const Usage& more) const {
  bool entitled = false;
  for (const std::string_view resource : {"gpu", "cpu", "memory"}) {
    const std::int64_t amount = more.Of(resource);
    for (const Account* account = &leaf; account != nullptr && amount > 0; account = account->parent) {
      if (!RationsFor(leaf, *account, resource)) continue;
      if (account->used.Of(resource) + amount > Of(*account, resource) &&
          !WithinQuota(*account, resource, amount))
        return false;
      entitled = true;
    }
  }
  return entitled;
}

QueueStatus FairShares::StatusOf(const Account& account) const {
  QueueStatus status{.pending = EntryOf(account).pending};
  if (!account.rooted) status.message = "a parent queue is missing, or the parents form a cycle";
  std::set<std::string> shown{"gpu", "cpu", "memory"};
  for (const Amounts* named : {&account.quota, &account.queue->limit}) {
    for (const auto& [resource, amount] : *named) shown.insert(resource);
  }
  for (const std::string& resource : shown) {
    status.used[resource] = account.used.Of(resource);
    if (resource != "gpu" && !account.quota.contains(resource)) continue;
    status.borrowed[resource] =
        std::max<std::int64_t>(status.used[resource] - AmountOf(account.quota, resource), 0);
    status.fair_share[resource] = Of(account, resource);
  }
  return status;
}

// So a quota of CPUs that a parent has only from one child does not ration its other children.
bool RationsFor(const Account& leaf, const Account& account, std::string_view resource) {
  for (const Account* below = &leaf; below != account.parent; below = below->parent) {
    if (Rations(*below, resource)) return true;
  }
  return false;
}

bool WithinQuota(const Account& account, std::string_view resource, std::int64_t more) {
  const std::int64_t quota = AmountOf(account.quota, resource);
  return account.used.Of(resource) + more <= quota ||
         (more <= quota && Guaranteed(account, resource) + more <= quota);
}

}  // namespace allot
