// The server's HTTP/2, with curl as its client.
#include <gmock/gmock.h>

#include <future>

#include "operator/base/process.h"
#include "operator/runtime/http/http_server.h"
#include "test/unit/runtime/fixtures.h"

namespace allot {
namespace {

class Http2Test : public testing::Test {
 protected:
  void Serve(HttpHandler handler) {
    server_ = HttpServer::Start({.address = "127.0.0.1:0",
                                 .security = HttpServer::Security::kMutualTls,
                                 .limits = {.body_bytes = 6 << 20}},
                                std::move(handler))
                  .value();
    ASSERT_TRUE(server_->SetIdentity(ca_.Issue("server", {"127.0.0.1"})));
  }

  // Each reply's body, and then its version, its status and how many connections were made for it.
  std::string Curl(const std::string& path, const std::vector<std::string>& flags = {}) {
    const TlsIdentity client = ca_.Issue("scheduler");
    std::vector<std::string> argv{"curl",
                                  "--silent",
                                  "--no-progress-meter",
                                  "--noproxy",
                                  "*",
                                  "--http2",
                                  "--parallel",
                                  "--cacert",
                                  dir_.Write("ca", client.ca),
                                  "--cert",
                                  dir_.Write("crt", client.certificate),
                                  "--key",
                                  dir_.Write("key", client.key),
                                  "--write-out",
                                  "[%{http_version} %{http_code} %{num_connects}]",
                                  fmt::format("https://127.0.0.1:{}{}", server_->port(), path)};
    argv.insert(argv.end(), flags.begin(), flags.end());
    const Result<std::string> output = CaptureOutput({argv, StartupEnvironment()}, {});
    return output ? *output : output.error();
  }

  fixtures::TempDir dir_;
  fixtures::TestCa ca_;
  std::unique_ptr<HttpServer> server_;
};

TEST_F(Http2Test, ServesManyCallsAtOnceOnOneConnection) {
  Serve([held = std::make_shared<std::vector<Responder>>()](const HttpRequest&, Responder respond) {
    held->push_back(std::move(respond));
    if (held->size() < 3) return;
    for (const Responder& each : std::exchange(*held, {})) each({.body = ""});
  });
  const std::string output = Curl("/[1-3]");
  EXPECT_THAT(output, testing::AnyOf("[2 200 1][2 200 0][2 200 0]", "[2 200 0][2 200 1][2 200 0]",
                                     "[2 200 0][2 200 0][2 200 1]"));
}

TEST_F(Http2Test, CarriesBodiesPastItsWindowsAndRefusesOneOverTheLimit) {
  Serve([](const HttpRequest& request, const Responder& respond) {
    respond(
        {.body = std::string(200'000, '.') + fmt::format("{} {} {} {} {}", request.peer_name, request.method,
                                                         request.path, request.query, request.body.size())});
  });
  const auto post = [this](std::size_t size) {
    return Curl("/bind?forwarded", {"--data-binary", "@" + dir_.Write("body", std::string(size, 'x'))});
  };
  EXPECT_TRUE(post(5 << 20) == std::string(200'000, '.') + "scheduler POST /bind forwarded 5242880[2 200 1]");
  EXPECT_EQ(post(7 << 20), "the request's body is over 6291456 bytes\n[2 413 1]");
}

TEST_F(Http2Test, ADrainLetsACallFinish) {
  std::promise<Responder> held;
  Serve([&held](const HttpRequest&, Responder respond) { held.set_value(std::move(respond)); });
  std::future<std::string> output = std::async(std::launch::async, [this] { return Curl("/"); });
  const Responder respond = held.get_future().get();
  std::promise<void> drained;
  server_->Drain(1min, [&drained] { drained.set_value(); });
  respond({.body = "late"});
  EXPECT_EQ(output.get(), "late[2 200 1]");
  drained.get_future().get();
  server_.reset();
}

}  // namespace
}  // namespace allot
