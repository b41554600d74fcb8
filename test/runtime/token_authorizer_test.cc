#include "operator/runtime/token_authorizer.h"

#include <gmock/gmock.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include <array>

#include "crds/json/json.h"
#include "operator/runtime/digest.h"
#include "operator/runtime/log.h"
#include "operator/runtime/openssl.h"
#include "test/runtime/scripted_api.h"

namespace allot {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

std::string Base64Url(std::string_view bytes) {
  std::string text = Base64Encode(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

unsigned char* Unsigned(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

EVP_PKEY* SigningKey(int index) {
  static const std::array keys{openssl::Key(EVP_RSA_gen(2048)), openssl::Key(EVP_RSA_gen(2048))};
  return keys.at(index).get();
}

std::string KeySet(int index) {
  BIGNUM* number = nullptr;
  EVP_PKEY_get_bn_param(SigningKey(index), "n", &number);
  std::string modulus(BN_num_bytes(number), 0);
  BN_bn2bin(number, Unsigned(modulus));
  BN_free(number);
  return fmt::format(R"({{"keys":[{{"kty":"RSA","kid":"key-{}","e":"AQAB","n":"{}"}}]}})", index,
                     Base64Url(modulus));
}

// Starts valid and allowed, so a row states only what is wrong with it.
struct TestToken {
  int key = 0;
  std::string header = R"({"alg":"RS256","kid":"key-0"})";
  std::string issuer = "https://cluster.test";
  std::string subject = "system:serviceaccount:monitoring:prometheus";
  std::string audience = R"(["https://cluster.test"])";
  std::string rest = R"(,"exp":99999999999)";

  [[nodiscard]] std::string Content() const {
    const std::string claims =
        fmt::format(R"({{"iss":"{}","sub":"{}","aud":{}{}}})", issuer, subject, audience, rest);
    return Base64Url(header) + "." + Base64Url(claims);
  }

  [[nodiscard]] std::string Signed() const {
    std::string content = Content();
    std::string signature(256, 0);
    std::size_t size = signature.size();
    const openssl::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
    EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, SigningKey(key));
    EVP_DigestSign(context.get(), Unsigned(signature), &size, Unsigned(content), content.size());
    return content + "." + Base64Url(signature);
  }

  [[nodiscard]] std::string SignedWithThePublicKey() const {
    std::string content = Content();
    std::string mac(32, 0);
    const std::string secret = openssl::PublicKeyPem(SigningKey(key));
    HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), Unsigned(content), content.size(),
         Unsigned(mac), nullptr);
    return content + "." + Base64Url(mac);
  }
};

class TokenAuthorizerTest : public testing::Test {
 protected:
  TokenAuthorizerTest() { log::Configure(log::Level::kOff, log::Format::kText); }

  ApiResponse Serve(const ApiRequest& request) {
    if (down_) return {.body = "unreachable"};
    if (request.path == "/.well-known/openid-configuration")
      return {200, R"({"issuer":"https://cluster.test"})"};
    if (request.path == "/openid/v1/jwks") {
      ++key_fetches_;
      return request.accept == "application/json" ? ApiResponse{406}
                                                  : ApiResponse{200, KeySet(published_key_)};
    }
    ++reviews_;
    const JsonDocument review(request.body);
    const bool allowed =
        std::ranges::count(review["spec"]["groups"].Strings(), "system:serviceaccounts:monitoring") == 1 &&
        review["spec"]["nonResourceAttributes"].Dump() == R"({"verb":"get","path":"/metrics"})";
    return {201, fmt::format(R"({{"status":{{"allowed":{}}}}})", allowed)};
  }

  Task<> Record(std::string token, std::string path) {
    const HttpResponse response = co_await authorizer_.Authorize("Bearer " + token, path);
    verdicts_ += fmt::format("{} {}", response.status, response.body);
  }

  std::string Ask(std::string token, std::string path = "/metrics") {
    scope_.Spawn(Record(std::move(token), std::move(path)));
    loop_.RunFor(10ms);
    return std::exchange(verdicts_, "");
  }

  bool down_ = false;
  int published_key_ = 0;
  int key_fetches_ = 0;
  int reviews_ = 0;
  std::string verdicts_;
  fixtures::ManualLoop loop_;
  fixtures::ScriptedTransport transport_{loop_, [this](const ApiRequest& request) { return Serve(request); }};
  Api api_{loop_, transport_};
  TokenAuthorizer authorizer_{api_, {"our-own"}};
  Scope scope_{loop_};
};

TEST_F(TokenAuthorizerTest, AdmitsEachOfOurAudiences) {
  for (const char* audience : {R"(["https://cluster.test"])", R"(["other","allot"])", R"("our-own")"}) {
    EXPECT_EQ(Ask(TestToken{.audience = audience}.Signed()), "200 ") << audience;
  }
}

TEST_F(TokenAuthorizerTest, RefusesABadTokenWithoutAskingTheApiServer) {
  const auto nested = [](int depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  const TestToken none{.header = R"({"alg":"none","kid":"key-0"})"};
  const struct {
    std::string name, token, reason;
  } cases[] = {
      {"none at all", "", "send a service account's token"},
      {"not a JWT", "a.\xFF.c", "not a signed JWT"},
      {"not JSON", "YQ.YQ.YQ", "not valid"},
      {"forged", TestToken{.key = 1}.Signed(), "not valid"},
      {"a cut signature", TestToken{}.Content() + ".YQ", "not valid"},
      {"unknown key", TestToken{.header = R"({"alg":"RS256","kid":"x"})"}.Signed(), "key of this cluster"},
      {"alg none", none.Content() + ".", "not a signed JWT"},
      {"alg none, signed", none.Signed(), "RS256"},
      {"HS256", TestToken{.header = R"({"alg":"HS256","kid":"key-0"})"}.SignedWithThePublicKey(), "RS256"},
      {"alg of another type", TestToken{.header = R"({"alg":1})"}.Signed(), "malformed"},
      {"expired", TestToken{.rest = R"(,"exp":1)"}.Signed(), "expired"},
      {"not yet valid", TestToken{.rest = R"(,"exp":99999999999,"nbf":99999999990)"}.Signed(), "not valid"},
      {"no expiry", TestToken{.rest = ""}.Signed(), "no expiry"},
      {"wrong issuer", TestToken{.issuer = "https://other.test"}.Signed(), "issuer"},
      {"wrong audience", TestToken{.audience = R"(["vault"])"}.Signed(), "another audience"},
      {"not an account", TestToken{.subject = "system:admin"}.Signed(), "not a service account's"},
      {"as deep as fits", TestToken{.audience = nested(2800)}.Signed(), "the token"},
      {"oversized", TestToken{.audience = nested(200'000)}.Signed(), "over 8192 bytes"},
  };
  for (const auto& c : cases)
    EXPECT_THAT(Ask(c.token), testing::AllOf(StartsWith("401 "), HasSubstr(c.reason))) << c.name;
  EXPECT_EQ(reviews_, 0);
  EXPECT_EQ(key_fetches_, 1);
}

TEST_F(TokenAuthorizerTest, ForbidsWhatRbacDoesNotAllow) {
  EXPECT_THAT(Ask(TestToken{.subject = "system:serviceaccount:team:app"}.Signed()),
              StartsWith("403 system:serviceaccount:team:app may not"));
  EXPECT_EQ(Ask(TestToken{}.Signed()), "200 ");
  EXPECT_THAT(Ask(TestToken{}.Signed(), "/debug"), StartsWith("403 "));
}

TEST_F(TokenAuthorizerTest, RemembersAVerdictBrieflyAndNeverPastTheTokensExpiry) {
  const auto expiry =
      std::chrono::floor<std::chrono::seconds>(loop_.WallNow() + 40s).time_since_epoch().count();
  const std::string token = TestToken{.rest = fmt::format(R"(,"exp":{})", expiry)}.Signed();
  EXPECT_EQ(Ask(token) + Ask(token), "200 200 ");
  EXPECT_EQ(reviews_, 1);
  loop_.RunFor(30s);
  EXPECT_EQ(Ask(token), "200 ");
  EXPECT_EQ(reviews_, 2);
  loop_.RunFor(10s);
  EXPECT_THAT(Ask(token), HasSubstr("expired"));
}

TEST_F(TokenAuthorizerTest, FollowsAKeyRotationAtALimitedRate) {
  scope_.Spawn(Record(TestToken{}.Signed(), "/metrics"));
  EXPECT_EQ(Ask(TestToken{}.Signed()), "200 200 ");
  published_key_ = 1;
  const std::string rotated = TestToken{.key = 1, .header = R"({"alg":"RS256","kid":"key-1"})"}.Signed();
  EXPECT_THAT(Ask(rotated), StartsWith("401 "));
  loop_.RunFor(10s);
  EXPECT_EQ(Ask(rotated), "200 ");
  EXPECT_EQ(key_fetches_, 2);
}

TEST_F(TokenAuthorizerTest, AnOutageAdmitsNobodyAndIsNotRemembered) {
  down_ = true;
  EXPECT_THAT(Ask(TestToken{}.Signed()), StartsWith("503 "));
  down_ = false;
  loop_.RunFor(10s);
  EXPECT_EQ(Ask(TestToken{}.Signed()), "200 ");
  down_ = true;
  EXPECT_THAT(Ask(TestToken{}.Signed(), "/debug"), StartsWith("503 "));
}

}  // namespace
}  // namespace allot
