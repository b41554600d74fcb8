#pragma once

#include "operator/placement/decide.h"

// When room that is kept for a waiting request may be lent to a younger pod.
namespace allot {

// Every eviction of a pod on loan is over within this time.
inline constexpr Duration kLongestLoanGrace = 30s;

// The latest that the request will fit on the nodes that its members have, by the deadlines and minimum
// runtimes of the pods that are there. WallTime::max() if that is open, and `now` if only its loans and
// terminating pods are in the way.
[[nodiscard]] WallTime LatestStart(Cluster& cluster, const Request& request,
                                   std::span<const std::size_t> nodes, Packer& packer, WallTime now);

enum class LoanTerms {
  kNone,
  kInTime,    // It will have ended by that start.
  kOnRecall,  // It is evicted when the lender could run but for it.
};

// False if it gets no terms, whatever the start.
[[nodiscard]] bool MightBorrow(const Cluster& cluster, const Pod& pod, const Pod& lender);
[[nodiscard]] LoanTerms TermsFor(const Cluster& cluster, const Pod& pod, const Pod& lender, WallTime start,
                                 WallTime now);

}  // namespace allot
