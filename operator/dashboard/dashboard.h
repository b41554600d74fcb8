#pragma once

#include <functional>
#include <memory>
#include <string>

#include "operator/explain/snapshot.h"
#include "operator/explain/top_list.h"
#include "operator/runtime/async/loop.h"
#include "operator/runtime/http/http_server.h"

namespace allot::inspect {

struct DashboardFeed {
  std::string source;
  bool live = false;
  // These are called on the loop.
  std::function<std::unique_ptr<Snapshot>()> snapshot;
  std::function<std::string()> trouble;  // Why the snapshot may be out of date, or empty.
  std::function<Readings()> readings;
};

// Serves the page and its data on 127.0.0.1, to requests that are addressed there. Port zero means any that
// is free. The feed must outlive the server.
[[nodiscard]] Result<std::unique_ptr<HttpServer>> ServeDashboard(Loop& loop, const DashboardFeed& feed,
                                                                 int port);

}  // namespace allot::inspect
