#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "operator/placement/quota.h"

namespace allot {

// The cluster as it would be divided among the queues, at the moment of construction. That takes time in
// proportion to the queues and the pending pods.
class FairShares {
 public:
  explicit FairShares(const Cluster& cluster);

  // Its quota as far as it needs it, and its part of what others leave idle.
  [[nodiscard]] std::int64_t Of(const Account& account, std::string_view resource) const;
  // In thousandths. Of GPUs, a queue that has lately borrowed more than its part has less, and the others
  // more.
  [[nodiscard]] std::int64_t WeightOf(const Account& account, std::string_view resource) const;
  // The largest part of its fair share that the queue uses now: the neediest go first.
  [[nodiscard]] double Satisfaction(const Account& account) const;
  // Whether the leaf and all above it would stay within their quotas, or their fair shares, with this more.
  [[nodiscard]] bool Entitles(const Account& leaf, const Usage& more) const;
  [[nodiscard]] QueueStatus StatusOf(const Account& account) const;

 private:
  struct Entry {
    Amounts fair_share;
    std::int64_t pending = 0;
    double favour = 1;  // What past use makes of its weight.
  };

  [[nodiscard]] const Entry& EntryOf(const Account& account) const;

  // By name, since accounts do not last: of queues, and of parents' own pods.
  std::array<std::unordered_map<std::string, Entry>, 2> entries_;
};

// Whether the account's right to room depends on the resource, when it acts for that leaf below it.
[[nodiscard]] bool RationsFor(const Account& leaf, const Account& account, std::string_view resource);

// Whether the account would stay within its quota with this more. What the queues below it have borrowed does
// not count, since that can be taken back too.
[[nodiscard]] bool WithinQuota(const Account& account, std::string_view resource, std::int64_t more);

}  // namespace allot
