#include "operator/runtime/kube/credentials.h"

#include <algorithm>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json_value.h"
#include "operator/base/process.h"
#include "operator/base/text.h"
#include "operator/runtime/kube/oidc.h"
#include "operator/runtime/pki/service_token.h"

namespace allot {
namespace {

bool FitsInHeader(std::string_view token) {
  return std::ranges::all_of(token, [](char c) { return c >= ' ' && c <= '~'; });
}

Result<std::string> CurrentToken(const Connection& connection) {
  auto text = connection.token_file.empty() ? connection.token : ReadTextFile(connection.token_file);
  if (!text) return text;
  std::string token(Trim(*text));
  if (token.empty() && !connection.token_file.empty())
    return Fail("the token file {} is empty", connection.token_file);
  if (!FitsInHeader(token))
    return Fail("the token has a line break or another character that HTTP cannot carry");
  return token;
}

// As in kubectl, any other credential makes the plugin unnecessary.
bool UsesPlugin(const Connection& connection) {
  return connection.exec && connection.token.empty() && connection.token_file.empty() &&
         connection.client_key.empty();
}

Json ClusterInfo(const Connection& connection) {
  return {{"server", connection.server},
          {"tls-server-name", connection.tls_server_name},
          {"insecure-skip-tls-verify", connection.insecure},
          {"certificate-authority-data", Base64Encode(connection.ca)},
          {"proxy-url", connection.proxy_url},
          {"config", Json::parse(connection.exec->cluster_config)}};
}

Subprocess PluginProcess(const Connection& connection) {
  const ExecPlugin& plugin = *connection.exec;
  Subprocess process{.argv = plugin.args,
                     .environment = StartupEnvironment(),
                     .timeout = plugin.timeout,
                     .shares_input = plugin.interactive};
  process.argv.insert(process.argv.begin(), plugin.command);
  for (const auto& [name, value] : plugin.env) process.environment[name] = value;
  Json info{{"apiVersion", plugin.api_version},
            {"kind", "ExecCredential"},
            {"spec", {{"interactive", plugin.interactive}}}};
  if (plugin.provide_cluster_info) info["spec"]["cluster"] = ClusterInfo(connection);
  process.environment["KUBERNETES_EXEC_INFO"] = Dump(info);
  return process;
}

}  // namespace

std::vector<std::string> TokenAudiences(const Connection& connection) {
  return PeekToken(CurrentToken(connection).value_or("")).value_or(TokenClaims{}).audiences;
}

void CredentialSource::Get(Callback callback) {
  if (current_ && loop_.WallNow() < renew_at_) return callback(current_);
  if (UsesPlugin(connection_)) {
    waiting_.push_back(std::move(callback));
    if (waiting_.size() == 1) StartPlugin();
    return;
  }
  if (login_ && connection_.token.empty() && connection_.token_file.empty()) {
    waiting_.push_back(std::move(callback));
    if (waiting_.size() == 1) scope_.Spawn(LogIn());
    return;
  }
  // A file that is being replaced may be unreadable for a moment, while the old token is still good.
  const auto loaded = LoadToken();
  callback(current_ ? Result<Shared>(current_) : Fail(loaded));
}

void CredentialSource::Reject(const Shared& credential) {
  if (credential == current_) renew_at_ = {};
}

void CredentialSource::Keep(Credential credential, std::optional<WallTime> expires, Duration longest) {
  const WallTime now = loop_.WallNow();
  const Duration left = expires ? *expires - now : longest;
  renew_at_ = now + std::min(longest, left - std::min<Duration>(left / 5, 10s));
  current_ = std::make_shared<const Credential>(std::move(credential));
}

Result<> CredentialSource::LoadToken() {
  const auto token = CurrentToken(connection_);
  if (!token) return Fail(token);
  const auto expires = PeekToken(*token).value_or(TokenClaims{}).expires;
  Keep({*token, connection_.client_certificate, connection_.client_key}, expires, 1min);
  return {};
}

Task<> CredentialSource::LogIn() {
  Result<OidcLogin> login = co_await RenewLogin(loop_, *login_);
  if (login && !FitsInHeader(login->id_token))
    login = Fail("the OIDC id-token is one that HTTP cannot carry");
  if (login) {
    login_ = *login;
    Keep({login->id_token, connection_.client_certificate, connection_.client_key},
         ExpiryOfIdToken(login->id_token), std::chrono::days(1));
  }
  const Result<Shared> result = login ? Result<Shared>(current_) : Fail(login);
  for (const Callback& callback : std::exchange(waiting_, {})) callback(result);
}

void CredentialSource::StartPlugin() {
  plugin_ = std::jthread([this, process = PluginProcess(connection_)](std::stop_token stop) {
    scope_.Post([this, output = CaptureOutput(process, std::move(stop))] { FinishPlugin(output); });
  });
}

void CredentialSource::FinishPlugin(const Result<std::string>& output) {
  const ExecPlugin& plugin = *connection_.exec;
  const Result<> read = output ? ReadPluginOutput(*output) : Fail(output);
  Result<Shared> result = current_;
  if (!read) {
    const bool hint = !plugin.install_hint.empty() && read.error().starts_with("cannot be started");
    result = Fail("the credential plugin {} {}{}", Quote(plugin.command), read.error(),
                  hint ? ". " + plugin.install_hint : "");
  }
  for (const Callback& callback : std::exchange(waiting_, {})) callback(result);
}

Result<> CredentialSource::ReadPluginOutput(std::string_view output) {
  const JsonDocument answer(output);
  const std::string& version = connection_.exec->api_version;
  if (answer["kind"].View() != "ExecCredential" || answer["apiVersion"].View() != version) {
    return Fail("printed no ExecCredential of {}", version);
  }
  const JsonView status = answer["status"];
  Credential credential{status["token"].Str(), status["clientCertificateData"].Str(),
                        status["clientKeyData"].Str()};
  if (credential.token.empty() && credential.key.empty())
    return Fail("gave neither a token nor a client key");
  if (!FitsInHeader(credential.token)) return Fail("gave a token that HTTP cannot carry");
  Keep(std::move(credential), ParseTime(status["expirationTimestamp"].View()), std::chrono::days(1));
  return {};
}

}  // namespace allot
