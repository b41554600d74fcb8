#include "operator/runtime/pki/token_authorizer.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/base/log.h"
#include "operator/base/text.h"
#include "operator/runtime/http/http_wire.h"

namespace allot {
namespace {

constexpr Duration kUnknownKeyPause = 10s;  // However many made-up key ids arrive.
constexpr Duration kKnownKeyLife = 10min;   // So that a withdrawn key stops working.
constexpr Duration kAllowedLife = 30s;
constexpr Duration kRefusedLife = 5s;
constexpr std::size_t kMostVerdicts = 1024;
constexpr std::size_t kLongestBearer = 8 << 10;
constexpr int kStrangersPerPeriod = 20;
constexpr Duration kRationPeriod = 10s;
constexpr std::string_view kOwnAudience = "allot";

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

bool LooksLikeToken(std::string_view token) {
  return token.size() <= kLongestBearer &&
         std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; });
}

tl::unexpected<HttpResponse> Unproven(const std::string& why) {
  return tl::unexpected(PlainResponse(401, why));
}

ApiRequest ReviewRequest(const std::string& api_version, std::string_view kind, const Json& spec) {
  return {.method = "POST",
          .path = fmt::format("/apis/{}/{}s", api_version, Lower(kind)),
          .body = Dump({{"apiVersion", api_version}, {"kind", kind}, {"spec", spec}}),
          .timeout = 5s};
}

}  // namespace

TokenAuthorizer::TokenAuthorizer(Api& api, std::vector<std::string> audiences)
    : api_(api), audiences_(std::move(audiences)), keys_fetched_(api.loop()), scope_(api.loop()) {
  audiences_.emplace_back(kOwnAudience);
}

Task<HttpResponse> TokenAuthorizer::Authorize(std::string authorization_header, std::string path) {
  const std::string token = BearerToken(authorization_header);
  if (token.empty())
    co_return PlainResponse(401, "send a service account's token as \"Authorization: Bearer TOKEN\"");
  if (!LooksLikeToken(token)) co_return PlainResponse(401, "the token is too long, or is not plain text");
  std::string question = Sha256Hex(token) + path;
  const auto known = verdicts_.find(question);
  if (known != verdicts_.end() && api_.loop().Now() < known->second.until) co_return known->second.verdict;
  const bool admitted_before = known != verdicts_.end() && known->second.verdict.status == 200;

  const TokenClaims claims = PeekToken(token).value_or(TokenClaims{});
  const Identity user = co_await Authenticate(token, claims, admitted_before);
  HttpResponse verdict = user ? HttpResponse{} : user.error();
  if (user) verdict = co_await ReviewAccess(*user, std::move(path));
  if (verdict.status != 429 && verdict.status != 503) Remember(std::move(question), verdict, claims.expires);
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
  } else {
    log::Warning("cannot read the cluster's token keys",
                 {{"error", (key_set.ok() ? discovery : key_set).Message()}});
  }
  fetching_keys_ = false;
  keys_fetched_.Notify();
}

Task<TokenAuthorizer::Identity> TokenAuthorizer::Authenticate(std::string token, TokenClaims claims,
                                                              bool admitted_before) {
  if (!claims.key_id.empty()) co_await EnsureKey(claims.key_id);
  if (const auto key = keys_.find(claims.key_id); key != keys_.end()) {
    if (const Result<> genuine = VerifyToken(token, key->second); !genuine)
      co_return Unproven(genuine.error());
    if (claims.expires && claims.issuer == issuer_) co_return AccountOf(claims);
  } else if (!admitted_before && !TakeRation()) {
    co_return tl::unexpected(PlainResponse(429, "too many unknown tokens have come; try again shortly"));
  }
  co_return co_await ReviewToken(std::move(token), std::move(claims));
}

TokenAuthorizer::Identity TokenAuthorizer::AccountOf(const TokenClaims& claims) const {
  if (*claims.expires <= api_.loop().WallNow()) return Unproven("the token has expired");
  const auto ours = [&](const std::string& name) {
    return name == issuer_ || std::ranges::count(audiences_, name) != 0;
  };
  if (std::ranges::none_of(claims.audiences, ours))
    return Unproven("the token is meant for another audience");
  const std::string ns = AccountNamespace(claims.subject);
  if (ns.empty()) return Unproven("the token is not a service account's");
  const Json groups{"system:serviceaccounts", "system:serviceaccounts:" + ns, "system:authenticated"};
  return Json{{"user", claims.subject}, {"uid", claims.uid}, {"groups", groups}, {"extra", Json::object()}};
}

bool TokenAuthorizer::TakeRation() {
  if (const Instant now = api_.loop().Now(); !ration_given_ || now - *ration_given_ >= kRationPeriod) {
    ration_given_ = now;
    ration_ = kStrangersPerPeriod;
  }
  if (ration_ == 0) return false;
  --ration_;
  return true;
}

Task<TokenAuthorizer::Identity> TokenAuthorizer::ReviewToken(std::string token, TokenClaims claims) {
  // Asked for no audience, the API server checks for its own.
  Json spec{{"token", token}};
  if (std::ranges::count(claims.audiences, kOwnAudience) != 0) spec["audiences"].push_back(kOwnAudience);
  const ApiResponse response =
      co_await api_.CallOnce(ReviewRequest("authentication.k8s.io/v1", "TokenReview", spec));
  if (!response.ok()) {
    log::Warning("cannot review a token", {{"error", response.Message()}});
    co_return tl::unexpected(PlainResponse(503, "the API server could not review the token"));
  }
  const JsonDocument review(response.body);
  if (!review["status"]["authenticated"].IsTrue())
    co_return Unproven("the API server does not accept the token");
  const JsonView user = review["status"]["user"];
  co_return Json{{"user", user["username"].View()},
                 {"uid", user["uid"].View()},
                 {"groups", user["groups"].Strings()},
                 {"extra", user["extra"].IsObject() ? Copy(user["extra"]) : Json::object()}};
}

Task<HttpResponse> TokenAuthorizer::ReviewAccess(Json spec, std::string path) {
  const std::string user = spec["user"];
  spec["nonResourceAttributes"] = {{"verb", "get"}, {"path", path}};
  const ApiResponse response =
      co_await api_.Call(ReviewRequest("authorization.k8s.io/v1", "SubjectAccessReview", spec));
  if (!response.ok()) {
    log::Warning("cannot review access", {{"user", user}, {"error", response.Message()}});
    co_return PlainResponse(503, "the API server could not review access");
  }
  if (JsonDocument(response.body)["status"]["allowed"].IsTrue()) co_return HttpResponse{};
  co_return PlainResponse(403, fmt::format("{} may not get the non-resource URL {}", user, Quote(path)));
}

void TokenAuthorizer::Remember(std::string question, const HttpResponse& verdict,
                               std::optional<WallTime> token_expires) {
  // Refusals go first, so that a flood of them cannot push out those who were admitted.
  if (verdicts_.size() >= kMostVerdicts &&
      std::erase_if(verdicts_, [](const auto& entry) { return entry.second.verdict.status != 200; }) == 0) {
    verdicts_.clear();
  }
  Duration life = verdict.status == 200 ? kAllowedLife : kRefusedLife;
  if (verdict.status == 200 && token_expires) life = std::min(life, *token_expires - api_.loop().WallNow());
  verdicts_[std::move(question)] = {verdict, api_.loop().Now() + life};
}

}  // namespace allot
