#pragma once

#include <set>

#include "reconcilers/context.h"
#include "reconcilers/scheduling/waiting_list.h"
#include "reconcilers/status/gauges.h"

namespace allot {

// Publishes what the ledger knows: events for what its audit finds, and gauges.
class Reporter {
 public:
  Reporter(Context& context, const WaitingList& waiting);

  // As far as they have been read, if the term ends first.
  Future<Gauges> ReadGauges();

 private:
  Task<> Run();
  void RaiseEvents(const std::vector<Finding>& findings);
  Task<> Fill(std::shared_ptr<Gauges> gauges);
  // Some hundreds in each turn of the loop.
  Task<> ForEachNode(std::function<void(const NodeBook&)> visit);

  Context& context_;
  const WaitingList& waiting_;
  std::set<std::string> suspected_;  // Messages of the last audit.
  Scope scope_;
};

}  // namespace allot
