#include "operator/runtime/token_authorizer.h"

#include <algorithm>

#include "crds/json/json.h"
#include "operator/model/text.h"
#include "operator/runtime/digest.h"
#include "operator/runtime/http_wire.h"
#include "operator/runtime/log.h"

namespace allot {
namespace {

constexpr Duration kUnknownKeyPause = 10s;  // However many made-up key ids arrive.
constexpr Duration kKnownKeyLife = 10min;   // So that a withdrawn key stops working.
constexpr Duration kAllowedLife = 30s;
constexpr Duration kForbiddenLife = 5s;
constexpr std::size_t kMostVerdicts = 1024;

std::string BearerToken(std::string_view header) {
  constexpr std::string_view kScheme = "bearer ";
  return Lower(header.substr(0, kScheme.size())) == kScheme ? std::string(Trim(header.substr(kScheme.size())))
                                                            : "";
}

// Empty unless the subject is "system:serviceaccount:NAMESPACE:NAME".
std::string AccountNamespace(std::string_view subject) {
  const auto parts = Split(subject, ':');
  return parts.size() == 4 && subject.starts_with("system:serviceaccount:") ? std::string(parts[2]) : "";
}

std::string AccessReview(const TokenClaims& claims, std::string_view path) {
  return fmt::format(R"({{"apiVersion":"authorization.k8s.io/v1","kind":"SubjectAccessReview","spec":{{)"
                     R"("user":{},"uid":{},"groups":["system:serviceaccounts",{},"system:authenticated"],)"
                     R"("nonResourceAttributes":{{"verb":"get","path":{}}}}}}})",
                     JsonString(claims.subject), JsonString(claims.uid),
                     JsonString("system:serviceaccounts:" + AccountNamespace(claims.subject)),
                     JsonString(path));
}

}  // namespace

TokenAuthorizer::TokenAuthorizer(Api& api, std::vector<std::string> audiences)
    : api_(api), audiences_(std::move(audiences)), keys_fetched_(api.loop()), scope_(api.loop()) {
  audiences_.emplace_back("allot");
}

Task<HttpResponse> TokenAuthorizer::Authorize(std::string authorization_header, std::string path) {
  const std::string token = BearerToken(authorization_header);
  if (token.empty())
    co_return PlainResponse(401, "send a service account's token as \"Authorization: Bearer TOKEN\"");
  std::string question = Sha256Hex(token) + path;
  if (const auto known = verdicts_.find(question);
      known != verdicts_.end() && api_.loop().Now() < known->second.until) {
    co_return known->second.verdict;
  }

  const auto claims = PeekToken(token);
  if (!claims) co_return PlainResponse(401, claims.error());
  co_await EnsureKey(claims->key_id);
  if (!keys_.contains(claims->key_id) && !keys_error_.empty()) {
    co_return PlainResponse(503, "the cluster's token keys could not be read");
  }
  if (const auto genuine = Authenticate(token, *claims); !genuine)
    co_return PlainResponse(401, genuine.error());

  HttpResponse verdict = co_await Review(*claims, std::move(path));
  if (verdict.status != 503) Remember(std::move(question), verdict, *claims->expires);
  co_return verdict;
}

Task<> TokenAuthorizer::EnsureKey(std::string key_id) {
  const bool known = keys_.contains(key_id);
  const Instant now = api_.loop().Now();
  if (!fetching_keys_ && (!keys_asked_ || now - *keys_asked_ >= (known ? kKnownKeyLife : kUnknownKeyPause))) {
    keys_asked_ = now;
    fetching_keys_ = true;
    scope_.Spawn(FetchKeys());
  }
  if (!known) co_await keys_fetched_.Until([this] { return !fetching_keys_; }, 1min);
}

Task<> TokenAuthorizer::FetchKeys() {
  const ApiResponse discovery =
      co_await api_.CallOnce({.path = "/.well-known/openid-configuration", .timeout = 5s});
  const ApiResponse key_set = co_await api_.CallOnce(
      {.path = "/openid/v1/jwks", .accept = "application/jwk-set+json", .timeout = 5s});
  std::string issuer = JsonDocument(discovery.body)["issuer"].Str();
  if (!issuer.empty() && key_set.ok()) {
    issuer_ = std::move(issuer);
    keys_ = ReadKeySet(key_set.body);
    keys_error_.clear();
  } else {
    keys_error_ = (key_set.ok() ? discovery : key_set).Message();
    log::Warning("cannot read the cluster's token keys", {{"error", keys_error_}});
  }
  fetching_keys_ = false;
  keys_fetched_.Notify();
}

Result<> TokenAuthorizer::Authenticate(const std::string& token, const TokenClaims& claims) const {
  const auto key = keys_.find(claims.key_id);
  if (key == keys_.end()) return Fail("the token is not signed with a key of this cluster");
  if (auto verified = VerifyToken(token, key->second, issuer_); !verified) return verified;
  if (!claims.expires) return Fail("the token has no expiry");
  if (*claims.expires <= api_.loop().WallNow()) return Fail("the token has expired");
  const auto ours = [&](const std::string& name) {
    return name == issuer_ || std::ranges::count(audiences_, name) != 0;
  };
  if (std::ranges::none_of(claims.audiences, ours)) return Fail("the token is meant for another audience");
  if (AccountNamespace(claims.subject).empty()) return Fail("the token is not a service account's");
  return {};
}

Task<HttpResponse> TokenAuthorizer::Review(TokenClaims claims, std::string path) {
  const ApiResponse response =
      co_await api_.Call({.method = "POST",
                          .path = "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                          .body = AccessReview(claims, path),
                          .timeout = 5s});
  if (!response.ok()) {
    log::Warning("cannot review access", {{"user", claims.subject}, {"error", response.Message()}});
    co_return PlainResponse(503, "the API server could not review access");
  }
  if (JsonDocument(response.body)["status"]["allowed"].IsTrue()) co_return HttpResponse{};
  co_return PlainResponse(403,
                          fmt::format("{} may not get the non-resource URL {}", claims.subject, Quote(path)));
}

void TokenAuthorizer::Remember(std::string question, const HttpResponse& verdict, WallTime token_expires) {
  if (verdicts_.size() >= kMostVerdicts) verdicts_.clear();
  const Duration life =
      std::min(verdict.status == 200 ? kAllowedLife : kForbiddenLife, token_expires - api_.loop().WallNow());
  verdicts_[std::move(question)] = {verdict, api_.loop().Now() + life};
}

}  // namespace allot
