#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "operator/runtime/api.h"
#include "operator/runtime/http_server.h"
#include "operator/runtime/service_token.h"

namespace allot {

// Decides who may GET a non-resource URL such as /metrics. A service account's token is checked here against
// the cluster's public keys, so a forged one costs the API server nothing; RBAC then has the last word. A
// token stays good until it expires, even if the pod or account behind it is deleted.
class TokenAuthorizer {
 public:
  // A token must be meant for the cluster's issuer, for "allot", or for one of `audiences`.
  explicit TokenAuthorizer(Api& api, std::vector<std::string> audiences = {});

  // Status 200 lets the request through. Any other is the reply to send: 401 if the token proves nothing,
  // 403 if its owner is not allowed, 503 if the API server could not be asked.
  Task<HttpResponse> Authorize(std::string authorization_header, std::string path);

 private:
  struct Remembered {
    HttpResponse verdict;
    Instant until;
  };

  Task<> EnsureKey(std::string key_id);
  Task<> FetchKeys();
  [[nodiscard]] Result<> Authenticate(const std::string& token, const TokenClaims& claims) const;
  Task<HttpResponse> Review(TokenClaims claims, std::string path);
  void Remember(std::string question, const HttpResponse& verdict, WallTime token_expires);

  Api& api_;
  std::vector<std::string> audiences_;
  std::string issuer_;
  std::map<std::string, std::string> keys_;
  std::optional<Instant> keys_asked_;
  std::string keys_error_;  // Of the last fetch.
  bool fetching_keys_ = false;
  Signal keys_fetched_;
  std::map<std::string, Remembered> verdicts_;
  Scope scope_;
};

}  // namespace allot
