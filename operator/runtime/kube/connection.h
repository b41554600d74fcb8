#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "operator/base/result.h"
#include "operator/runtime/async/loop.h"
#include "operator/runtime/http/transport.h"

namespace allot {

// A client.authentication.k8s.io credential plugin.
struct ExecPlugin {
  std::string api_version;
  std::string command;
  std::vector<std::string> args;
  std::vector<std::pair<std::string, std::string>> env;
  std::string install_hint;
  bool provide_cluster_info = false;
  bool interactive = false;             // It may read the terminal.
  std::string cluster_config = "null";  // JSON: the cluster's extension for plugins.
  Duration timeout = 2min;              // Long enough to log in with a browser.
};

// The `config` of an `auth-provider: oidc`.
struct OidcLogin {
  std::string issuer;
  std::string ca;  // PEM. Empty for the system's.
  std::string client_id;
  std::string client_secret;
  std::string id_token;
  std::string refresh_token;
  std::string file;  // The kubeconfig that has it,
  std::string user;  // under this name.
};

// How to reach one server, and who to be there. Certificates and keys are PEM.
struct Connection {
  std::string server;  // https://host:port, perhaps with a path prefix.
  std::string ca;      // The only CAs trusted; empty for the system's.
  std::string tls_server_name;
  bool insecure = false;
  std::string proxy_url;
  std::string client_certificate;
  std::string client_key;
  std::string token;
  std::string token_file;  // Read again before the token expires, and after a 401.
  std::optional<ExecPlugin> exec;
  std::optional<OidcLogin> oidc;
  // For every request. An Authorization here takes the place of the token's.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string default_namespace = "default";
};

// As kubectl chooses: the given file, else $KUBECONFIG (a list, merged), else ~/.kube/config, else the
// pod's service account. An empty context is the current one.
[[nodiscard]] Result<Connection> LoadConnection(const std::string& kubeconfig, const std::string& context);

// The contexts in those of the same files that can be read.
[[nodiscard]] std::vector<std::string> ContextNames(const std::string& kubeconfig);

// The pod's service account, mounted at `directory`.
[[nodiscard]] Result<Connection> InClusterConnection(
    const std::string& directory = "/var/run/secrets/kubernetes.io/serviceaccount");

// The audiences of the connection's own token, which are the API server's. Empty if it has no JWT.
[[nodiscard]] std::vector<std::string> TokenAudiences(const Connection& connection);

// The real Transport. It must be destroyed before the loop; calls still under way are dropped. The first
// call changes an environment variable, so make it before other threads read the environment.
[[nodiscard]] Result<std::unique_ptr<Transport>> Connect(Loop& loop, Connection connection);

}  // namespace allot
