#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "test/harness/cluster/local_cluster.h"
#include "test/harness/support/builders.h"

namespace allot::test {

// $KAI_DIR: a folder with bin/{admission,binder,podgrouper,scheduler}, crds/ and COMMIT.
[[nodiscard]] std::optional<std::filesystem::path> KaiDirectory();

// A pod for KAI's scheduler, in the queue that Kai creates.
[[nodiscard]] MakePod KaiPod(std::string_view name, std::string_view fraction);

// KAI Scheduler's real programs on a local cluster, with their rate limits raised. Each has an account of its
// own and listens on 127.0.0.1, and all end with the cluster. Failures throw.
class Kai {
 public:
  static constexpr std::string_view kMutatePath = "/mutate--v1-pod";

  // Installs KAI's CRDs, its BindRequest in place of Allot's, and a queue with no limits.
  Kai(const LocalCluster& cluster, std::filesystem::path dist);

  // The scheduler and the pod grouper.
  void StartScheduler() const;
  void StartBinder() const;
  void StopBinder() const { binder().Stop(10s); }
  // These also add and remove its webhook configurations, as KAI's operator does.
  void StartAdmission() const;
  void StopAdmission() const;

  [[nodiscard]] Daemon binder() const { return Process("binder"); }
  [[nodiscard]] Daemon admission() const { return Process("admission"); }
  [[nodiscard]] LoopbackServer webhook() const;
  [[nodiscard]] std::string Commit() const;

 private:
  [[nodiscard]] Daemon Process(const std::string& program) const {
    return {cluster_.dir(), "kai-" + program};
  }
  [[nodiscard]] std::filesystem::path Scratch() const { return cluster_.dir() / "state/kai"; }
  [[nodiscard]] std::string Address(int offset) const;
  void InstallCrds() const;
  void Start(const std::string& program, const Command& flags) const;
  // For the programs made with controller-runtime. Takes two ports from `offset`.
  void StartManager(const std::string& program, int offset, Command flags) const;

  const LocalCluster& cluster_;
  const std::filesystem::path dist_;
  const int first_port_;
};

}  // namespace allot::test
