// A kubeconfig's `auth-provider: oidc`, against an issuer and an API server on loopback.
#include <gmock/gmock.h>

#include <mutex>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/http/http_server.h"
#include "operator/runtime/kube/api.h"
#include "operator/runtime/kube/connection.h"
#include "test/unit/runtime/fixtures.h"

namespace allot {
namespace {

class OidcTest : public testing::Test {
 protected:
  void SetUp() override {
    issuer_ = Serve(issuers_ca_, [this](const HttpRequest& request) -> HttpResponse {
      const std::lock_guard lock(mutex_);
      heard_.push_back(
          fmt::format("{} {} {} {}", request.method, request.path, request.authorization, request.body));
      if (!request.authorization.empty()) return {401, R"({"error":"invalid_client"})"};
      if (request.method == "POST") return grant_;
      return {.body = Dump({{"token_endpoint", UrlOf(*issuer_) + "/token/"}})};
    });
    api_server_ = Serve(
        clusters_ca_, [](const HttpRequest& request) { return HttpResponse{.body = request.authorization}; });
  }

  static std::unique_ptr<HttpServer> Serve(const fixtures::TestCa& ca,
                                           std::function<HttpResponse(const HttpRequest&)> answer) {
    auto server = HttpServer::Start({.address = "127.0.0.1:0", .security = HttpServer::Security::kTls},
                                    [answer](const HttpRequest& request, const Responder& respond) {
                                      respond(answer(request));
                                    })
                      .value();
    EXPECT_TRUE(server->SetIdentity(ca.Issue("server", {"127.0.0.1"})));
    return server;
  }

  static std::string UrlOf(const HttpServer& server) {
    return fmt::format("https://127.0.0.1:{}", server.port());
  }

  [[nodiscard]] std::string IdToken(Duration left) const {
    return "e30." + Base64Encode(Dump({{"exp", (now_ + left).time_since_epoch() / 1s}})) + ".c2ln";
  }

  void Configure(const std::string& fields) {
    dir_.Write("issuer.crt", issuers_ca_.pem());
    file_ = dir_.Write("config", fmt::format(R"(current-context: here
contexts: [{{name: here, context: {{cluster: c, user: u}}}}]
clusters: [{{name: c, cluster: {{server: "{}", certificate-authority-data: "{}"}}}}]
users:
- {{name: other, user: {{token: "007"}}}}
- {{name: u, user: {{auth-provider: {{name: oidc, config: {{idp-issuer-url: "{}/realm/", client-id: cli,
    idp-certificate-authority: issuer.crt, {}}}}}}}}}
)",
                                             UrlOf(*api_server_), Base64Encode(clusters_ca_.pem()),
                                             UrlOf(*issuer_), fields));
  }

  // What the API server was shown, or why it was not reached.
  std::string Call(const Connection& connection) {
    const auto transport = Connect(loop_, connection).value();
    Api api(loop_, *transport);
    return loop_.Await(api.Create("/", "")).body;
  }
  std::string Call() { return Call(LoadConnection(file_, "").value()); }

  void Grant(HttpResponse grant) {
    const std::lock_guard lock(mutex_);
    grant_ = std::move(grant);
  }
  std::vector<std::string> Heard() {
    const std::lock_guard lock(mutex_);
    return std::exchange(heard_, {});
  }

  EventLoop loop_;
  const WallTime now_ = loop_.WallNow();
  fixtures::TempDir dir_;
  std::string file_;
  fixtures::TestCa issuers_ca_, clusters_ca_;
  std::mutex mutex_;
  std::vector<std::string> heard_;
  HttpResponse grant_{.body = Dump({{"id_token", IdToken(60min)}, {"refresh_token", "second"}})};
  std::unique_ptr<HttpServer> issuer_, api_server_;
};

TEST_F(OidcTest, AGoodTokenIsUsedWithoutAskingTheIssuer) {
  Configure("refresh-token: first, id-token: " + IdToken(5min));
  EXPECT_EQ(Call(), "Bearer " + IdToken(5min));
  EXPECT_THAT(Heard(), testing::IsEmpty());
}

TEST_F(OidcTest, OneThatIsAboutToExpireIsRenewedAndStoredForKubectl) {
  Configure("refresh-token: 'a&b', client-secret: hush, id-token: " + IdToken(5s));
  std::filesystem::permissions(file_, std::filesystem::perms(0640));
  const Connection loaded_earlier = LoadConnection(file_, "").value();
  EXPECT_EQ(Call(), "Bearer " + IdToken(60min));
  EXPECT_THAT(
      Heard(),
      testing::ElementsAre(
          "GET /realm/.well-known/openid-configuration  ",
          "POST /token/ Basic Y2xpOmh1c2g= grant_type=refresh_token&refresh_token=a%26b",
          "POST /token/  grant_type=refresh_token&refresh_token=a%26b&client_id=cli&client_secret=hush"));
  EXPECT_EQ(LoadConnection(file_, "")->oidc->refresh_token, "second");
  EXPECT_THAT(*ReadTextFile(file_), testing::HasSubstr(R"(token: "007")"));
  EXPECT_EQ(std::filesystem::status(file_).permissions(), std::filesystem::perms(0640));

  EXPECT_EQ(Call(loaded_earlier), "Bearer " + IdToken(60min));
  EXPECT_THAT(Heard(), testing::IsEmpty());
}

TEST_F(OidcTest, AKubeconfigThatKubectlHasLockedIsLeftAlone) {
  Configure("refresh-token: first");
  const std::string lock = dir_.Write("config.lock", "");
  EXPECT_EQ(Call(), "Bearer " + IdToken(60min));
  EXPECT_EQ(LoadConnection(file_, "")->oidc->refresh_token, "first");
  EXPECT_TRUE(std::filesystem::exists(lock));
}

TEST_F(OidcTest, SaysWhyItCannotLogIn) {
  Configure("id-token: " + IdToken(-1min));
  EXPECT_THAT(Call(), testing::HasSubstr("there is no refresh-token; log in again"));
  Configure("refresh-token: first");
  Grant({400, R"({"error":"invalid_grant","error_description":"Session not active"})"});
  EXPECT_THAT(Call(), testing::HasSubstr(R"("invalid_grant", "Session not active"; log in again)"));
  Grant({200, R"({"access_token":"only"})"});
  EXPECT_THAT(Call(), testing::HasSubstr("gave no id_token"));
  dir_.Write("issuer.crt", clusters_ca_.pem());
  EXPECT_THAT(Call(), testing::HasSubstr("is not trusted"));
}

}  // namespace
}  // namespace allot
