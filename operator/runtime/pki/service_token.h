#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operator/base/result.h"
#include "operator/base/time.h"

namespace allot {

// What a service account's JSON Web Token says.
struct TokenClaims {
  std::string key_id;
  std::string issuer;
  std::string subject;
  std::string uid;
  std::vector<std::string> audiences;
  std::optional<WallTime> expires;
};

// Reads a token without believing it.
[[nodiscard]] Result<TokenClaims> PeekToken(std::string_view token);

// Checks the signature and, by the system's clock, any `exp` and `nbf`. Not the issuer or the audience.
// The algorithms are those that Kubernetes signs with: RS256, ES256, ES384 and ES512.
[[nodiscard]] Result<> VerifyToken(std::string_view token, const std::string& public_key_pem);

// The RSA and elliptic-curve keys of a JSON Web Key Set as PEM, by key id.
[[nodiscard]] std::map<std::string, std::string> ReadKeySet(std::string_view jwks);

}  // namespace allot
