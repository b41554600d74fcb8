#include "test/harness/cluster/fault_proxy.h"

#include <gmock/gmock.h>

#include "operator/base/json.h"
#include "test/harness/cluster/local_cluster.h"

namespace allot::test {
namespace {

using ::testing::HasSubstr;

// Against a real API server. Each test has a namespace of its own.
class FaultProxyTest : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    auto up = LocalCluster::Up({.install = false});
    ASSERT_TRUE(up) << up.error();
    cluster = std::move(*up);
  }
  static void TearDownTestSuite() { cluster.reset(); }

  void SetUp() override {
    static int count = 0;
    const std::string ns = fmt::format("test-{}", ++count);
    ASSERT_TRUE(cluster->api().Call(Creation("/api/v1/namespaces", ns)).ok());
    secrets = fmt::format("/api/v1/namespaces/{}/secrets", ns);
    proxy = FaultProxy::Start(cluster->api()).value();
    client = {.port = proxy->endpoint().port, .token = cluster->api().token};
  }

  static ApiRequest Creation(const std::string& collection, const std::string& name) {
    return {.method = "POST",
            .path = collection,
            .body = fmt::format(R"({{"metadata": {{"name": "{}"}}}})", name)};
  }
  [[nodiscard]] int Create(const std::string& name) const {
    return client.Call(Creation(secrets, name)).status;
  }
  [[nodiscard]] bool Exists(const std::string& name) const {
    return cluster->api().Call({.path = secrets + "/" + name}).ok();
  }
  [[nodiscard]] std::unique_ptr<Socket> Watch(const std::string& query = {}) const {
    auto socket = Socket::Dial(client.port);
    socket->Write(FrameRequest({.path = secrets + "?watch=true&resourceVersion=0" + query}, client.token));
    EXPECT_EQ(ReadHead(*socket).value().status, 200);
    return socket;
  }

  static inline std::unique_ptr<LocalCluster> cluster;
  std::unique_ptr<FaultProxy> proxy;
  LoopbackServer client;
  std::string secrets;
};

TEST_F(FaultProxyTest, PassesOnTheClientsOwnCredentials) {
  EXPECT_EQ(Create("a"), 201);
  EXPECT_EQ(proxy->endpoint().Call({.path = secrets}).status, 403);
}

TEST_F(FaultProxyTest, ADroppedReplyHidesAWriteThatHappened) {
  proxy->DropReplies("POST", "/secrets", 1);
  proxy->DropReplies("POST", "/secrets", 1, FaultProxy::Loss::kGatewayTimeout);
  EXPECT_TRUE(client.Call({.path = secrets}).ok());
  EXPECT_EQ(Create("cut"), 0);
  EXPECT_EQ(Create("timed-out"), 504);
  EXPECT_EQ(Create("answered"), 201);
  EXPECT_TRUE(Exists("cut") && Exists("timed-out"));
  EXPECT_EQ(proxy->faults_injected(), 2);
}

TEST_F(FaultProxyTest, AFailedRequestNeverArrives) {
  proxy->FailRequests("POST", "/secrets", 429, 5);
  EXPECT_EQ(Create("a"), 429);
  EXPECT_FALSE(Exists("a"));
  proxy->Heal();
  EXPECT_EQ(Create("a"), 201);
}

TEST_F(FaultProxyTest, DelaysOnlyTheNamedWatch) {
  const auto watch = Watch();
  proxy->DelayWatch("pods", 60min);
  ASSERT_EQ(Create("prompt"), 201);
  EXPECT_THAT(ReadChunk(*watch).value(), HasSubstr("prompt"));

  proxy->DelayWatch("secrets", 300ms);
  const auto start = std::chrono::steady_clock::now();
  ASSERT_EQ(Create("late"), 201);
  EXPECT_THAT(ReadChunk(*watch).value(), HasSubstr("late"));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 300ms);
}

TEST_F(FaultProxyTest, ABlockedWatchCatchesUpInOrder) {
  const auto watch = Watch();
  proxy->BlockWatch("secrets");
  ASSERT_EQ(Create("first"), 201);
  ASSERT_EQ(Create("second"), 201);
  EXPECT_EQ(watch->AwaitEither(*watch, 200ms), nullptr);
  proxy->ReleaseWatch("secrets");
  EXPECT_THAT(ReadChunk(*watch).value(), HasSubstr("first"));
  EXPECT_THAT(ReadChunk(*watch).value(), HasSubstr("second"));
}

TEST_F(FaultProxyTest, ACutWatchEndsWithoutItsLastChunk) {
  const auto watch = Watch();
  proxy->CutWatches();
  EXPECT_EQ(ReadChunk(*watch), std::nullopt);
}

TEST_F(FaultProxyTest, AConnectionOutlivesItsWatchAndTheApiServer) {
  const auto socket = Watch("&timeoutSeconds=1");
  EXPECT_EQ(ReadChunk(*socket), "");
  ASSERT_EQ(Create("kept"), 201);
  const auto restarted = cluster->RestartApiServer();
  ASSERT_TRUE(restarted) << restarted.error();
  socket->Write(FrameRequest({.path = secrets + "/kept"}, client.token));
  EXPECT_EQ(ReadHead(*socket).value().status, 200);
}

TEST_F(FaultProxyTest, CompactionExpiresOldVersions) {
  const std::string version =
      JsonDocument(client.Call(Creation(secrets, "a")).body)["metadata"]["resourceVersion"].Str();
  ASSERT_EQ(Create("b"), 201);
  const auto compacted = cluster->CompactEtcd();
  ASSERT_TRUE(compacted) << compacted.error();
  // A restart empties the watch cache, which would still have the version.
  ASSERT_TRUE(cluster->RestartApiServer());
  EXPECT_EQ(client.Call({.path = secrets + "?resourceVersionMatch=Exact&resourceVersion=" + version}).status,
            410);
}

}  // namespace
}  // namespace allot::test
