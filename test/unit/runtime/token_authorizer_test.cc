#include "operator/runtime/pki/token_authorizer.h"

#include <gmock/gmock.h>
#include <openssl/ec.h>
#include <openssl/hmac.h>
#include <openssl/rsa.h>

#include <array>
#include <set>

#include "operator/base/digest.h"
#include "operator/base/json.h"
#include "operator/base/log.h"
#include "operator/runtime/pki/openssl.h"
#include "test/unit/runtime/scripted_api.h"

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

struct Signer {
  openssl::Key key;
  const char* digest;
  std::string curve;  // Empty for RSA.

  [[nodiscard]] int Width() const { return (EVP_PKEY_get_bits(key.get()) + 7) / 8; }

  [[nodiscard]] std::string Padded(const BIGNUM* number) const {
    std::string bytes(Width(), 0);
    BN_bn2binpad(number, Unsigned(bytes), Width());
    return bytes;
  }

  [[nodiscard]] std::string Parameter(const char* name) const {
    BIGNUM* number = nullptr;
    EVP_PKEY_get_bn_param(key.get(), name, &number);
    return Base64Url(Padded(openssl::Owned<BIGNUM, BN_free>(number).get()));
  }

  // A JWS has the two numbers of an ECDSA signature side by side, where OpenSSL has DER.
  [[nodiscard]] std::string Sign(std::string content) const {
    std::string signature(256, 0);
    std::size_t size = signature.size();
    const openssl::Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
    EVP_DigestSignInit(context.get(), nullptr, EVP_get_digestbyname(digest), nullptr, key.get());
    EVP_DigestSign(context.get(), Unsigned(signature), &size, Unsigned(content), content.size());
    if (curve.empty()) return signature;
    const unsigned char* der = Unsigned(signature);
    const openssl::Owned<ECDSA_SIG, ECDSA_SIG_free> pair(d2i_ECDSA_SIG(nullptr, &der, size));
    return Padded(ECDSA_SIG_get0_r(pair.get())) + Padded(ECDSA_SIG_get0_s(pair.get()));
  }
};

const Signer& SignerAt(int index) {
  static const std::array signers{Signer{openssl::Key(EVP_RSA_gen(2048)), "SHA256"},
                                  Signer{openssl::Key(EVP_RSA_gen(2048)), "SHA256"},
                                  Signer{openssl::Key(EVP_EC_gen("P-256")), "SHA256", "P-256"},
                                  Signer{openssl::Key(EVP_EC_gen("P-384")), "SHA384", "P-384"},
                                  Signer{openssl::Key(EVP_EC_gen("P-521")), "SHA512", "P-521"}};
  return signers.at(index);
}

std::string KeySet(int index) {
  const Signer& signer = SignerAt(index);
  const std::string numbers = signer.curve.empty()
                                  ? fmt::format(R"("kty":"RSA","e":"AQAB","n":"{}")", signer.Parameter("n"))
                                  : fmt::format(R"("kty":"EC","crv":"{}","x":"{}","y":"{}")", signer.curve,
                                                signer.Parameter("qx"), signer.Parameter("qy"));
  return fmt::format(R"({{"keys":[{{"kty":"EC","kid":"damaged","crv":"P-256"}},{{"kid":"key-{}",{}}}]}})",
                     index, numbers);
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
    return Content() + "." + Base64Url(SignerAt(key).Sign(Content()));
  }

  [[nodiscard]] std::string SignedWithThePublicKey() const {
    std::string content = Content();
    std::string mac(32, 0);
    const std::string secret = openssl::PublicKeyPem(SignerAt(key).key.get());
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
    const JsonDocument review(request.body);
    if (request.path == "/apis/authentication.k8s.io/v1/tokenreviews") {
      token_reviews_.push_back(review["spec"]["audiences"].Strings());
      if (!accepted_.contains(review["spec"]["token"].Str())) return {201, R"({"status":{"user":{}}})"};
      return {201, R"({"status":{"authenticated":true,"user":{"username":"scraper",
                       "groups":["system:serviceaccounts:monitoring"],"extra":{"scopes":["read"]}}}})"};
    }
    ++reviews_;
    last_extra_ = review["spec"]["extra"].Dump();
    const bool allowed =
        std::ranges::count(review["spec"]["groups"].Strings(), "system:serviceaccounts:monitoring") == 1 &&
        review["spec"]["nonResourceAttributes"].Dump() == R"({"path":"/metrics","verb":"get"})";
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
  std::string last_extra_;
  std::set<std::string> accepted_;                       // By a TokenReview.
  std::vector<std::vector<std::string>> token_reviews_;  // The audiences of each.
  std::string verdicts_;
  fixtures::ManualLoop loop_;
  fixtures::ScriptedTransport transport_{loop_, [this](const ApiRequest& request) { return Serve(request); }};
  Api api_{loop_, transport_};
  TokenAuthorizer authorizer_{api_, {"our-own"}};
  Scope scope_{loop_};
};

std::string NestedLists(int depth) { return std::string(depth, '[') + std::string(depth, ']'); }

TEST_F(TokenAuthorizerTest, AdmitsEachOfOurAudiences) {
  for (const char* audience : {R"(["https://cluster.test"])", R"(["other","allot"])", R"("our-own")"}) {
    EXPECT_EQ(Ask(TestToken{.audience = audience}.Signed()), "200 ") << audience;
  }
}

TEST_F(TokenAuthorizerTest, ChecksEllipticSignaturesItself) {
  for (const auto& [key, algorithm] : {std::pair{2, "ES256"}, {3, "ES384"}, {4, "ES512"}}) {
    published_key_ = key;
    loop_.RunFor(10s);
    TestToken token{.key = key, .header = fmt::format(R"({{"alg":"{}","kid":"key-{}"}})", algorithm, key)};
    const std::string genuine = token.Signed();
    EXPECT_EQ(Ask(genuine), "200 ") << algorithm;
    token.subject += "-other";
    EXPECT_THAT(Ask(token.Content() + genuine.substr(genuine.rfind('.'))), StartsWith("401 ")) << algorithm;
  }
  EXPECT_THAT(token_reviews_, testing::IsEmpty());
}

TEST_F(TokenAuthorizerTest, RefusesABadTokenWithoutAskingTheApiServer) {
  const TestToken none{.header = R"({"alg":"none","kid":"key-0"})"};
  const struct {
    std::string name, token, reason;
  } cases[] = {
      {"none at all", "", "send a service account's token"},
      {"not a JWT", "a.\xFF.c", "not plain text"},
      {"forged", TestToken{.key = 1}.Signed(), "not valid"},
      {"a cut signature", TestToken{}.Content() + ".YQ", "not valid"},
      {"alg of another key", TestToken{.header = R"({"alg":"ES256","kid":"key-0"})"}.Signed(), "not valid"},
      {"alg unknown", TestToken{.header = R"({"alg":"PS256","kid":"key-0"})"}.Signed(), "not valid"},
      {"alg none, signed", none.Signed(), "not valid"},
      {"HS256", TestToken{.header = R"({"alg":"HS256","kid":"key-0"})"}.SignedWithThePublicKey(),
       "not valid"},
      {"expired", TestToken{.rest = R"(,"exp":1)"}.Signed(), "expired"},
      {"not yet valid", TestToken{.rest = R"(,"exp":99999999999,"nbf":99999999990)"}.Signed(), "not valid"},
      {"forged, with no expiry", TestToken{.key = 1, .rest = ""}.Signed(), "not valid"},
      {"wrong audience", TestToken{.audience = R"(["vault"])"}.Signed(), "another audience"},
      {"not an account", TestToken{.subject = "system:admin"}.Signed(), "not a service account's"},
      {"oversized", TestToken{.audience = NestedLists(200'000)}.Signed(), "too long"},
  };
  for (const auto& c : cases)
    EXPECT_THAT(Ask(c.token), testing::AllOf(StartsWith("401 "), HasSubstr(c.reason))) << c.name;
  EXPECT_EQ(reviews_, 0);
  EXPECT_THAT(token_reviews_, testing::IsEmpty());
  EXPECT_EQ(key_fetches_, 1);
}

TEST_F(TokenAuthorizerTest, LeavesToTheApiServerWhatItCannotSettle) {
  const struct {
    std::string name, token;
  } cases[] = {
      {"a Secret's", TestToken{.issuer = "kubernetes/serviceaccount", .rest = ""}.Signed()},
      {"no expiry", TestToken{.rest = ""}.Signed()},
      {"another issuer", TestToken{.issuer = "https://other.test"}.Signed()},
      {"unknown key", TestToken{.header = R"({"alg":"RS256","kid":"x"})"}.Signed()},
      {"opaque", "sha256~opaque"},
      {"not JSON", "YQ.YQ.YQ"},
      {"unsigned", TestToken{.header = R"({"alg":"none","kid":"key-0"})"}.Content() + "."},
      {"alg of another type", TestToken{.header = R"({"alg":1})"}.Signed()},
      {"as deep as fits", TestToken{.audience = NestedLists(2800)}.Signed()},
  };
  for (const auto& c : cases) {
    token_reviews_.clear();
    EXPECT_THAT(Ask(c.token), StartsWith("401 the API server does not accept")) << c.name;
    accepted_ = {c.token};
    EXPECT_THAT(Ask(c.token), StartsWith("401 ")) << c.name;
    loop_.RunFor(5s);
    EXPECT_EQ(Ask(c.token) + Ask(c.token), "200 200 ") << c.name;
    EXPECT_EQ(token_reviews_.size(), 2) << c.name;
  }
  EXPECT_EQ(last_extra_, R"({"scopes":["read"]})");
}

TEST_F(TokenAuthorizerTest, ARevokedSecretStopsWorking) {
  const std::string token = TestToken{.rest = ""}.Signed();
  accepted_ = {token};
  EXPECT_EQ(Ask(token), "200 ");
  EXPECT_THAT(Ask(token, "/debug"), StartsWith("403 scraper may not"));
  accepted_.clear();
  loop_.RunFor(30s);
  EXPECT_THAT(Ask(token), StartsWith("401 "));
}

TEST_F(TokenAuthorizerTest, NamesOurAudienceOnlyForATokenThatHasIt) {
  Ask(TestToken{.audience = R"(["vault"])", .rest = ""}.Signed());
  Ask(TestToken{.audience = R"(["vault","allot"])", .rest = ""}.Signed());
  EXPECT_THAT(token_reviews_, testing::ElementsAre(testing::IsEmpty(), testing::ElementsAre("allot")));
}

TEST_F(TokenAuthorizerTest, MadeUpTokensAreRationedAndKeepNobodyOut) {
  const std::string from_secret = TestToken{.rest = ""}.Signed();
  accepted_ = {"regular", "newcomer", from_secret};
  EXPECT_EQ(Ask("regular"), "200 ");
  loop_.RunFor(30s);
  token_reviews_.clear();
  for (int i = 0; i < 100; ++i)
    EXPECT_THAT(Ask(fmt::format("guess-{}", i)), StartsWith(i < 20 ? "401" : "429"));
  EXPECT_EQ(token_reviews_.size(), 20);
  EXPECT_EQ(Ask("regular") + Ask(from_secret) + Ask(TestToken{}.Signed()), "200 200 200 ");
  EXPECT_THAT(Ask("newcomer"), StartsWith("429 "));
  loop_.RunFor(10s);
  EXPECT_EQ(Ask("newcomer"), "200 ");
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
