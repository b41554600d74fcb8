#include <gmock/gmock.h>

#include <future>
#include <thread>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/http/direct_client.h"
#include "operator/runtime/http/http_server.h"
#include "operator/runtime/http/inbox.h"
#include "operator/runtime/kube/api.h"
#include "operator/runtime/kube/connection.h"
#include "test/unit/runtime/fixtures.h"
#include "test/unit/runtime/raw_socket.h"

namespace allot {
namespace {

using fixtures::ErrorOf;
using fixtures::RawSocket;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

enum class Client { kCpprest, kDirect };

class TransportTest : public testing::TestWithParam<Client> {
 protected:
  Result<std::unique_ptr<Transport>> Dial(Connection connection) {
    return GetParam() == Client::kDirect ? ConnectDirect(loop_, std::move(connection))
                                         : Connect(loop_, std::move(connection));
  }

  void Use(Connection connection) { transport_ = Dial(std::move(connection)).value(); }

  ApiResponse Send(ApiRequest request = {.path = "/"}) {
    ApiResponse response;
    transport_->Send(std::move(request), StoreAndStop(response));
    loop_.Run();
    return response;
  }

  std::function<void(ApiResponse)> StoreAndStop(ApiResponse& slot) {
    return [this, &slot](ApiResponse response) {
      slot = std::move(response);
      loop_.Stop();
    };
  }

  EventLoop loop_;
  std::unique_ptr<Transport> transport_;
};

// Against the real server, which says who it thinks is calling.
class TlsTest : public TransportTest {
 protected:
  void Serve(HttpServer::Security security, const TlsIdentity& identity) {
    server_ = HttpServer::Start({.address = "127.0.0.1:0", .security = security}, [](HttpRequest request,
                                                                                     Responder respond) {
                respond({.status = request.authorization == "Bearer stale" ? 401 : 200,
                         .body = request.peer_name + request.authorization + request.body});
              }).value();
    ASSERT_TRUE(server_->SetIdentity(identity));
  }

  void SetUp() override { Serve(HttpServer::Security::kTls, identity_); }

  // A new transport to the server, which trusts `ca_` unless told otherwise.
  std::string Call(Connection connection) {
    connection.server = fmt::format("https://127.0.0.1:{}", server_->port());
    if (connection.ca.empty() && !connection.insecure) connection.ca = ca_.pem();
    Use(std::move(connection));
    return CallAgain();
  }

  std::string CallAgain() {
    const ApiResponse response = Send();
    return fmt::format("{} {}", response.status, response.body);
  }

  // The script runs in the test's folder and prints the status of an ExecCredential.
  ExecPlugin Plugin(const std::string& script) {
    return {
        .api_version = "client.authentication.k8s.io/v1",
        .command = "sh",
        .args = {"-c", R"(cd "$DIR"; status=$()" + script + R"() || exit; printf '{"kind":"ExecCredential",
                     "apiVersion":"client.authentication.k8s.io/v1","status":%s}' "$status")"},
        .env = {{"DIR", dir_.path()}}};
  }

  fixtures::TempDir dir_;
  fixtures::TestCa ca_;
  TlsIdentity identity_ = ca_.Issue("server", {"127.0.0.1", "api.test"});
  std::unique_ptr<HttpServer> server_;
};

TEST_P(TlsTest, CarriesALargeBodyBothWays) {
  ASSERT_EQ(Call({.token = "t"}), "200 Bearer t");
  const std::string body(3 << 20, 'x');
  EXPECT_TRUE(Send({.method = "POST", .path = "/", .body = body}).body == "Bearer t" + body);
}

TEST_P(TlsTest, TrustsOnlyTheGivenCaAndTheSans) {
  EXPECT_THAT(Call({.ca = fixtures::TestCa().pem()}), AllOf(StartsWith("0 "), HasSubstr("is not trusted")));
  EXPECT_EQ(Call({.tls_server_name = "api.test"}), "200 ");
  EXPECT_THAT(Call({.tls_server_name = "other.test"}), HasSubstr("hostname mismatch"));

  ASSERT_TRUE(server_->SetIdentity(ca_.Issue("127.0.0.1", {"api.test"})));
  EXPECT_THAT(Call({}), HasSubstr("IP address mismatch"));
  EXPECT_EQ(Call({.insecure = true}), "200 ");
}

TEST_P(TlsTest, MutualTlsAdmitsOnlyClientsOfTheCa) {
  Serve(HttpServer::Security::kMutualTls, identity_);
  const auto as = [&](const TlsIdentity& client) {
    return Call({.client_certificate = client.certificate, .client_key = client.key});
  };
  EXPECT_EQ(as(ca_.Issue("scheduler")), "200 scheduler");
  EXPECT_THAT(as({}), StartsWith("0 "));
  EXPECT_THAT(as(fixtures::TestCa().Issue("scheduler")), StartsWith("0 "));
  EXPECT_THAT(as(identity_), StartsWith("0 ")) << "a server's certificate is not a client's";
}

TEST_P(TlsTest, ABadIdentityKeepsTheOldAndANewOneSparesOpenConnections) {
  EXPECT_THAT(ErrorOf(server_->SetIdentity({identity_.certificate, ca_.Issue("x").key})),
              HasSubstr("does not match"));
  EXPECT_THAT(ErrorOf(server_->SetIdentity({})), HasSubstr("not valid PEM"));
  EXPECT_EQ(Call({}), "200 ");

  const fixtures::TestCa next;
  ASSERT_TRUE(server_->SetIdentity(next.Issue("server", {"127.0.0.1"})));
  EXPECT_EQ(CallAgain(), "200 ");
  EXPECT_EQ(Call({.ca = next.pem()}), "200 ");
}

TEST_P(TlsTest, ReadsTheTokenFileAgainAfterA401) {
  EXPECT_EQ(Call({.token_file = dir_.Write("token", "stale\n")}), "401 Bearer stale");
  dir_.Write("token", "fresh\n");
  EXPECT_EQ(CallAgain(), "200 Bearer fresh");
  dir_.Write("token", "newer");
  EXPECT_EQ(CallAgain(), "200 Bearer fresh");
}

TEST_P(TlsTest, ReadsTheTokenFileAgainWhenTheTokenExpires) {
  const std::string expired =
      Base64Encode(R"({"alg":"RS256"})") + "." + Base64Encode(R"({"exp":1,"aud":["api"]} )") + ".c2ln";
  const Connection connection{.token_file = dir_.Write("token", expired)};
  EXPECT_THAT(TokenAudiences(connection), ElementsAre("api"));
  EXPECT_EQ(Call(connection), "200 Bearer " + expired);
  dir_.Write("token", "");
  EXPECT_EQ(CallAgain(), "200 Bearer " + expired);
  dir_.Write("token", "fresh");
  EXPECT_EQ(CallAgain(), "200 Bearer fresh");
}

TEST_P(TlsTest, RunsThePluginAgainOnlyAfterExpiryOrA401) {
  dir_.Write("answers", R"({"token":"stale"}
                           {"token":"brief","expirationTimestamp":"2001-01-01T00:00:00Z"}
                           {"token":"lasting","expirationTimestamp":"2201-01-01T00:00:00Z"})");
  ExecPlugin plugin = Plugin(R"(printenv KUBERNETES_EXEC_INFO > info; head -n1 answers; sed -i 1d answers)");
  plugin.provide_cluster_info = true;
  EXPECT_EQ(Call({.exec = plugin}), "200 Bearer brief");
  EXPECT_EQ(CallAgain(), "200 Bearer lasting");
  EXPECT_EQ(CallAgain(), "200 Bearer lasting");
  const JsonDocument info(ReadTextFile(dir_.path() + "/info").value());
  EXPECT_EQ(info["spec"]["cluster"]["certificate-authority-data"].Str(), Base64Encode(ca_.pem()));
}

TEST_P(TlsTest, PresentsThePluginsCertificate) {
  Serve(HttpServer::Security::kMutualTls, identity_);
  const TlsIdentity client = ca_.Issue("alice");
  dir_.Write("answer", Dump({{"clientCertificateData", client.certificate}, {"clientKeyData", client.key}}));
  EXPECT_EQ(Call({.exec = Plugin("cat answer")}), "200 alice");
}

TEST_P(TlsTest, SaysWhatIsWrongWithACredential) {
  const ExecPlugin missing{.command = dir_.path() + "/absent", .install_hint = "Install it."};
  const ExecPlugin hung{.command = "tail", .args = {"-f", "/dev/null"}, .timeout = 20ms};
  EXPECT_THAT(Call({.exec = missing}), HasSubstr("No such file or directory. Install it."));
  EXPECT_THAT(Call({.exec = hung}), HasSubstr("did not finish in 20 ms"));
  EXPECT_THAT(Call({.exec = ExecPlugin{.command = "yes"}}), HasSubstr("wrote more than"));
  EXPECT_THAT(Call({.exec = Plugin("exit 3")}), HasSubstr("exited with status 3"));
  EXPECT_THAT(Call({.exec = Plugin("echo oops")}), HasSubstr("printed no ExecCredential"));
  EXPECT_THAT(Call({.exec = Plugin("echo {}")}), HasSubstr("neither a token nor"));
  EXPECT_THAT(Call({.token = "a\r\nb"}), HasSubstr("line break"));
  EXPECT_THAT(Call({.token_file = dir_.path() + "/absent"}), HasSubstr("No such file"));
}

TEST_P(TransportTest, RefusesAConnectionThatCannotWork) {
  const auto error = [&](Connection connection) { return ErrorOf(Dial(std::move(connection))); };
  EXPECT_THAT(error({.server = "ftp://api.test"}), HasSubstr("scheme"));
  EXPECT_THAT(error({.server = "https://api.test:http"}), HasSubstr("port"));
  EXPECT_THAT(error({.server = "https://api.test/a b"}), HasSubstr("malformed"));
  EXPECT_THAT(error({.server = "https://api.test", .ca = "junk"}), HasSubstr("CA is not"));
  EXPECT_THAT(error({.server = "https://api.test", .proxy_url = "socks5://proxy.test"}), HasSubstr("socks5"));
}

// Against a server that the test plays by hand, on another thread.
class WireTest : public TransportTest {
 protected:
  static constexpr std::string_view kChunkedOk = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
  static std::string Chunk(std::string_view bytes) {
    return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
  }

  void SetUp() override { Use({.server = url_, .token = "secret"}); }

  // Reads the head of the first request, then runs the script.
  void Play(std::function<void(RawSocket&)> script) {
    listener_.Listen();
    server_ = std::jthread([this, script = std::move(script)] {
      RawSocket client = listener_.Accept();
      request_ = client.ReadThrough("\r\n\r\n");
      script(client);
    });
  }

  void Reply(std::string bytes) {
    Play([bytes = std::move(bytes)](RawSocket& client) { client.Send(bytes); });
  }

  ApiResponse Watch() {
    ApiResponse end;
    const auto stream = transport_->Open(
        {.path = "/"}, [&](std::string_view line) { lines_.emplace_back(line); }, StoreAndStop(end));
    loop_.Run();
    return end;
  }

  RawSocket listener_ = RawSocket::Bind();
  const std::string url_ = fmt::format("http://127.0.0.1:{}", listener_.port());
  std::string request_;
  std::vector<std::string> lines_;
  std::jthread server_;
};

TEST_P(WireTest, SaysThatNothingListens) {
  EXPECT_THAT(Send().body, HasSubstr("cannot connect to 127.0.0.1:"));
}

TEST_P(WireTest, KeepsThePathAsGivenAndFollowsNoRedirect) {
  Use({.server = url_ + "/prefix/", .token = "secret"});
  Reply("HTTP/1.1 307 Go\r\nLocation: " + url_ + "/elsewhere\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(Send({.path = "/api/a%2Fb?watch=1&s=a%3Db"}).status, 307);
  server_.join();
  EXPECT_THAT(request_, AllOf(StartsWith("GET /prefix/api/a%2Fb?watch=1&s=a%3Db HTTP/1.1"),
                              HasSubstr("Bearer secret"), Not(HasSubstr("gzip"))));
}

TEST_P(WireTest, ReachesARemoteServerThroughTheProxyAndTakesGzip) {
  Use({.server = "http://api.test", .proxy_url = fmt::format("user:p%40ss@127.0.0.1:{}", listener_.port())});
  const std::string hello = Base64Decode("H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA==").value();
  Reply("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n" + Chunk(hello) +
        Chunk(""));
  EXPECT_EQ(Send().body, "hello");
  server_.join();
  EXPECT_THAT(request_, AllOf(StartsWith("GET http://api.test"), HasSubstr("Accept-Encoding: gzip"),
                              HasSubstr(Base64Encode("user:p@ss"))));
}

TEST_P(WireTest, ApiWaitsAsLongAsRetryAfterAsks) {
  Play([&](RawSocket& client) {
    client.Send("HTTP/1.1 429 Busy\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
    RawSocket again = listener_.Accept();
    again.ReadThrough("\r\n\r\n");
    again.Send("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
  });
  Api api(loop_, *transport_);
  const Instant start = loop_.Now();
  EXPECT_EQ(loop_.Await(api.Get("/")).body, "ok");
  EXPECT_GE(loop_.Now() - start, 1s);
}

TEST_P(WireTest, KeepsAConnectionAndReplacesOneThatTheServerHasClosed) {
  Play([&](RawSocket& client) {
    client.Send("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\none");
    client.ReadThrough("\r\n\r\n");
    client.Send("HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\ntwo");
    client.ReadThrough("\r\n\r\n");
    std::ignore = RawSocket(std::move(client));
    RawSocket again = listener_.Accept();
    again.ReadThrough("\r\n\r\n");
    again.Send("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nthree");
  });
  for (const char* body : {"one", "two", "three"}) EXPECT_EQ(Send().body, body);
}

TEST_P(WireTest, EachRequestHasItsOwnTimeout) {
  listener_.Listen();
  transport_->Send({.path = "/", .timeout = 10min},
                   [](ApiResponse) { ADD_FAILURE() << "the patient call ended"; });
  EXPECT_EQ(Send({.path = "/", .timeout = 50ms}).body, "timed out: nothing from the server for 50 ms");
  transport_.reset();
  EXPECT_TRUE(listener_.Accept().Closes());
}

TEST_P(WireTest, SplitsAStreamIntoLines) {
  Reply(std::string(kChunkedOk) + Chunk("one\ntw") + Chunk("o\r\n\n") + Chunk("three") + Chunk(""));
  EXPECT_EQ(Watch().status, 200);
  EXPECT_THAT(lines_, ElementsAre("one", "two", "three"));
}

TEST_P(WireTest, ACutStreamIsNoCleanEndAndYieldsNoHalfLine) {
  Reply(std::string(kChunkedOk) + Chunk("one\ntw"));
  EXPECT_EQ(Watch().status, 0);
  EXPECT_THAT(lines_, ElementsAre("one"));
}

TEST_P(WireTest, AStreamsErrorReplyComesWhole) {
  Reply("HTTP/1.1 403 No\r\nContent-Length: 4\r\n\r\na\nb\n");
  EXPECT_EQ(Watch().body, "a\nb\n");
  EXPECT_THAT(lines_, ElementsAre());
}

TEST_P(WireTest, EndsAStreamWhoseLineNeverDoes) {
  Reply(std::string(kChunkedOk) + Chunk(std::string(Inbox::kLongestLine + 1, 'x')));
  EXPECT_THAT(Watch().body, HasSubstr("a line of over 32 MiB"));
}

TEST_P(WireTest, DestroyingAStreamInItsCallbackSilencesItAndHangsUp) {
  Play([&](RawSocket& client) {
    client.Send(std::string(kChunkedOk) + Chunk("one\ntwo\n"));
    EXPECT_TRUE(client.Closes());
    loop_.Post([&] { loop_.Stop(); });
  });
  std::unique_ptr<Transport::Stream> stream;
  const auto line = [&](std::string_view text) {
    stream.reset();
    lines_.emplace_back(text);
  };
  stream =
      transport_->Open({.path = "/"}, line, [](ApiResponse) { ADD_FAILURE() << "called after its end"; });
  loop_.Run();
  EXPECT_THAT(lines_, ElementsAre("one"));
}

TEST_P(WireTest, ABusyLoopStallsTheServerAndLosesNothing) {
  constexpr std::size_t kTooMany = 2000;
  const std::string chunk = Chunk(std::string(64 << 10, 'x') + "\n");
  std::promise<std::size_t> stalled_at;
  Play([&](RawSocket& client) {
    client.Send(kChunkedOk);
    client.SetSendTimeout({.tv_usec = 200'000});
    std::size_t chunks = 1;
    std::size_t sent = 0;
    while ((sent = client.Send(chunk)) == chunk.size() && chunks < kTooMany) ++chunks;
    stalled_at.set_value(chunks);
    client.SetSendTimeout({.tv_sec = 20});
    client.Send(chunk.substr(sent) + Chunk(""));
  });
  std::size_t lines = 0;
  ApiResponse end;
  std::size_t chunks = 0;
  const auto line = [&](std::string_view) {
    if (lines++ == 0) chunks = stalled_at.get_future().get();
  };
  const auto stream = transport_->Open({.path = "/"}, line, StoreAndStop(end));
  loop_.Run();
  server_.join();
  EXPECT_LT(chunks, kTooMany);
  EXPECT_EQ(lines, chunks);
  EXPECT_EQ(end.status, 200);
}

INSTANTIATE_TEST_SUITE_P(Both, TransportTest, testing::Values(Client::kCpprest, Client::kDirect));
INSTANTIATE_TEST_SUITE_P(Both, TlsTest, testing::Values(Client::kCpprest, Client::kDirect));
INSTANTIATE_TEST_SUITE_P(Both, WireTest, testing::Values(Client::kCpprest, Client::kDirect));

}  // namespace
}  // namespace allot
