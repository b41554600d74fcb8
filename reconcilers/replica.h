#pragma once

#include <memory>

#include "reconcilers/context.h"

namespace allot {

struct Leader;

// One copy of the operator, less its servers: warm caches, a place in the election, and the reconcilers while
// it leads. Time and transport come from outside, so the simulation runs this very class.
class Replica {
 public:
  Replica(Api& api, const Settings& settings, Metrics& metrics, Elector::Options election);
  ~Replica();

  // Null unless this replica leads and has taken over. Do not keep it across an await.
  [[nodiscard]] Leader* leader() const { return leader_.get(); }
  [[nodiscard]] Caches& caches() { return caches_; }
  [[nodiscard]] Elector& elector() { return elector_; }
  [[nodiscard]] Loop& loop() const { return services_.api.loop(); }

 private:
  void OnLeadership(bool leading);
  Task<> Lead();

  Caches caches_;
  Endings endings_;
  Elector elector_;
  const Services services_;
  std::unique_ptr<Leader> leader_;
  std::unique_ptr<Scope> term_;
  Scope scope_;
};

}  // namespace allot
