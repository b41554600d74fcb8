#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "operator/base/text.h"
#include "operator/model/usage.h"

namespace allot {

// The queues as a tree, and what each holds. Work that can never be evicted is called firm.
class QueueBook {
 public:
  // A queue; or, as one more child of a queue that has children, the pods that name it directly. So pods are
  // only ever in leaves. Valid until a Queue next changes.
  struct Account {
    std::string name;
    std::size_t index = 0;  // In accounts().
    QueuePtr queue;
    bool own_pods = false;
    bool rooted = false;  // False if an ancestor is missing or the parents form a cycle.
    Account* parent = nullptr;
    std::vector<Account*> children;
    Amounts quota;  // Where the Queue names none, the sum of its children's.
    // These include the queues below.
    Usage used;
    Usage firm;  // What no queue outside this one can take back.
  };
  // The pods that name one queue, which need not exist.
  struct Holdings {
    Usage used;
    Usage firm;
    std::map<std::int32_t, int> priorities;  // How many have each.
  };

  void Observe(const QueuePtr& queue);
  void Forget(const Queue& queue);
  // From now on there is a queue of that name, with no quota and no limit unless a Queue gives them.
  void Imply(std::string_view name);
  void Charge(const std::string& queue, const Usage& charge, bool firm, int sign);
  void Count(const std::string& queue, std::int32_t priority, int sign);

  // With no Queue objects nothing is rationed, and there are no accounts.
  [[nodiscard]] bool empty() const { return objects_.empty(); }
  [[nodiscard]] const std::map<std::string, QueuePtr, std::less<>>& objects() const { return objects_; }
  [[nodiscard]] const std::map<std::string, Holdings, std::less<>>& holdings() const { return holdings_; }

  [[nodiscard]] const Account* Find(std::string_view name) const;
  // The leaf that pays for a pod which names this queue.
  [[nodiscard]] const Account* LeafOf(std::string_view name) const;
  [[nodiscard]] const std::deque<Account>& accounts() const { return Linked().accounts; }
  [[nodiscard]] const std::vector<Account*>& roots() const { return Linked().roots; }
  // A copy of them, which points into itself.
  [[nodiscard]] std::vector<Account> CopyAccounts() const;
  // GPUs, and whatever else some queue has a quota of.
  [[nodiscard]] const std::set<std::string>& rationed() const { return Linked().rationed; }

 private:
  struct Tree {
    std::deque<Account> accounts;
    std::unordered_map<std::string, Account*, StringHash, std::equal_to<>> by_name;
    std::vector<Account*> roots;
    std::set<std::string> rationed;

    Account& Add(Account account);
    [[nodiscard]] Account* Find(std::string_view name) const;
    [[nodiscard]] Account* LeafOf(std::string_view name) const;
    void SettleQuotas(Account& account);
  };

  const Tree& Linked() const;
  void Choose(const std::string& name);

  std::map<std::pair<std::string, Origin>, QueuePtr> namesakes_;
  std::set<std::string, std::less<>> implied_{std::string(kDefaultQueue)};
  std::map<std::string, QueuePtr, std::less<>> objects_;  // The first of each name.
  std::map<std::string, Holdings, std::less<>> holdings_;
  mutable Tree tree_;  // Linked on first use, since queues arrive by the thousand.
  mutable bool linked_ = true;
};

// Whether the account's right to room depends on this resource: it is GPUs, or its Queue names a quota of it.
[[nodiscard]] inline bool Rations(const QueueBook::Account& account, std::string_view resource) {
  return resource == "gpu" || account.queue->quota.contains(resource);
}

}  // namespace allot
