#pragma once

#include <map>

#include "reconcilers/reservation/reservations.h"

namespace allot {

// Finds out what GPUs a node has when no label says. What a reservation reports is noted on its node, and a
// node that has never had one gets a probe once a waiting pod needs to know.
class Survey {
 public:
  Survey(Context& context, Reservations& reservations);

 private:
  struct Visit {
    Instant began;
    std::shared_ptr<void> keeping;  // Its probe, until that has reported.
  };

  Task<Reconciled> Reconcile(std::string name);
  Task<Reconciled> Note(Meta node, GpuType type);
  Task<> WatchDemand();

  Context& context_;
  Reservations& reservations_;
  std::map<std::string, Visit> visits_;  // By node.
  WorkQueue queue_;
  Subscription subscription_;
  Scope scope_;
};

}  // namespace allot
