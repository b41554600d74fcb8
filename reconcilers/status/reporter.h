#pragma once

#include <set>

#include "reconcilers/context.h"

namespace allot {

// Publishes what the ledger knows: events for what its audit finds, and gauges.
class Reporter {
 public:
  explicit Reporter(Context& context);

  // Gauges for every GPU, queue and finding. The values are those of now. Putting them in Prometheus' text
  // format takes long in a large cluster, and is left to the result, which any thread may call.
  [[nodiscard]] std::function<std::string()> ReadGauges() const;

 private:
  Task<> Run();
  void RaiseEvents();

  Context& context_;
  std::set<std::string> suspected_;  // Messages of the last audit.
  Scope scope_;
};

}  // namespace allot
