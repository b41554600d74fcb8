#include "operator/ledger/queue_book.h"

#include <algorithm>

namespace allot {
namespace {

void ChargeUpwards(QueueBook::Account* account, const Usage& charge, bool firm, int sign) {
  for (; account != nullptr; account = account->parent) {
    firm = firm || !account->queue->reclaimable;
    account->used.Add(charge, sign);
    if (firm) account->firm.Add(charge, sign);
  }
}

}  // namespace

void QueueBook::Observe(const QueuePtr& queue) {
  namesakes_[{queue->meta.name, queue->origin}] = queue;
  Choose(queue->meta.name);
}

void QueueBook::Forget(const Queue& queue) {
  namesakes_.erase({queue.meta.name, queue.origin});
  Choose(queue.meta.name);
}

void QueueBook::Imply(std::string_view name) {
  if (implied_.emplace(name).second) linked_ = false;
}

void QueueBook::Choose(const std::string& name) {
  const auto first = namesakes_.lower_bound({name, Origin()});
  const QueuePtr chosen = first != namesakes_.end() && first->first.first == name ? first->second : nullptr;
  QueuePtr& known = objects_[name];
  linked_ = linked_ && known && chosen && known->HasSameSpec(*chosen);
  known = chosen;
  if (!chosen) objects_.erase(name);
}

void QueueBook::Charge(const std::string& queue, const Usage& charge, bool firm, int sign) {
  Holdings& holdings = holdings_[queue];
  holdings.used.Add(charge, sign);
  if (firm) holdings.firm.Add(charge, sign);
  if (linked_ && !empty()) ChargeUpwards(tree_.LeafOf(queue), charge, firm, sign);
}

void QueueBook::Count(const std::string& queue, std::int32_t priority, int sign) {
  std::map<std::int32_t, int>& priorities = holdings_[queue].priorities;
  const int at_priority = priorities[priority] += sign;
  if (at_priority == 0) priorities.erase(priority);
}

const QueueBook::Account* QueueBook::Find(std::string_view name) const { return Linked().Find(name); }
const QueueBook::Account* QueueBook::LeafOf(std::string_view name) const { return Linked().LeafOf(name); }

std::vector<QueueBook::Account> QueueBook::CopyAccounts() const {
  std::vector<Account> copy(accounts().begin(), accounts().end());
  for (Account& account : copy) {
    if (account.parent != nullptr) account.parent = &copy[account.parent->index];
    for (Account*& child : account.children) child = &copy[child->index];
  }
  return copy;
}

const QueueBook::Tree& QueueBook::Linked() const {
  if (std::exchange(linked_, true)) return tree_;
  tree_ = {};
  if (empty()) return tree_;
  std::map<std::string, QueuePtr, std::less<>> queues = objects_;
  const auto volcanos = [](const auto& entry) { return entry.second->origin == Origin::kVolcano; };
  if (std::ranges::any_of(objects_, volcanos))
    queues.try_emplace(std::string(kVolcanoRoot), std::make_shared<Queue>());
  for (const std::string& name : implied_) queues.try_emplace(name, std::make_shared<Queue>());
  for (const auto& [name, queue] : queues) tree_.by_name[name] = &tree_.Add({.name = name, .queue = queue});

  for (Account& account : tree_.accounts) {
    const Account* top = &account;
    for (std::size_t depth = 0; top != nullptr && !top->queue->parent.empty(); ++depth)
      top = depth < queues.size() ? tree_.Find(top->queue->parent) : nullptr;
    account.rooted = top != nullptr;
    if (account.rooted) account.parent = tree_.Find(account.queue->parent);
    if (account.rooted)
      (account.parent != nullptr ? account.parent->children : tree_.roots).push_back(&account);
    if (!account.rooted) account.quota = account.queue->quota;
  }
  tree_.rationed = {"gpu"};
  for (Account* root : tree_.roots) tree_.SettleQuotas(*root);
  for (const auto& [name, holdings] : holdings_) {
    Usage evictable = holdings.used;
    evictable.Add(holdings.firm, -1);
    ChargeUpwards(tree_.LeafOf(name), evictable, /*firm=*/false, +1);
    ChargeUpwards(tree_.LeafOf(name), holdings.firm, /*firm=*/true, +1);
  }
  return tree_;
}

QueueBook::Account& QueueBook::Tree::Add(Account account) {
  account.index = accounts.size();
  return accounts.emplace_back(std::move(account));
}

QueueBook::Account* QueueBook::Tree::Find(std::string_view name) const {
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

QueueBook::Account* QueueBook::Tree::LeafOf(std::string_view name) const {
  Account* account = Find(name);
  return account == nullptr || account->children.empty() ? account : account->children.back();
}

void QueueBook::Tree::SettleQuotas(Account& account) {
  account.quota = account.queue->quota;
  for (const auto& [resource, amount] : account.queue->quota) {
    rationed.insert(resource);
    // Quotas of single models add up to the quota of GPUs, unless that is given too.
    if (resource.starts_with("gpu/") && !account.queue->quota.contains("gpu")) account.quota["gpu"] += amount;
  }
  if (account.children.empty()) return;

  Amounts below;
  for (Account* child : account.children) {
    SettleQuotas(*child);
    for (const auto& [resource, amount] : child->quota)
      below[resource] = std::min(below[resource] + amount, kMaxAmount);
  }
  Queue rest{.min_runtime = account.queue->min_runtime};
  for (const auto& [resource, amount] : account.quota)
    rest.quota[resource] = std::max<std::int64_t>(amount - AmountOf(below, resource), 0);
  account.quota.merge(below);
  account.children.push_back(&Add({.name = account.name,
                                   .queue = std::make_shared<Queue>(rest),
                                   .own_pods = true,
                                   .rooted = true,
                                   .parent = &account,
                                   .quota = rest.quota}));
}

}  // namespace allot
