#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/base/json_value.h"
#include "operator/runtime/http/http_server.h"
#include "operator/runtime/kube/api.h"
#include "operator/runtime/pki/service_token.h"

namespace allot {

// Decides who may GET a non-resource URL such as /metrics. RBAC has the last word.
//
// A service account's token that expires is checked here, against the cluster's public keys. It stays good
// until then, even if the pod or account behind it is deleted. Any other token, such as a Secret's, is put to
// the API server in a TokenReview. Reviews of tokens that anyone could have made up are rationed.
class TokenAuthorizer {
 public:
  // A token must be meant for the cluster's issuer, for "allot", or for one of `audiences`.
  explicit TokenAuthorizer(Api& api, std::vector<std::string> audiences = {});

  // Status 200 lets the request through. Any other is the reply to send: 401 if the token proves nothing,
  // 403 if its owner is not allowed, 429 if the ration is spent, 503 if the API server could not be asked.
  Task<HttpResponse> Authorize(std::string authorization_header, std::string path);

 private:
  // Whose token it is, as the spec of a SubjectAccessReview says that, or the reply to send.
  using Identity = tl::expected<Json, HttpResponse>;

  struct Remembered {
    HttpResponse verdict;
    Instant until;
  };

  Task<> EnsureKey(std::string key_id);
  Task<> FetchKeys();
  Task<Identity> Authenticate(std::string token, TokenClaims claims, bool admitted_before);
  [[nodiscard]] Identity AccountOf(const TokenClaims& claims) const;
  [[nodiscard]] bool TakeRation();
  Task<Identity> ReviewToken(std::string token, TokenClaims claims);
  Task<HttpResponse> ReviewAccess(Json spec, std::string path);
  void Remember(std::string question, const HttpResponse& verdict, std::optional<WallTime> token_expires);

  Api& api_;
  std::vector<std::string> audiences_;
  std::string issuer_;
  std::map<std::string, std::string> keys_;
  std::optional<Instant> keys_asked_;
  bool fetching_keys_ = false;
  Signal keys_fetched_;
  std::map<std::string, Remembered> verdicts_;  // Lapsed ones stay, to tell who was admitted before.
  std::optional<Instant> ration_given_;
  int ration_ = 0;
  Scope scope_;
};

}  // namespace allot
