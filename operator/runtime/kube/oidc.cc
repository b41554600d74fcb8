#include "operator/runtime/kube/oidc.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "operator/base/log.h"
#include "operator/base/text.h"
#include "operator/runtime/kube/api.h"

namespace allot {
namespace {

bool HasGoodIdToken(const Loop& loop, const OidcLogin& login) {
  return ExpiryOfIdToken(login.id_token) > loop.WallNow() + 10s;
}

// The kubeconfig as it is on disk now, and the login's settings in it.
struct StoredLogin {
  Json file;
  Json::json_pointer config;
};

Result<StoredLogin> ReadStoredLogin(const OidcLogin& login) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(login.file, ignored))
    return Fail("it is not a file");
  const auto documents =
      ReadTextFile(login.file).and_then([](const std::string& text) { return ParseDocuments(text); });
  if (!documents) return Fail(documents);
  const JsonDocument file(documents->size() == 1 ? documents->front().json : "");
  for (int index = 0; const JsonView user : file["users"].Items()) {
    if (user["name"].Scalar() == login.user && user["user"]["auth-provider"]["config"].IsObject())
      return StoredLogin{Copy(file.root()),
                         Json::json_pointer(fmt::format("/users/{}/user/auth-provider/config", index))};
    ++index;
  }
  return Fail("it no longer has that user");
}

// The lock has the name that kubectl's has. It is filled, and then takes the file's place.
Result<> StoreLogin(const OidcLogin& login) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path file = fs::canonical(login.file, error);
  const std::string lock = file.string() + ".lock";
  const int descriptor = error ? -1 : open(lock.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) return Fail("cannot lock it: {}", std::generic_category().message(errno));
  Result<> stored = ReadStoredLogin(login).and_then([&](StoredLogin read) -> Result<> {
    read.file[read.config].update({{"id-token", login.id_token}, {"refresh-token", login.refresh_token}});
    const std::string yaml = JsonToYaml(Dump(read.file));
    if (write(descriptor, yaml.data(), yaml.size()) != std::ssize(yaml) || fsync(descriptor) != 0)
      return Fail("cannot write {}", lock);
    fs::permissions(lock, fs::status(file, error).permissions(), error);
    fs::rename(lock, file, error);
    return error ? Fail("{}", error.message()) : Result<>();
  });
  close(descriptor);
  if (!stored) fs::remove(lock, error);
  return stored;
}

// The issuer is trusted by its own CA, and gets none of the cluster's credentials.
Task<ApiResponse> AskIssuer(Loop& loop, Connection issuer, std::string url, ApiRequest request) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos) co_return ApiResponse{.body = Quote(url) + " is not a URL"};
  const std::size_t path = std::min(url.find('/', scheme + 3), url.size());
  issuer.server = url.substr(0, path);
  request.path = url.substr(path);
  const auto transport = Connect(loop, std::move(issuer));
  if (!transport) co_return ApiResponse{.body = transport.error()};
  Future<ApiResponse> reply;
  (*transport)->Send(std::move(request), reply.Resolver());
  co_return co_await reply;
}

std::string IssuersComplaint(const ApiResponse& reply) {
  const JsonDocument body(reply.body);
  if (body["error"].View().empty()) return reply.Message();
  return Quote(body["error"].View()) +
         (body["error_description"] ? ", " + Quote(body["error_description"].View()) : "");
}

Task<ApiResponse> AskForTokens(Loop& loop, OidcLogin login, std::string endpoint) {
  ApiRequest request{.method = "POST",
                     .body = "grant_type=refresh_token&refresh_token=" + UrlEscape(login.refresh_token),
                     .content_type = "application/x-www-form-urlencoded"};
  // Issuers differ in where they want the secret, so as in client-go a header is tried first.
  if (!login.client_secret.empty()) {
    Connection issuer{.ca = login.ca};
    issuer.headers.emplace_back("Authorization", "Basic " + Base64Encode(UrlEscape(login.client_id) + ":" +
                                                                         UrlEscape(login.client_secret)));
    if (const ApiResponse reply = co_await AskIssuer(loop, issuer, endpoint, request); reply.ok())
      co_return reply;
  }
  request.body += "&client_id=" + UrlEscape(login.client_id);
  if (!login.client_secret.empty()) request.body += "&client_secret=" + UrlEscape(login.client_secret);
  co_return co_await AskIssuer(loop, {.ca = login.ca}, endpoint, request);
}

}  // namespace

std::optional<WallTime> ExpiryOfIdToken(std::string_view token) {
  constexpr double kFarFuture = 1e11;
  const std::vector<std::string_view> parts = Split(token, '.');
  const JsonDocument claims(parts.size() == 3 ? Base64Decode(parts[1]).value_or("") : "");
  if (!claims.root().IsObject()) return std::nullopt;
  const double seconds = std::strtod(claims["exp"] ? claims["exp"].Dump().c_str() : "0", nullptr);
  return WallTime(1s * static_cast<std::int64_t>(std::clamp(seconds, 0.0, kFarFuture)));
}

Task<Result<OidcLogin>> RenewLogin(Loop& loop, OidcLogin login) {
  if (HasGoodIdToken(loop, login)) co_return login;
  if (const Result<StoredLogin> stored = ReadStoredLogin(login)) {
    const JsonDocument config(Dump(stored->file[stored->config]));
    // After a failure to store, what is there is older than what we have.
    if (ExpiryOfIdToken(config["id-token"].View()) > ExpiryOfIdToken(login.id_token))
      std::tie(login.id_token, login.refresh_token) =
          std::pair(config["id-token"].Str(), config["refresh-token"].Scalar());
    if (HasGoodIdToken(loop, login)) co_return login;
  }
  if (login.refresh_token.empty())
    co_return Fail(
        "the OIDC id-token is missing or has expired, and there is no refresh-token; log in again");

  const std::string discovery =
      login.issuer + (login.issuer.ends_with('/') ? "" : "/") + ".well-known/openid-configuration";
  const ApiResponse found = co_await AskIssuer(loop, {.ca = login.ca}, discovery, {});
  const std::string endpoint = JsonDocument(found.body)["token_endpoint"].Str();
  if (!found.ok() || endpoint.empty())
    co_return Fail("the OIDC issuer {} names no token_endpoint{}", login.issuer,
                   found.ok() ? "" : ": " + found.Message());
  const ApiResponse granted = co_await AskForTokens(loop, login, endpoint);
  if (!granted.ok())
    co_return Fail("the OIDC issuer {} did not renew the id-token: {}; log in again", login.issuer,
                   IssuersComplaint(granted));
  const JsonDocument tokens(granted.body);
  login.id_token = tokens["id_token"].Str();
  if (!ExpiryOfIdToken(login.id_token))
    co_return Fail("the OIDC issuer {} gave no id_token; log in again with the scope openid", login.issuer);
  if (!tokens["refresh_token"].View().empty()) login.refresh_token = tokens["refresh_token"].Str();
  if (const Result<> stored = StoreLogin(login); !stored)
    log::Warning("the new OIDC tokens are not stored",
                 {{"kubeconfig", login.file}, {"error", stored.error()}});
  co_return login;
}

}  // namespace allot
