#pragma once

#include "reconcilers/context.h"
#include "reconcilers/usage/endings.h"
#include "reconcilers/usage/usage_store.h"

namespace allot {

// Adds up booked GPU time. It keeps nothing for each pod: every few seconds it charges each for the time
// since the last tally, and stores the sums with that moment. A successor goes on from what is stored, so
// nothing is counted twice, whichever write was the last to land.
class Meter {
 public:
  explicit Meter(Context& context);

 private:
  struct Stay {
    PodPtr pod;
    WallTime until;
  };

  Task<> Run();
  Task<Result<>> Load();
  // False if there was nothing to charge.
  Task<bool> Tally();
  Task<std::vector<Stay>> StaysUntil(WallTime now) const;
  [[nodiscard]] Usage PriceOf(const PodPtr& pod) const;
  Task<Result<>> Save();

  Context& context_;
  UsageStore store_;
  StoredUsage open_;
  std::optional<Version> version_;  // Of the stored open days. Unset after a write that failed.
  Scope scope_;
};

}  // namespace allot
