#pragma once

#include <functional>
#include <memory>
#include <string>

#include "operator/explain/snapshot.h"
#include "operator/inspect/live_source.h"
#include "operator/runtime/http/http_server.h"

namespace allot::inspect {

struct DashboardFeed {
  std::string source;
  LiveSource* live = nullptr;                           // It must be following. Null for files.
  std::function<std::unique_ptr<Snapshot>()> snapshot;  // Called on the loop.
};

// Serves the page and its data on 127.0.0.1, to requests that are addressed there. Port zero means any that
// is free. The feed and the scope, in which slow answers run, must outlive the server.
[[nodiscard]] Result<std::unique_ptr<HttpServer>> ServeDashboard(Loop& loop, Scope& scope,
                                                                 const DashboardFeed& feed, int port);

}  // namespace allot::inspect
