#pragma once

#include <map>
#include <string>

#include "operator/placement/plan.h"
#include "reconcilers/context.h"

namespace allot {

// Pods come in sizes, so a preemption by priority moves a queue across its fair share, and no arrangement
// need satisfy both rules. Two queues that keep taking room from each other therefore stop doing so by fair
// share, for as long as nothing changes in either. Quotas and priorities hold throughout.
class Truces {
 public:
  explicit Truces(Context& context) : context_(context), scope_(context.loop) {}

  // The plan has evicted, and evicts no more.
  void Note(const Plan& plan);

 private:
  struct Feud {
    std::string last_taker;
    Instant last_turn;
    int turns = 0;
  };

  Task<> Keep(QueuePair queues);
  [[nodiscard]] std::string DemandOf(const QueuePair& queues) const;

  Context& context_;
  std::map<QueuePair, Feud> feuds_;
  Scope scope_;
};

}  // namespace allot
