#pragma once

#include "operator/runtime/async/work_queue.h"
#include "reconcilers/eviction/executor.h"

namespace allot {

// Acts on the misuses that agents report: tells each pod, and evicts those that are idle or, if the settings
// say so, above their share. It evicts only on a measurement that was made for the purpose: see AgentReport.
class Warden {
 public:
  explicit Warden(Context& context);

 private:
  Task<Reconciled> Reconcile(std::string node);
  void Tell(const std::string& node);
  Task<Result<>> Question(Meta node);
  [[nodiscard]] std::vector<Eviction> Due(const std::string& node) const;
  [[nodiscard]] std::shared_ptr<const AgentReport> ReportOf(const std::string& node) const;
  // Null unless it runs on that node, so that an agent has a say in no other's pods.
  [[nodiscard]] PodPtr Accused(const Misuse& misuse, const std::string& node) const;
  [[nodiscard]] bool MayEvict(const Misuse& misuse, const Pod& pod) const;

  Context& context_;
  // By node and spell, for those whose pod has been told: the earliest time for an eviction.
  std::map<std::string, std::map<std::string, Instant>> not_before_;
  Signal reported_;
  WorkQueue queue_;
  Subscription subscription_;
};

}  // namespace allot
