#pragma once

#include <functional>
#include <map>
#include <memory>

#include "operator/model/agent_report.h"
#include "reconcilers/caches.h"

namespace allot {

[[nodiscard]] bool IsAgent(const Pod& pod, const Settings& settings);
// Through the API server, which takes the right to get pods/proxy in the agents' namespace.
[[nodiscard]] ApiRequest ReadingsRequest(const Pod& agent, const Settings& settings);

// Goes round the agents, one at a time, and keeps what each last said.
class AgentPoller {
 public:
  using ByNode = std::map<std::string, std::shared_ptr<const std::vector<Reading>>>;

  // Asks only while `wanted`.
  AgentPoller(Api& api, Cache<Pod>& pods, const Settings& settings, std::function<bool()> wanted);

  [[nodiscard]] const ByNode& readings() const { return readings_; }

 private:
  Task<> Run();

  Api& api_;
  const Settings& settings_;
  const std::function<bool()> wanted_;
  std::map<std::string, PodPtr> agents_;  // By node.
  ByNode readings_;
  Subscription subscription_;
  Scope scope_;
};

}  // namespace allot
