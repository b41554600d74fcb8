#include "operator/runtime/pki/service_token.h"

#include <openssl/core_names.h>
#include <openssl/param_build.h>

#include <algorithm>
#include <jwt/jwt.hpp>

#include "operator/base/digest.h"
#include "operator/base/json.h"
#include "operator/base/text.h"
#include "operator/runtime/pki/openssl.h"

namespace allot {
namespace {

// cpp-jwt recurses as deep as a payload is nested, before it looks at the signature.
constexpr std::size_t kLongestToken = 8 << 10;

bool HasThreeBase64Parts(std::string_view token) {
  const auto parts = Split(token, '.');
  const auto filled = [](std::string_view part) { return !Base64Decode(part).value_or("").empty(); };
  return parts.size() == 3 && std::ranges::all_of(parts, filled);
}

template <typename... Checks>
Result<jwt::jwt_object> DecodeToken(std::string_view token, Checks&&... checks) {
  if (token.size() > kLongestToken) return Fail("the token is over {} bytes", kLongestToken);
  if (!HasThreeBase64Parts(token)) return Fail("the token is not a signed JWT");
  try {
    std::error_code error;
    // With HS256 allowed as well, the public key would serve a forger as the secret.
    const std::vector<std::string> algorithms{"RS256", "ES256", "ES384", "ES512"};
    auto decoded = jwt::decode(std::string(token), jwt::params::algorithms(algorithms), error,
                               std::forward<Checks>(checks)...);
    if (error) return Fail("the token is not valid: {}", error.message());
    return decoded;
  } catch (const std::exception&) {
    return Fail("the token is malformed");
  }
}

openssl::Owned<BIGNUM, BN_free> KeyNumber(JsonView base64) {
  const std::string bytes = Base64Decode(base64.View()).value_or("");
  return openssl::Owned<BIGNUM, BN_free>(BN_bin2bn(reinterpret_cast<const unsigned char*>(bytes.data()),
                                                   static_cast<int>(bytes.size()), nullptr));
}

// Null if it is no RSA or elliptic-curve key. JWK and OpenSSL have the same names for these two types, and
// each type ignores the other's parameters.
openssl::Key PublicKey(JsonView jwk) {
  constexpr char kUncompressed = 4;
  const std::string type = jwk["kty"].Str();
  if (type != "RSA" && type != "EC") return nullptr;
  const auto modulus = KeyNumber(jwk["n"]);
  const auto exponent = KeyNumber(jwk["e"]);
  const std::string curve = jwk["crv"].Str();
  const std::string point =
      kUncompressed + Base64Decode(jwk["x"].View()).value_or("") + Base64Decode(jwk["y"].View()).value_or("");
  const openssl::Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free> builder(OSSL_PARAM_BLD_new());
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
  OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), curve.size());
  OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());

  const openssl::Owned<OSSL_PARAM, OSSL_PARAM_free> parameters(OSSL_PARAM_BLD_to_param(builder.get()));
  const openssl::Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(
      EVP_PKEY_CTX_new_from_name(nullptr, type.c_str(), nullptr));
  EVP_PKEY* key = nullptr;
  EVP_PKEY_fromdata_init(context.get());
  EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  return openssl::Key(key);
}

}  // namespace

Result<TokenClaims> PeekToken(std::string_view token) {
  const auto decoded = DecodeToken(token, jwt::params::verify(false));
  if (!decoded) return Fail(decoded);
  const JsonDocument header(decoded->header().create_json_obj().dump());
  const JsonDocument payload(decoded->payload().create_json_obj().dump());
  const JsonView audience = payload["aud"];
  TokenClaims claims{.key_id = header["kid"].Str(),
                     .issuer = payload["iss"].Str(),
                     .subject = payload["sub"].Str(),
                     .uid = payload["kubernetes.io"]["serviceaccount"]["uid"].Str(),
                     .audiences = audience.IsString() ? std::vector{audience.Str()} : audience.Strings()};
  if (const auto seconds = payload["exp"].Int()) {
    claims.expires = WallTime(std::chrono::seconds(std::clamp<std::int64_t>(*seconds, 0, 1LL << 40)));
  }
  return claims;
}

Result<> VerifyToken(std::string_view token, const std::string& public_key_pem) {
  constexpr int kClockSkewSeconds = 60;
  const auto decoded = DecodeToken(token, jwt::params::verify(true), jwt::params::secret(public_key_pem),
                                   jwt::params::leeway(kClockSkewSeconds));
  if (!decoded) return Fail(decoded);
  return {};
}

std::map<std::string, std::string> ReadKeySet(std::string_view jwks) {
  const JsonDocument set(jwks);
  std::map<std::string, std::string> keys;
  for (const JsonView jwk : set["keys"].Items()) {
    if (const openssl::Key key = PublicKey(jwk)) keys[jwk["kid"].Str()] = openssl::PublicKeyPem(key.get());
  }
  return keys;
}

}  // namespace allot
