#pragma once

#include "operator/placement/fair_share.h"
#include "reconcilers/context.h"

namespace allot {

// The fair shares, worked out anew as often as takes a small part of the loop's time. They order the line and
// suggest plans; the check before an eviction works them out for itself.
class RecentShares {
 public:
  explicit RecentShares(const Context& context) : context_(context) {}

  // The next call may replace them, so the caller gets a pointer of its own.
  [[nodiscard]] std::shared_ptr<const FairShares> Get() {
    if (!shares_ || context_.loop.Now() - made_ >= 10 * Lifetime()) Make();
    return shares_;
  }
  // At a moment that suits, so that Get seldom has to.
  void Refresh() {
    if (Lifetime() > 0s && context_.loop.Now() - made_ >= Lifetime()) Make();
  }

 private:
  [[nodiscard]] Duration Lifetime() const { return 1ms * std::ssize(context_.cluster.pending()) / 20; }
  void Make() {
    shares_ = std::make_shared<const FairShares>(context_.cluster);
    made_ = context_.loop.Now();
  }

  const Context& context_;
  std::shared_ptr<const FairShares> shares_;
  Instant made_;
};

}  // namespace allot
