#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "operator/ledger/cluster.h"
#include "operator/placement/reason.h"

namespace allot {

// The queues as a tree, with what each holds at the moment of construction.
class QueueTree {
 public:
  struct Account {
    std::string name;
    QueuePtr queue;
    Account* parent = nullptr;
    std::vector<Account*> children;
    bool rooted = false;  // False if an ancestor is missing or the parents form a cycle.
    Amounts quota;
    // These include the queues below.
    Amounts used;
    Amounts demand;      // Used, and wanted by pending pods. Set by ShareOut, as are the next two.
    Amounts fair_share;  // Its quota as far as it needs it, and its part of what others leave idle.
    std::int64_t pending = 0;
  };

  explicit QueueTree(const Cluster& cluster);
  QueueTree(const QueueTree&) = delete;

  // Divides the cluster among the queues. Takes time in proportion to nodes and pending pods.
  void ShareOut();

  [[nodiscard]] const Account* Find(std::string_view name) const;
  [[nodiscard]] const std::map<std::string, Account, std::less<>>& accounts() const { return accounts_; }
  // The resources that some queue has a quota of.
  [[nodiscard]] const std::set<std::string>& rationed() const { return rationed_; }

  // Whether the pod may use the queue it names. With no Queue objects, every pod may.
  [[nodiscard]] Reason Admit(const Pod& pod) const;
  // What the pod may take before its queue or an ancestor reaches a limit, after paying for its claims.
  [[nodiscard]] Amounts Headroom(const Pod& pod) const;
  // What the pod will cost. A request in MiB is priced on the cluster's largest GPU. Needs ShareOut.
  [[nodiscard]] Amounts Estimate(const Pod& pod) const;
  // Whether its queue and all ancestors would stay within their quotas. Needs ShareOut.
  [[nodiscard]] bool WithinQuota(const Pod& pod) const;
  // The largest part of its fair share that the queue uses: the neediest go first. Needs ShareOut.
  [[nodiscard]] double Satisfaction(std::string_view queue) const;
  [[nodiscard]] QueueStatus StatusOf(const Account& account) const;

  // Whether the account's right to room depends on this resource.
  [[nodiscard]] bool Rations(const Account& account, const std::string& resource) const;

 private:
  void Link();
  void Charge(std::string_view queue, const Amounts& amounts, Amounts Account::* column);
  [[nodiscard]] Amounts ClaimCharge(const Pod& pod, std::set<std::string>& paid) const;
  [[nodiscard]] Amounts Capacity();

  const Cluster& cluster_;
  std::map<std::string, Account, std::less<>> accounts_;
  std::set<std::string> rationed_;
  std::set<std::string> paid_claims_;
  Device largest_gpu_;
};

// The chain of parents from `queue` back to itself, if storing it would close a cycle.
[[nodiscard]] std::vector<std::string> FindCycle(const Queue& queue,
                                                 const std::map<std::string, QueuePtr, std::less<>>& others);

void AddTo(Amounts& total, const Amounts& more);

}  // namespace allot
