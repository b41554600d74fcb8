#pragma once

#include "operator/placement/fair_share.h"
#include "reconcilers/context.h"

namespace allot {

// The fair shares, worked out anew as often as takes a small part of the loop's time. They order the line and
// suggest plans; the check before an eviction works them out for itself.
class RecentShares {
 public:
  explicit RecentShares(const Context& context) : context_(context) {}

  [[nodiscard]] const std::shared_ptr<const FairShares>& Get() {
    const Instant now = context_.loop.Now();
    const Duration lifetime = 1ms * std::ssize(context_.cluster.pending()) / 20;
    if (!shares_ || now - made_ >= lifetime) {
      shares_ = std::make_shared<const FairShares>(context_.cluster);
      made_ = now;
    }
    return shares_;
  }

 private:
  const Context& context_;
  std::shared_ptr<const FairShares> shares_;
  Instant made_;
};

}  // namespace allot
