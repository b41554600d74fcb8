#pragma once

#include <set>

#include "reconcilers/context.h"

namespace allot {

// Publishes what the ledger knows: events for what its audit finds, and gauges.
class Reporter {
 public:
  explicit Reporter(Context& context);

  // Gauges for every GPU, queue and finding, in Prometheus' text format.
  [[nodiscard]] std::string RenderGauges() const;

 private:
  Task<> Run();
  void RaiseEvents();

  Context& context_;
  std::set<std::string> suspected_;  // Messages of the last audit.
  Scope scope_;
};

}  // namespace allot
