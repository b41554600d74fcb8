#include "test/harness/cluster/local_cluster.h"

#include <gmock/gmock.h>

#include <csignal>

#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

using ::testing::HasSubstr;

class ClusterFolderTest : public ::testing::Test {
 protected:
  void TearDown() override {
    for (const Daemon& daemon : Daemon::AllIn(dir)) daemon.Stop();
    std::filesystem::remove_all(dir);
  }

  [[nodiscard]] Output Hack(Command args) const {
    args.insert(args.begin(),
                {"env", "ALLOT_BUILD_DIR=" + BuildDirectory().string(), SourceDirectory() / "hack/cluster"});
    args.insert(args.end(), {"--dir", dir});
    return RunCommand(args);
  }
  [[nodiscard]] bool AnyRunning() const {
    return std::ranges::any_of(Daemon::AllIn(dir),
                               [](const Daemon& daemon) { return daemon.pid().has_value(); });
  }

  const std::filesystem::path dir = MakeTemporaryDirectory();
};

TEST_F(ClusterFolderTest, StopSparesAnotherProcessWithTheRecordedId) {
  const Daemon stale(dir, "stale"), bystander(dir, "bystander");
  ASSERT_TRUE(bystander.Start({"sleep", "600"}));
  WriteFile(dir / "stale.pid", std::to_string(*bystander.pid()));
  WriteFile(dir / "state/stale.started", "1");
  stale.Stop();
  EXPECT_TRUE(bystander.pid());
}

TEST_F(ClusterFolderTest, AFailedStartShowsTheLogAndLeavesNothingRunning) {
  const auto up =
      LocalCluster::Up({.dir = dir, .detached = true, .install = false, .api_server_flags = {"--nonsense"}});
  ASSERT_FALSE(up);
  EXPECT_THAT(up.error(), HasSubstr("unknown flag: --nonsense"));
  EXPECT_FALSE(AnyRunning());
}

TEST_F(ClusterFolderTest, UpRestartAndDownFromTheCommandLine) {
  const Output up = Hack({"up", "--replicas", "2", "--audit"});
  ASSERT_TRUE(up.ok()) << up.err;
  EXPECT_THAT(Hack({"up"}).err, HasSubstr("a cluster is running"));
  const auto cluster = LocalCluster::Attach(dir).value();
  EXPECT_EQ(cluster->Kubectl({"get", "nodes", "-o=name"}).out, "node/node-0\nnode/node-1\n");
  EXPECT_EQ(cluster->Kubectl({"get", "pods", "-A", "-o=name"}).out, "");
  EXPECT_THAT(ReadFile(cluster->audit_log()), HasSubstr("system:serviceaccount:allot-system:allot\""));

  const auto survivor = cluster->Operator(1).pid();
  cluster->Operator(0).Signal(SIGKILL);
  ASSERT_TRUE(Eventually([&] { return !cluster->Operator(0).pid(); }));
  const Output restart = Hack({"restart"});
  EXPECT_TRUE(restart.ok()) << restart.err;
  EXPECT_TRUE(cluster->Operator(0).pid());
  EXPECT_EQ(cluster->Operator(1).pid(), survivor);

  EXPECT_TRUE(Hack({"down"}).ok());
  EXPECT_FALSE(AnyRunning());
  EXPECT_TRUE(Hack({"down"}).ok());
}

}  // namespace
}  // namespace allot::test
