#pragma once

#include <functional>

#include "reconcilers/answers/agent_poller.h"
#include "reconcilers/answers/namespace_reports.h"
#include "reconcilers/answers/waiting_answers.h"

namespace allot {

// Answers those who may read only their own namespace, with the events of operator/explain/notices.h.
//
// One answer can take longer than a turn of the loop may, so the loop only gathers the caches' objects, which
// never change. Another thread makes a snapshot of them, as the commands do, and works on that. The ledger is
// never touched, and nothing but events is written. The longer a round takes, the longer the rest after it.
class Answerer {
 public:
  // `books` gives the leader's, or null while this replica does not lead. `behind` says whether its binds are
  // queueing up.
  Answerer(Api& api, Caches& caches, const Settings& settings, std::function<const Cluster*()> books,
           std::function<bool()> behind);

 private:
  Task<> KeepAnswering();
  Task<> KeepReportingUsage();
  // All that one term of leadership has told. Another leader may have told otherwise since.
  Task<> AnswerWhileLeading();
  Task<> ReportUsageWhileLeading();
  Task<inspect::Objects> Gather();
  [[nodiscard]] Tenants LiveNamespaces() const;
  Task<> Send(Outbox& outbox);

  Api& api_;
  Caches& caches_;
  const Settings& settings_;
  const std::function<const Cluster*()> books_;
  const std::function<bool()> behind_;
  AgentPoller agents_;
  bool changed_ = false;  // A GPU pod or a queue, since the last round.
  std::vector<Subscription> subscriptions_;
  Scope scope_;
};

}  // namespace allot
