#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "operator/runtime/async/async.h"
#include "operator/runtime/kube/connection.h"

namespace allot {

struct Credential {
  std::string token;
  std::string certificate;
  std::string key;
  bool operator==(const Credential&) const = default;
};

// Who to be for the next call: a connection's fixed credential, its token file, its plugin's answer,
// or its OIDC issuer's.
class CredentialSource {
 public:
  using Shared = std::shared_ptr<const Credential>;
  using Callback = std::function<void(const Result<Shared>&)>;

  CredentialSource(Loop& loop, Connection connection) : loop_(loop), connection_(std::move(connection)) {}

  // Calls back at once, unless a plugin must run or an issuer be asked first. That happens once for all who
  // wait.
  void Get(Callback callback);
  // The server answered 401 to this credential.
  void Reject(const Shared& credential);

 private:
  void Keep(Credential credential, std::optional<WallTime> expires, Duration longest);
  Result<> LoadToken();
  Task<> LogIn();
  void StartPlugin();
  void FinishPlugin(const Result<std::string>& output);
  Result<> ReadPluginOutput(std::string_view output);

  Loop& loop_;
  const Connection connection_;
  std::optional<OidcLogin> login_ = connection_.oidc;
  Shared current_;
  WallTime renew_at_;
  std::vector<Callback> waiting_;
  Scope scope_{loop_};
  std::jthread plugin_;  // Posts to `scope_`, so it is joined first.
};

}  // namespace allot
