// A burst of calls through ConnectDirect, to a server that holds each until it is told to answer.
#include <gmock/gmock.h>

#include "operator/base/text.h"
#include "operator/runtime/http/direct_client.h"
#include "operator/runtime/http/http_server.h"
#include "test/unit/runtime/fixtures.h"

namespace allot {
namespace {

using testing::Each;
using testing::SizeIs;

class TrunkTest : public testing::Test {
 protected:
  static constexpr int kUnshared = 8;

  void Serve(HttpServer::Security security, std::size_t connections) {
    const auto hold = [this](HttpRequest request, const Responder& respond) {
      loop_.Post([this, request = std::move(request), respond] {
        held_.emplace_back(request, respond);
        loop_.Stop();
      });
    };
    server_ = HttpServer::Start({"127.0.0.1:0", security, 1, {.connections = connections}}, hold).value();
    ASSERT_TRUE(server_->SetIdentity(ca_.Issue("server", {"127.0.0.1"})));
    const TlsIdentity client = ca_.Issue("client");
    transport_ = ConnectDirect(loop_, {.server = fmt::format("https://127.0.0.1:{}", server_->port()),
                                       .ca = ca_.pem(),
                                       .client_certificate = client.certificate,
                                       .client_key = client.key,
                                       .token = "secret"})
                     .value();
  }

  // Returns once the server holds them, or one has failed.
  void Send(int count, const ApiRequest& request = {"POST", "/pods?a=b", "body"}) {
    const std::size_t expected = held_.size() + count;
    const std::size_t answered = replies_.size();
    for (int i = 0; i < count; ++i) {
      transport_->Send(request, [this](const ApiResponse& reply) {
        replies_.push_back(fmt::format("{} {}", reply.status, reply.body));
        loop_.Stop();
      });
    }
    while (held_.size() < expected && replies_.size() == answered) loop_.Run();
  }

  void AnswerAll() {
    for (const auto& [request, respond] : std::exchange(held_, {}))
      respond({201, Join(std::vector{request.method, request.path, request.query, request.authorization,
                                     request.body},
                         " ")});
  }

  void AwaitReplies(std::size_t count) {
    while (replies_.size() < count) loop_.Run();
  }

  const std::string echo_ = "201 POST /pods a=b Bearer secret body";
  EventLoop loop_;
  fixtures::TestCa ca_;
  std::unique_ptr<HttpServer> server_;
  std::unique_ptr<Transport> transport_;
  std::vector<std::pair<HttpRequest, Responder>> held_;
  std::vector<std::string> replies_;
};

TEST_F(TrunkTest, AllButTheFirstFewShareOneConnection) {
  Serve(HttpServer::Security::kMutualTls, kUnshared + 1);
  Send(60);
  AnswerAll();
  AwaitReplies(60);
  EXPECT_THAT(replies_, Each(echo_));
}

TEST_F(TrunkTest, MoreThanItHoldsGetConnectionsOfTheirOwn) {
  Serve(HttpServer::Security::kMutualTls, kUnshared + 3);
  Send(kUnshared + 102);
  AnswerAll();
  AwaitReplies(kUnshared + 102);
  EXPECT_THAT(replies_, Each(echo_));
}

TEST_F(TrunkTest, AServerWithoutHttp2GetsEachCallOnce) {
  Serve(HttpServer::Security::kTls, 100);
  Send(30);
  AnswerAll();
  AwaitReplies(30);
  EXPECT_THAT(replies_, Each(echo_));
  EXPECT_THAT(held_, SizeIs(0));
}

TEST_F(TrunkTest, CarriesBodiesPastTheWindows) {
  Serve(HttpServer::Security::kMutualTls, kUnshared + 1);
  Send(kUnshared);
  const std::string body(10 << 20, 'x');
  Send(1, {"PUT", "/", body});
  AnswerAll();
  AwaitReplies(kUnshared + 1);
  EXPECT_TRUE(std::ranges::count(replies_, "201 PUT /  Bearer secret " + body) == 1);
}

TEST_F(TrunkTest, ACallThatTimesOutSparesTheOthersAndLaterOnesGoElsewhere) {
  Serve(HttpServer::Security::kMutualTls, kUnshared + 1);
  Send(kUnshared + 2);
  Send(1, {.path = "/", .timeout = 20ms});
  AwaitReplies(1);
  Send(1);  // The server has no room for another connection.
  AwaitReplies(2);
  AnswerAll();
  AwaitReplies(kUnshared + 4);
  EXPECT_THAT(replies_.front(), testing::StartsWith("0 timed out"));
  EXPECT_EQ(std::ranges::count(replies_, echo_), kUnshared + 2);
}

TEST_F(TrunkTest, CallsUnderWayOutlastAGoodbye) {
  Serve(HttpServer::Security::kMutualTls, kUnshared + 1);
  Send(20);
  server_->Drain(1min, [] {});
  AnswerAll();
  AwaitReplies(20);
  EXPECT_THAT(replies_, Each(echo_));
}

TEST_F(TrunkTest, ABrokenConnectionFailsItsCallsAndSendsNoneAgain) {
  Serve(HttpServer::Security::kMutualTls, kUnshared + 1);
  Send(kUnshared + 5);
  server_.reset();
  AwaitReplies(kUnshared + 5);
  const auto broke = [](const std::string& reply) {
    return reply.starts_with("0 ") && reply.ends_with("mid-transfer");
  };
  EXPECT_EQ(std::ranges::count_if(replies_, broke), 5);
}

}  // namespace
}  // namespace allot
