#include "operator/runtime/http/http_server.h"

#include <gmock/gmock.h>

#include <future>

#include "operator/runtime/http/http_wire.h"
#include "test/unit/runtime/fixtures.h"
#include "test/unit/runtime/raw_socket.h"

namespace allot {
namespace {

using fixtures::RawSocket;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

std::string PostHead(std::size_t length) {
  return fmt::format("POST / HTTP/1.1\r\nContent-Length: {}\r\n\r\n", length);
}

// Every body in these tests is one line.
std::string ReadReply(RawSocket& client) {
  const std::string head = client.ReadThrough("\r\n\r\n");
  return head + client.ReadThrough("\n");
}

std::string Ask(RawSocket& client, std::string_view request) {
  client.Send(request);
  return ReadReply(client);
}

class HttpServerTest : public testing::Test {
 protected:
  void Serve(HttpLimits limits = {}, int threads = 2) {
    const auto handler = [this](HttpRequest request, Responder respond) {
      if (request.path == "/hold") return held_.set_value(std::move(respond));
      if (request.path == "/drop") return;
      respond({.body = fmt::format("{}|{}|{}|{}|{}|{}\n", request.method, request.path, request.query,
                                   request.host, request.authorization, request.body)});
    };
    server_ =
        HttpServer::Start({.address = "127.0.0.1:0", .threads = threads, .limits = limits}, handler).value();
  }

  RawSocket Dial() { return RawSocket::Dial(server_->port()); }

  std::string AskOnce(std::string_view request) {
    RawSocket client = Dial();
    return Ask(client, request);
  }

  Responder Hold(RawSocket& client) {
    client.Send("GET /hold HTTP/1.1\r\n\r\n");
    return held_.get_future().get();
  }

  std::promise<Responder> held_;
  std::promise<void> drained_;
  std::unique_ptr<HttpServer> server_;
};

TEST_F(HttpServerTest, AnswersPipelinedRequestsInOrder) {
  Serve();
  RawSocket client = Dial();
  client.Send(
      "POST /a?x=%20 HTTP/1.1\r\nHost: h\r\nAuthorization: t\r\nContent-Length: 2\r\n\r\nhi"
      "HEAD /b HTTP/1.1\r\n\r\n"
      "PUT /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\nConnection: "
      "close\r\n\r\n1\r\nx\r\n1\r\ny\r\n0\r\n\r\n");
  EXPECT_THAT(ReadReply(client), EndsWith("\r\n\r\nPOST|/a|x=%20|h|t|hi\n"));
  EXPECT_THAT(client.ReadThrough("\r\n\r\n"), HasSubstr("Content-Length: 12"));
  EXPECT_THAT(ReadReply(client), AllOf(StartsWith("HTTP/1.1 200 OK"), EndsWith("PUT|/c||||xy\n")));
  EXPECT_TRUE(client.Closes());
}

TEST_F(HttpServerTest, RefusesAtOnceWhatPassesALimit) {
  Serve({.body_bytes = 10, .header_bytes = 200});
  const std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const struct {
    std::string name, request, status, text;
  } cases[] = {
      {"a body at the limit", PostHead(10) + "0123456789", "200", "0123456789"},
      {"a body declared too long", PostHead(11), "413", "body is over 10 bytes"},
      {"a long body sent in full", PostHead(8 << 20) + std::string(8 << 20, 'x'), "413", "body is over"},
      {"chunks that add up", chunked + "6\r\n012345\r\n5\r\n", "413", "body is over"},
      {"an endless chunk header", chunked + "1;" + std::string(300, 'x'), "431", "header is over"},
      {"an endless header", "GET / HTTP/1.1\r\nX: " + std::string(300, 'x'), "431",
       "header is over 200 bytes"},
      {"a long whole header", "GET /" + std::string(300, 'x') + " HTTP/1.1\r\n\r\n", "431", "header is over"},
      {"not HTTP", "\x16\x03\x01 hello\r\n\r\n", "400", "malformed"},
      {"a dropped responder", "GET /drop HTTP/1.1\r\n\r\n", "503", "dropped"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(AskOnce(c.request), AllOf(StartsWith("HTTP/1.1 " + c.status), HasSubstr(c.text))) << c.name;
  }
}

TEST(RequestReaderTest, CountsAHeaderThatComesInPieces) {
  RequestReader reader({.header_bytes = 100});
  std::string pending = "GET / HTTP/1.1\r\n";
  for (int i = 0; i < 20 && !reader.refusal(); ++i)
    pending.erase(0, reader.Feed(pending += "Name: value\r\n"));
  EXPECT_EQ(reader.refusal().value_or(HttpResponse{}).status, 431);
}

TEST_F(HttpServerTest, InvitesABodyThatWaitsToBeAsked) {
  Serve();
  RawSocket client = Dial();
  client.Send("POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(client.ReadThrough("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(Ask(client, "hi"), EndsWith("|hi\n"));
}

TEST_F(HttpServerTest, CapsUnfinishedBodiesTogether) {
  Serve({.buffered_bytes = 100});
  const std::string sixty =
      "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 61\r\n\r\n" + std::string(60, 'x');
  RawSocket first = Dial();
  first.Send(sixty);
  ASSERT_THAT(first.ReadThrough("\r\n\r\n"), HasSubstr("100 Continue"));
  EXPECT_THAT(AskOnce(sixty), AllOf(HasSubstr(" 503 "), HasSubstr("too many large requests")));
  EXPECT_THAT(Ask(first, "x"), HasSubstr(" 200 "));
  first.Send(sixty);
  EXPECT_THAT(first.ReadThrough("\r\n\r\n"), HasSubstr("100 Continue"));
}

TEST_F(HttpServerTest, RefusesConnectionsOverTheLimit) {
  Serve({.connections = 1});
  RawSocket first = Dial();
  EXPECT_THAT(Ask(first, PostHead(0)), HasSubstr(" 200 "));
  EXPECT_THAT(AskOnce(PostHead(0)), AllOf(HasSubstr(" 503 "), HasSubstr("too many connections")));
  EXPECT_THAT(Ask(first, PostHead(0)), HasSubstr(" 200 "));
}

TEST_F(HttpServerTest, ClosesSlowClientsButWaitsForSlowHandlers) {
  Serve({.request_timeout = 300ms, .idle_timeout = 300ms});
  RawSocket patient = Dial();
  const Responder respond = Hold(patient);
  std::vector<RawSocket> slow;
  for (const std::string& start : {std::string(), std::string("GET / HT"), PostHead(5) + "hi", PostHead(0)}) {
    slow.emplace_back(Dial()).Send(start);
  }
  for (RawSocket& client : slow) EXPECT_TRUE(client.Closes());
  respond({.body = "late\n"});
  EXPECT_THAT(ReadReply(patient), EndsWith("late\n"));
}

TEST_F(HttpServerTest, DrainClosesIdleConnectionsAndFinishesBusyOnes) {
  Serve({}, /*threads=*/1);
  RawSocket idle = Dial();
  RawSocket busy = Dial();
  Ask(idle, PostHead(0));
  const Responder respond = Hold(busy);
  const auto drained = drained_.get_future();

  server_->Drain(1min, [this] { drained_.set_value(); });
  EXPECT_TRUE(idle.Closes());
  EXPECT_EQ(drained.wait_for(0s), std::future_status::timeout);
  respond({.body = "done\n"});
  EXPECT_THAT(ReadReply(busy), AllOf(HasSubstr("Connection: close"), EndsWith("done\n")));
  EXPECT_EQ(drained.wait_for(20s), std::future_status::ready);
}

TEST_F(HttpServerTest, DrainGivesUpInTimeAndAResponderMayOutliveTheServer) {
  Serve();
  RawSocket stuck = Dial();
  const Responder respond = Hold(stuck);
  server_->Drain(10ms, [this] { drained_.set_value(); });
  EXPECT_EQ(drained_.get_future().wait_for(20s), std::future_status::ready);
  server_.reset();
  respond({});
  EXPECT_EQ(ReadReply(stuck), "");
}

TEST_F(HttpServerTest, SaysWhyItCannotListen) {
  Serve();
  const auto error = [](std::string address) {
    return fixtures::ErrorOf(HttpServer::Start({std::move(address)}, {}));
  };
  EXPECT_THAT(error(fmt::format("127.0.0.1:{}", server_->port())), HasSubstr("already in use"));
  EXPECT_THAT(error("8080"), HasSubstr("host:port"));
}

}  // namespace
}  // namespace allot
