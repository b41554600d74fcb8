#pragma once

#include <string>
#include <vector>

#include "operator/placement/fair_share.h"

namespace allot {

// One queue's right to take room back from another.
struct Right {
  // The other queue and its ancestors, below the one that both share. What fits under a floor is not taken.
  struct Lender {
    const Account* account = nullptr;
    Amounts floors;
  };

  bool granted = false;
  bool unreclaimable = false;          // Which is why it is not.
  bool by_quota = true;                // Else only by fair share.
  std::vector<std::string> resources;  // Those that the taker is short of.
  std::vector<Lender> lenders;
};

// `wanted` is priced for the GPUs in question. The accounts are two leaves of one tree.
[[nodiscard]] Right RightToTake(const Cluster& cluster, const FairShares& shares, const Account& taker,
                                const Usage& wanted, const Account& lender);

}  // namespace allot
