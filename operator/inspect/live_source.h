#pragma once

#include <memory>

#include "operator/inspect/agents.h"
#include "operator/inspect/source.h"
#include "operator/model/timesheet.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/connection.h"
#include "reconcilers/caches.h"

namespace allot::inspect {

// A cluster, through its API server. Allot need not be installed there.
class LiveSource {
 public:
  // The loop must outlive the source. Open and List run it, so they are not for use on it.
  [[nodiscard]] static Result<std::unique_ptr<LiveSource>> Open(EventLoop& loop,
                                                                const SourceOptions& options);
  LiveSource(EventLoop& loop, std::unique_ptr<Transport> transport, const Connection& connection);

  // Brings Current up to date, once.
  [[nodiscard]] Result<> List(Wanted wanted);
  // Watches whenever the loop runs, so that Current stays so.
  void Follow();
  [[nodiscard]] Objects Current() const;
  Task<Readings> Measure();
  // While following: what the agents last said.
  [[nodiscard]] const Readings& readings() const { return readings_; }
  // While following: why Current may be out of date, or empty.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  // When Current was last known to be up to date.
  [[nodiscard]] WallTime confirmed() const { return confirmed_; }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const std::string& server() const { return server_; }
  [[nodiscard]] const std::string& default_namespace() const { return default_namespace_; }
  [[nodiscard]] Api& api() { return api_; }

 private:
  [[nodiscard]] std::vector<Reflector*> Reflectors(Wanted wanted);
  Task<> WatchForTrouble();
  Task<> FollowAgents();

  EventLoop& loop_;
  const std::unique_ptr<Transport> transport_;
  const std::string server_;
  const std::string default_namespace_;
  Api api_;
  Settings settings_;
  Caches caches_;
  // In place of the caches' own, which drop what an explanation needs.
  Cache<SeenNode> nodes_;
  Cache<SeenPod> pods_;
  Cache<ForeignQueue> kai_queues_;
  Cache<ForeignQueue> volcano_queues_;
  Readings readings_;
  std::string trouble_;
  WallTime confirmed_;
  std::string unreadable_;  // As the operator last said.
  RecentUse recent_use_;    // As of the last List.
  Scope scope_;
};

}  // namespace allot::inspect
