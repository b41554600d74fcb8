#pragma once

#include <functional>
#include <string>
#include <vector>

#include "test/harness/cluster/local_cluster.h"
#include "test/harness/cluster/manifests.h"

namespace allot::test {

// Thirty-two random hex digits.
[[nodiscard]] std::string NewSecret();

// The steps of LocalCluster::Up. Each starts what it can and leaves its waiting to the end, so that the
// processes get ready side by side.
class ClusterLauncher {
 public:
  ClusterLauncher(const LocalCluster& cluster, const ClusterOptions& options);

  [[nodiscard]] Result<> Launch();

 private:
  struct Goal {
    Daemon daemon;
    std::string what;
    std::function<bool()> reached;
  };

  Result<> PrepareManifests();
  Result<> StartCaretaker();
  Result<> StartEtcd();
  Result<> StartApiServer();
  Result<> Install();
  Result<> StartOperators();
  Result<> StartControllers();
  Result<> StartNodes();
  Result<> StartDefaultScheduler();
  Result<> StartAllotScheduler();
  Result<> AwaitGoals();

  Result<> Start(const Daemon& daemon, const Command& command, std::string goal,
                 std::function<bool()> reached);
  [[nodiscard]] Daemon Process(std::string name) const { return {cluster_.dir(), std::move(name)}; }
  [[nodiscard]] std::string State(std::string_view file) const { return cluster_.dir() / "state" / file; }
  // Returns the file's path.
  std::string WriteKubeconfig(const std::string& path, const std::string& token,
                              const std::string& server = {}) const;
  [[nodiscard]] bool RunsAllotScheduler() const;
  [[nodiscard]] bool IsLeaseHeld(const std::string& ns, const std::string& name) const;
  [[nodiscard]] ApiResponse DryRun(const std::string& path, std::string body) const;

  const LocalCluster& cluster_;
  const ClusterOptions& options_;
  std::vector<std::string> settings_;
  Manifests manifests_;
  std::vector<Goal> goals_;
  // Users of their own, so that the audit log tells them from the administrator.
  const std::string controllers_token_ = NewSecret();
  const std::string scheduler_token_ = NewSecret();
  const std::string nodes_token_ = NewSecret();
};

}  // namespace allot::test
