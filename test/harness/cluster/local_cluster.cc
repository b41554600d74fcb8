#include "test/harness/cluster/local_cluster.h"

#include <unistd.h>

#include "operator/base/json.h"
#include "test/harness/cluster/files.h"
#include "test/harness/cluster/launcher.h"

namespace allot::test {

namespace fs = std::filesystem;

Result<std::unique_ptr<LocalCluster>> LocalCluster::Up(ClusterOptions options) {
  const auto ports = Ports::FindFree(options.install ? options.replicas : 0);
  if (!ports) return Fail(ports);
  const bool temporary = options.dir.empty();
  const fs::path dir = temporary ? MakeTemporaryDirectory() : fs::weakly_canonical(fs::absolute(options.dir));
  const fs::path record = dir / "state/cluster.json";
  if (fs::exists(dir / "state") && !fs::exists(record))
    return Fail("{}/state is not a cluster's", dir.string());
  for (const Daemon& daemon : Daemon::AllIn(dir)) {
    if (daemon.pid())
      return Fail("a cluster is running in {0}; stop it with: hack/cluster down --dir {0}", dir.string());
  }

  std::unique_ptr<LocalCluster> cluster(new LocalCluster(dir, *ports, NewSecret()));
  for (const Daemon& daemon : Daemon::AllIn(dir)) fs::remove(daemon.log());
  if (fs::remove_all(dir / "state") > 0) fs::remove(cluster->audit_log());
  WriteFile(record, fmt::format(R"({{"firstPort": {}, "replicas": {}, "token": "{}"}})", ports->first,
                                ports->replicas, cluster->api_.token));
  cluster->owns_processes_ = true;
  cluster->owns_dir_ = temporary;
  if (const auto launched = ClusterLauncher(*cluster, options).Launch(); !launched) return Fail(launched);
  cluster->owns_processes_ = !options.detached;
  return cluster;
}

Result<std::unique_ptr<LocalCluster>> LocalCluster::Attach(const fs::path& dir) {
  const JsonDocument record(ReadFile(dir / "state/cluster.json"));
  if (!record["firstPort"].Int()) return Fail("there is no cluster in {}", dir.string());
  const Ports ports{static_cast<int>(*record["firstPort"].Int()),
                    static_cast<int>(*record["replicas"].Int())};
  return std::unique_ptr<LocalCluster>(new LocalCluster(fs::canonical(dir), ports, record["token"].Str()));
}

LocalCluster::LocalCluster(fs::path dir, Ports ports, std::string admin_token)
    : dir_(std::move(dir)),
      ports_(ports),
      api_{ports.api_server(), dir_ / "state/certs/apiserver.crt", std::move(admin_token)} {}

LocalCluster::~LocalCluster() {
  if (!owns_processes_) return;
  Down();
  if (owns_dir_) fs::remove_all(dir_);
}

void LocalCluster::Down() const {
  for (const Daemon& daemon : Daemon::AllIn(dir_)) {
    if (daemon.pid() != getpid()) daemon.Stop();
  }
  fs::remove_all(dir_ / "state/etcd");
}

Output LocalCluster::Kubectl(const Command& args, std::string_view input) const {
  Command command{FindTool("kubectl"), "--kubeconfig", kubeconfig(), "--cache-dir", dir_ / "state/cache"};
  command.insert(command.end(), args.begin(), args.end());
  return RunCommand(command, input);
}

Output LocalCluster::Helm(const Command& args) const {
  Command command{"env", "KUBECACHEDIR=" + (dir_ / "state/cache").string(), FindTool("helm"), "--kubeconfig",
                  kubeconfig()};
  command.insert(command.end(), args.begin(), args.end());
  return RunCommand(command);
}

Result<std::string> LocalCluster::Token(const std::string& ns, const std::string& service_account) const {
  const ApiResponse reply =
      api_.Call({.method = "POST",
                 .path = fmt::format("/api/v1/namespaces/{}/serviceaccounts/{}/token", ns, service_account),
                 .body = R"({"spec": {"expirationSeconds": 31536000}})"});
  if (!reply.ok()) return Fail("no token for {}/{}: {}", ns, service_account, reply.Message());
  return JsonDocument(reply.body)["status"]["token"].Str();
}

Daemon LocalCluster::Operator(int replica) const {
  return {dir_, replica == 0 ? "allot" : fmt::format("allot-{}", replica)};
}

Result<> LocalCluster::RestartOperator(int replica) const {
  Operator(replica).Stop(10s);
  return Operator(replica).StartAgain().and_then([&] { return AwaitOperator(replica); });
}

Result<> LocalCluster::AwaitOperator(int replica) const {
  const LoopbackServer health{.port = ports_.health(replica)};
  return Await(Operator(replica), "become ready", [&] {
    // One that may not read its rules has started as far as it can.
    const ApiResponse reply = health.Call({.path = "/readyz", .timeout = 2s});
    return reply.ok() || reply.body.starts_with("listing");
  });
}

Result<> LocalCluster::RestartApiServer() const {
  const Daemon api_server(dir_, "kube-apiserver");
  api_server.Stop();
  return api_server.StartAgain().and_then([this] { return AwaitApiServer(); });
}

Result<> LocalCluster::CompactEtcd() const {
  const JsonDocument status(
      etcd().Call({.method = "POST", .path = "/v3/maintenance/status", .body = "{}"}).body);
  const ApiResponse reply = etcd().Call(
      {.method = "POST",
       .path = "/v3/kv/compaction",
       .body = fmt::format(R"({{"revision": "{}", "physical": true}})", status["header"]["revision"].Str())});
  if (!reply.ok()) return Fail("cannot compact etcd: {}", reply.body);
  return {};
}

Result<> LocalCluster::Await(const Daemon& daemon, std::string_view goal,
                             const std::function<bool()>& reached) const {
  constexpr Duration kPatience = 120s;  // A busy machine takes many times the usual few seconds.
  const bool settled = Eventually([&] { return !daemon.pid() || reached(); }, kPatience);
  if (!daemon.pid()) return Fail("{} ended before it could {}. {}", daemon.name(), goal, daemon.LogTail());
  if (!settled)
    return Fail("{} did not {} in {} s. {}", daemon.name(), goal, kPatience / 1s, daemon.LogTail());
  return {};
}

Result<> LocalCluster::AwaitApiServer() const {
  return Await({dir_, "kube-apiserver"}, "become ready",
               [this] { return api_.Call({.path = "/readyz"}).ok(); });
}

}  // namespace allot::test
