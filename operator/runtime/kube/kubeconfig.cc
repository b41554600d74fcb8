#include <unistd.h>

#include <filesystem>
#include <map>

#include "operator/base/digest.h"
#include "operator/base/documents.h"
#include "operator/base/json.h"
#include "operator/base/process.h"
#include "operator/base/text.h"
#include "operator/runtime/http/endpoint.h"
#include "operator/runtime/kube/connection.h"

namespace allot {
namespace {

namespace fs = std::filesystem;

// A cluster, user or context, and the file that its relative paths start from.
struct KubeconfigEntry {
  JsonView fields;
  fs::path file;

  [[nodiscard]] std::string PathOf(std::string_view field) const {
    const std::string_view path = fields[field].View();
    return path.empty() ? "" : (file.parent_path() / path).lexically_normal().string();
  }

  // From FIELD-data, else from the file that FIELD names.
  [[nodiscard]] Result<std::string> Pem(const std::string& field) const {
    if (const std::string_view data = fields[field + "-data"].View(); !data.empty()) {
      if (auto pem = Base64Decode(data)) return *std::move(pem);
      return Fail("{}-data is not base64", field);
    }
    const std::string path = PathOf(field);
    return path.empty() ? "" : ReadTextFile(path);
  }
};

// Several files as one. The first to define a name, or the current context, wins.
class MergedKubeconfig {
 public:
  Result<> Add(const std::string& path) {
    const auto text = ReadTextFile(path);
    if (!text) return Fail(text);
    const auto documents = ParseDocuments(*text);
    if (!documents) return Fail("{}: {}", path, documents.error());
    if (documents->empty()) return {};
    const JsonView root = files_.emplace_back(documents->front().json).root();
    if (!root.IsObject()) return Fail("{} is not a kubeconfig", path);

    if (current_context_.empty()) current_context_ = root["current-context"].Scalar();
    std::error_code ignored;
    const fs::path file = fs::absolute(path, ignored);
    for (const std::string kind : {"cluster", "user", "context"}) {
      for (const JsonView item : root[kind + "s"].Items()) {
        entries_[kind].try_emplace(item["name"].Scalar(), item[kind], file);
      }
    }
    return {};
  }

  [[nodiscard]] const std::string& current_context() const { return current_context_; }

  std::vector<std::string> NamesOf(const std::string& kind) {
    std::vector<std::string> names;
    for (const auto& [name, entry] : entries_[kind]) names.push_back(name);
    return names;
  }

  Result<KubeconfigEntry> Find(const std::string& kind, const std::string& name) {
    const auto& entries = entries_[kind];
    if (const auto found = entries.find(name); found != entries.end()) return found->second;
    std::vector<std::string> names = NamesOf(kind);
    for (std::string& known : names) known = Quote(known);
    return Fail("there is no {} {}; defined: {}", kind, Quote(name),
                names.empty() ? "none" : Join(names, ", "));
  }

 private:
  std::vector<JsonDocument> files_;
  std::string current_context_;
  std::map<std::string, std::map<std::string, KubeconfigEntry>> entries_;
};

Result<> ReadCluster(const KubeconfigEntry& cluster, Connection& connection) {
  const auto ca = cluster.Pem("certificate-authority");
  if (!ca) return Fail(ca);
  connection.ca = *ca;
  connection.server = cluster.fields["server"].Str();
  connection.tls_server_name = cluster.fields["tls-server-name"].Str();
  connection.insecure = cluster.fields["insecure-skip-tls-verify"].IsTrue();
  connection.proxy_url = cluster.fields["proxy-url"].Str();
  if (connection.server.empty()) return Fail("the cluster has no server");
  if (connection.insecure && !ca->empty())
    return Fail("insecure-skip-tls-verify contradicts certificate-authority");
  return {};
}

Result<ExecPlugin> ReadExecPlugin(const KubeconfigEntry& exec, JsonView cluster) {
  ExecPlugin plugin{.api_version = exec.fields["apiVersion"].Str(),
                    .command = exec.fields["command"].Str(),
                    .install_hint = exec.fields["installHint"].Str(),
                    .provide_cluster_info = exec.fields["provideClusterInfo"].IsTrue()};
  if (plugin.command.empty()) return Fail("exec has no command");
  if (plugin.api_version != "client.authentication.k8s.io/v1" &&
      plugin.api_version != "client.authentication.k8s.io/v1beta1") {
    return Fail("exec has the apiVersion {}; use client.authentication.k8s.io/v1", Quote(plugin.api_version));
  }
  const std::string_view mode = exec.fields["interactiveMode"].View();
  plugin.interactive = mode != "Never" && isatty(STDIN_FILENO) == 1;
  if (mode == "Always" && !plugin.interactive)
    return Fail("exec has interactiveMode: Always, and standard input is not a terminal");
  if (plugin.command.find('/') != std::string::npos) plugin.command = exec.PathOf("command");
  for (const JsonView arg : exec.fields["args"].Items()) plugin.args.push_back(arg.Scalar());
  for (const JsonView variable : exec.fields["env"].Items()) {
    plugin.env.emplace_back(variable["name"].Str(), variable["value"].Scalar());
  }
  for (const JsonView item : cluster["extensions"].Items()) {
    if (item["name"].View() == "client.authentication.k8s.io/exec")
      plugin.cluster_config = item["extension"].Dump();
  }
  return plugin;
}

Result<OidcLogin> ReadAuthProvider(const KubeconfigEntry& user, const std::string& user_name) {
  const JsonView provider = user.fields["auth-provider"];
  if (const std::string_view name = provider["name"].View(); name != "oidc")
    return Fail("kubectl too has no auth-provider {} any more; use exec, with your cloud's plugin",
                Quote(name));
  if (user.fields["exec"]) return Fail("auth-provider and exec do not go together");
  const KubeconfigEntry config{provider["config"], user.file};
  for (const std::string_view needed : {"idp-issuer-url", "client-id"}) {
    if (config.fields[needed].Scalar().empty()) return Fail("the auth-provider oidc has no {}", needed);
  }
  return config.Pem("idp-certificate-authority").map([&](std::string ca) {
    return OidcLogin{.issuer = config.fields["idp-issuer-url"].Str(),
                     .ca = std::move(ca),
                     .client_id = config.fields["client-id"].Scalar(),
                     .client_secret = config.fields["client-secret"].Scalar(),
                     .id_token = config.fields["id-token"].Str(),
                     .refresh_token = config.fields["refresh-token"].Scalar(),
                     .file = user.file,
                     .user = user_name};
  });
}

// A password, and whom to impersonate.
Result<> ReadIdentityHeaders(JsonView user, Connection& connection) {
  if (const std::string name = user["username"].Scalar(); !name.empty()) {
    if (!user["token"].View().empty() || !user["tokenFile"].View().empty())
      return Fail("a token and a username do not go together");
    connection.headers.emplace_back("Authorization",
                                    "Basic " + Base64Encode(name + ":" + user["password"].Scalar()));
  }
  // The HTTP client would join a header's values with commas, which the server takes for one name.
  if (user["as-groups"].Size() > 1 || user["as-user-extra"].Size() > 0)
    return Fail("several as-groups, and as-user-extra, are not supported");
  for (const auto& [header, field] : {std::pair("Impersonate-User", user["as"]),
                                      {"Impersonate-Uid", user["as-uid"]},
                                      {"Impersonate-Group", user["as-groups"].First()}}) {
    const std::string value = field.Scalar();
    if (value.find_first_of("\r\n") != std::string::npos) return Fail("{} has a line break", Quote(value));
    if (!value.empty()) connection.headers.emplace_back(header, value);
  }
  return {};
}

Result<> ReadUser(const KubeconfigEntry& user, const std::string& name, JsonView cluster,
                  Connection& connection) {
  if (const Result<> read = ReadIdentityHeaders(user.fields, connection); !read) return read;
  const auto certificate = user.Pem("client-certificate");
  const auto key = user.Pem("client-key");
  if (!certificate || !key) return Fail(certificate ? key : certificate);
  if (certificate->empty() != key->empty()) return Fail("client-certificate and client-key go together");
  connection.client_certificate = *certificate;
  connection.client_key = *key;
  connection.token = user.fields["token"].Scalar();
  connection.token_file = user.PathOf("tokenFile");
  if (user.fields["auth-provider"])
    return ReadAuthProvider(user, name).map([&connection](OidcLogin login) {
      connection.oidc = std::move(login);
    });
  if (!user.fields["exec"]) return {};
  auto plugin = ReadExecPlugin({user.fields["exec"], user.file}, cluster);
  if (!plugin) return Fail(plugin);
  connection.exec = *std::move(plugin);
  return {};
}

Result<Connection> ReadContext(MergedKubeconfig& config, const std::string& name) {
  if (name.empty()) return Fail("no current-context is set");
  const auto context = config.Find("context", name);
  if (!context) return Fail(context);
  const auto cluster = config.Find("cluster", context->fields["cluster"].Scalar());
  if (!cluster) return Fail(cluster);
  const std::string user_name = context->fields["user"].Scalar();
  // As for kubectl, a user that is not defined has no credentials. Behind `kubectl proxy` it needs none.
  const KubeconfigEntry user = config.Find("user", user_name).value_or(KubeconfigEntry{});

  Connection connection;
  if (std::string ns = context->fields["namespace"].Scalar(); !ns.empty())
    connection.default_namespace = std::move(ns);
  Result<> read = ReadCluster(*cluster, connection);
  if (read) read = ReadUser(user, user_name, cluster->fields, connection);
  if (!read) return Fail("context {}: {}", Quote(name), read.error());
  return connection;
}

Result<Connection> LoadKubeconfigs(const std::vector<std::string>& paths, const std::string& context) {
  MergedKubeconfig config;
  for (const std::string& path : paths) {
    if (const auto added = config.Add(path); !added) return Fail(added);
  }
  auto connection = ReadContext(config, context.empty() ? config.current_context() : context);
  if (!connection) return Fail("{}: {}", Join(paths, ":"), connection.error());
  return connection;
}

std::string DefaultKubeconfigs() { return GetEnv("KUBECONFIG", GetEnv("HOME") + "/.kube/config"); }

}  // namespace

Result<Connection> InClusterConnection(const std::string& directory) {
  const Endpoint service{.host = GetEnv("KUBERNETES_SERVICE_HOST"),
                         .port = static_cast<int>(ParseInt(GetEnv("KUBERNETES_SERVICE_PORT")).value_or(443))};
  if (service.host.empty()) return Fail("not in a pod: KUBERNETES_SERVICE_HOST is not set");
  const auto ca = ReadTextFile(directory + "/ca.crt");
  if (!ca) return Fail("the pod has no service account token mounted: {}", ca.error());
  return Connection{
      .server = "https://" + service.Authority(),
      .ca = *ca,
      .token_file = directory + "/token",
      .default_namespace = std::string(Trim(ReadTextFile(directory + "/namespace").value_or("default")))};
}

Result<Connection> LoadConnection(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return LoadKubeconfigs({kubeconfig}, context);
  const std::string places = DefaultKubeconfigs();
  std::vector<std::string> present;
  for (const std::string_view path : Split(places, ':')) {
    if (std::error_code ignored; fs::exists(path, ignored)) present.emplace_back(path);
  }
  if (!present.empty()) return LoadKubeconfigs(present, context);
  if (context.empty() && !GetEnv("KUBERNETES_SERVICE_HOST").empty()) return InClusterConnection();
  return Fail("there is no kubeconfig at {}; pass --kubeconfig or set KUBECONFIG", places);
}

std::vector<std::string> ContextNames(const std::string& kubeconfig) {
  MergedKubeconfig config;
  const std::string places = kubeconfig.empty() ? DefaultKubeconfigs() : kubeconfig;
  for (const std::string_view path : Split(places, ':')) std::ignore = config.Add(std::string(path));
  return config.NamesOf("context");
}

}  // namespace allot
