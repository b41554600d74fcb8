#include "operator/placement/rights.h"

#include <algorithm>

namespace allot {
namespace {

std::vector<const Account*> PathToRoot(const Account* account) {
  std::vector<const Account*> path;
  for (; account != nullptr; account = account->parent) path.push_back(account);
  return path;
}

// Where the lender would have borrowed as much, for its weight, as its sibling will have. Its fair share
// would not do as a floor: that counts room in slivers, or on nodes, that the taker cannot use.
std::int64_t EvenWith(const FairShares& shares, const Account& taker, std::int64_t wanted,
                      const Account& lender, const std::string& resource) {
  const __int128 borrowed =
      std::max<std::int64_t>(taker.used.Of(resource) + wanted - AmountOf(taker.quota, resource), 0);
  const __int128 even = borrowed * shares.WeightOf(lender, resource) /
                        (taker.queue->weight == 0 ? 1000 : shares.WeightOf(taker, resource));
  return AmountOf(lender.quota, resource) +
         static_cast<std::int64_t>(std::min<__int128>(even, kMaxAmount << 8));
}

// Within a parent that lends, the children above their fair share go first.
std::int64_t FloorAmongSiblings(const FairShares& shares, const Account& lender,
                                const std::string& resource) {
  const auto above = [&](const Account* sibling) {
    return sibling->used.Of(resource) >
           std::max(shares.Of(*sibling, resource), AmountOf(sibling->quota, resource));
  };
  return std::ranges::any_of(lender.parent->children, above) ? shares.Of(lender, resource) : 0;
}

}  // namespace

Right RightToTake(const Cluster& cluster, const FairShares& shares, const Account& taker, const Usage& wanted,
                  const Account& lender) {
  std::vector<const Account*> takers = PathToRoot(&taker);
  std::vector<const Account*> lenders = PathToRoot(&lender);
  while (!takers.empty() && !lenders.empty() && takers.back() == lenders.back()) {
    takers.pop_back();
    lenders.pop_back();
  }
  const auto lends = [](const Account* account) { return account->rooted && account->queue->reclaimable; };
  if (!std::ranges::all_of(lenders, lends)) return {.unreclaimable = true};

  Right right;
  for (const std::string& resource : cluster.queues.rationed()) {
    const std::int64_t amount = wanted.Of(resource);
    if (amount == 0 || !RationsFor(taker, *takers.back(), resource)) continue;
    for (const Account* account : takers) {
      if (!RationsFor(taker, *account, resource) || WithinQuota(*account, resource, amount)) continue;
      if (account->used.Of(resource) + amount > shares.Of(*account, resource)) return {};
      right.by_quota = false;
    }
    right.resources.push_back(resource);
  }

  const bool truce = !cluster.truces.empty() && cluster.truces.contains(std::minmax(taker.name, lender.name));
  if (!right.by_quota && (truce || !cluster.recent_use)) return {};

  for (const Account* account : lenders) {
    Amounts& floors = right.lenders.emplace_back(Right::Lender{account, account->quota}).floors;
    for (const std::string& resource : right.by_quota ? std::vector<std::string>() : right.resources) {
      floors[resource] = std::max(
          floors[resource], account == lenders.back()
                                ? EvenWith(shares, *takers.back(), wanted.Of(resource), *account, resource)
                                : FloorAmongSiblings(shares, *account, resource));
    }
  }
  right.granted = std::ranges::any_of(right.resources, [&right](const std::string& resource) {
    return std::ranges::all_of(right.lenders, [&resource](const Right::Lender& one) {
      return one.account->used.Of(resource) > AmountOf(one.floors, resource);
    });
  });
  return right;
}

}  // namespace allot
