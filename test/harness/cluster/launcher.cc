#include "test/harness/cluster/launcher.h"

#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "operator/base/json.h"
#include "operator/base/json_value.h"
#include "operator/base/text.h"
#include "test/harness/cluster/files.h"

namespace allot::test {
namespace {

// No node lifecycle: the simulated nodes send no heartbeats.
constexpr std::string_view kControllers =
    "garbage-collector-controller,pod-garbage-collector-controller,namespace-controller,disruption-"
    "controller,"
    "resourceclaim-controller,deployment-controller,replicaset-controller,statefulset-controller,job-"
    "controller,"
    "serviceaccount-controller,root-ca-certificate-publisher-controller,clusterrole-aggregation-controller,"
    "persistentvolume-binder-controller,persistentvolume-protection-controller,"
    "persistentvolumeclaim-protection-controller";
constexpr std::string_view kRealNodeControllers =
    ",node-lifecycle-controller,endpointslice-controller,daemonset-controller";

constexpr std::string_view kAuditPolicy = R"(apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules: [{level: Metadata}]
)";

constexpr std::string_view kRuntimeClass =
    R"({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "nvidia"}, "handler": "nvidia"})";

// Nothing here would restart a scheduler that gave up its lease while the API server was away.
constexpr const char* kDraGates =
    "--feature-gates=DRAConsumableCapacity=true,DRAPartitionableDevices=true,DRADeviceTaints=true,"
    "DRAExtendedResource=true";

Command SchedulerCommand(const Command& args, const ClusterOptions& options) {
  Command command{FindTool("kube-scheduler"), "--secure-port=0", "--leader-elect-lease-duration=1h",
                  "--leader-elect-renew-deadline=50m"};
  if (options.dra_gates) command.emplace_back(kDraGates);
  command.insert(command.end(), args.begin(), args.end());
  return command;
}

std::string NewSigningKey() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_RSA_gen(2048), EVP_PKEY_free);
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new(BIO_s_mem()), BIO_free);
  PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  char* data = nullptr;
  const std::size_t size = BIO_get_mem_data(pem.get(), &data);
  return {data, size};
}

}  // namespace

std::string NewSecret() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

ClusterLauncher::ClusterLauncher(const LocalCluster& cluster, const ClusterOptions& options)
    : cluster_(cluster), options_(options), settings_(options.settings) {
  const auto sharing = std::ranges::find_if(options.backends, [](const auto& name) { return name != "dra"; });
  const std::string backend = sharing != options.backends.end() ? *sharing : "dra";
  if (backend != "reservation") settings_.insert(settings_.begin(), "backend=" + backend);
}

Result<> ClusterLauncher::Launch() {
  using Self = ClusterLauncher;
  for (const auto step :
       {&Self::PrepareManifests, &Self::StartCaretaker, &Self::StartEtcd, &Self::StartApiServer,
        &Self::Install, &Self::StartOperators, &Self::StartControllers, &Self::StartNodes,
        &Self::StartDefaultScheduler, &Self::StartAllotScheduler, &Self::AwaitGoals}) {
    if (auto done = (this->*step)(); !done) return done;
  }
  return {};
}

Result<> ClusterLauncher::PrepareManifests() {
  if (!options_.install) return {};
  const Ports& ports = cluster_.ports();
  return LoadManifests(settings_, {ports.service_webhook(), ports.service_extender()}, State("root"))
      .map([this](Manifests loaded) { manifests_ = std::move(loaded); });
}

Result<> ClusterLauncher::StartCaretaker() {
  Command command{BuildDirectory() / "allot-cluster", "caretaker", "--dir", cluster_.dir()};
  if (!options_.detached) command.insert(command.end(), {"--owner", std::to_string(getpid())});
  if (RunsAllotScheduler()) {
    const Workload& scheduler = *manifests_.scheduler;
    command.insert(
        command.end(),
        {"--secret", fmt::format("/api/v1/namespaces/{}/secrets/{}", scheduler.ns, scheduler.secret),
         "--mount", scheduler.secret_folder});
  }
  return Start(Process("caretaker"), command, "start", [] { return true; });
}

Result<> ClusterLauncher::StartEtcd() {
  const std::string etcd = FindTool("etcd");
  const std::string clients = cluster_.etcd().Url();
  const std::string peers = LoopbackServer{.port = cluster_.ports().etcd_peer()}.Url();
  Command command{etcd,
                  "--data-dir=" + State("etcd"),
                  "--listen-client-urls=" + clients,
                  "--advertise-client-urls=" + clients,
                  "--listen-peer-urls=" + peers,
                  "--initial-advertise-peer-urls=" + peers,
                  "--initial-cluster=default=" + peers,
                  "--heartbeat-interval=20",
                  "--election-timeout=200"};
  if (RunCommand({etcd, "--unsafe-no-fsync", "--version"}).ok()) command.emplace_back("--unsafe-no-fsync");
  return Start(Process("etcd"), command, "become ready",
               [this] { return cluster_.etcd().Call({.path = "/health"}).ok(); });
}

Result<> ClusterLauncher::StartApiServer() {
  const LoopbackServer& api = cluster_.api();
  WriteKubeconfig(cluster_.kubeconfig(), api.token);
  WriteFile(State("signing.key"), NewSigningKey());
  WriteFile(State("tokens.csv"),
            fmt::format("{},admin,1,system:masters\n{},system:kube-controller-manager,2,system:masters\n"
                        "{},system:kube-scheduler,3\n{},simulated-nodes,4,system:masters\n",
                        api.token, controllers_token_, scheduler_token_, nodes_token_));
  Command command{FindTool("kube-apiserver"),
                  "--etcd-servers=" + cluster_.etcd().Url(),
                  "--bind-address=127.0.0.1",
                  "--advertise-address=127.0.0.1",
                  fmt::format("--secure-port={}", api.port),
                  "--cert-dir=" + State("certs"),
                  "--endpoint-reconciler-type=none",
                  "--service-cluster-ip-range=10.96.0.0/16",
                  "--service-account-issuer=" + api.Url(),
                  "--service-account-key-file=" + State("signing.key"),
                  "--service-account-signing-key-file=" + State("signing.key"),
                  "--token-auth-file=" + State("tokens.csv"),
                  "--allow-privileged"};
  if (options_.dra_gates)
    command.insert(command.end(), {kDraGates, "--runtime-config=resource.k8s.io/v1alpha3=true"});
  if (options_.real_nodes) {
    command.insert(command.end(),
                   {"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction"});
  } else {
    command.insert(command.end(), {"--authorization-mode=RBAC",
                                   "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"});
  }
  if (options_.audit) {
    WriteFile(State("audit.yaml"), kAuditPolicy);
    command.insert(command.end(), {"--audit-policy-file=" + State("audit.yaml"), "--audit-log-maxsize=100000",
                                   "--audit-log-path=" + cluster_.audit_log().string()});
  }
  command.insert(command.end(), options_.api_server_flags.begin(), options_.api_server_flags.end());
  return AwaitGoals().and_then([&] { return Process("kube-apiserver").Start(command); }).and_then([this] {
    return cluster_.AwaitApiServer();
  });
}

Result<> ClusterLauncher::Install() {
  if (!options_.install) return {};
  // The server checks the fields; kubectl need not fetch the schema.
  const Output applied = cluster_.Kubectl({"apply", "--server-side", "--validate=false", "--filename=-"},
                                          manifests_.list + std::string(kRuntimeClass));
  if (!applied.ok()) return Fail("cannot apply the manifests: {}", applied.err);

  const Daemon api_server = Process("kube-apiserver");
  goals_.push_back(
      {api_server, "serve the CRDs", [this] {
         return cluster_.api().Call({.path = "/apis/scheduling.run.ai/v1alpha2/bindrequests"}).ok() &&
                cluster_.api().Call({.path = "/apis/allot.gpu/v1alpha1/queues"}).ok();
       }});
  // The garbage collector looks for new kinds only every 30 s, so it must start after them.
  const auto served = AwaitGoals();
  goals_.push_back({api_server, "enforce the guards", [this] {
                      return DryRun(
                                 "/api/v1/namespaces/default/bindings",
                                 R"({"metadata": {"name": "probe", "annotations": {"allot.gpu/devices": ""}},
                                        "target": {"name": "probe"}})")
                                 .status == 403;
                    }});
  return served;
}

Result<> ClusterLauncher::StartOperators() {
  const Ports& ports = cluster_.ports();
  if (ports.replicas == 0) return {};
  const Workload& allot = manifests_.allot;
  for (const auto& [path, content] : allot.files) WriteFile(path, content);
  const auto token = cluster_.Token(allot.ns, allot.service_account);
  if (!token) return Fail(token);

  for (int i = 0; i < ports.replicas; ++i) {
    const std::string server = options_.operator_server ? options_.operator_server(cluster_.api(), i) : "";
    Command command{"env", fmt::format("POD_NAME=allot-{}", i), "POD_IP=127.0.0.1"};
    command.insert(command.end(), allot.env.begin(), allot.env.end());
    command.push_back(BuildDirectory() / "allot");
    command.insert(command.end(), allot.args.begin(), allot.args.end());
    command.insert(
        command.end(),
        {"--kubeconfig", WriteKubeconfig(State(fmt::format("allot-{}.kubeconfig", i)), *token, server)});
    std::vector<std::string> settings{fmt::format("listen.webhook=127.0.0.1:{}", ports.webhook(i)),
                                      fmt::format("listen.extender=127.0.0.1:{}", ports.extender(i)),
                                      fmt::format("listen.health=127.0.0.1:{}", ports.health(i)),
                                      "listen.advertise=127.0.0.1",
                                      "listen.drainDelay=300ms",
                                      "tls.extraHosts=127.0.0.1"};
    settings.insert(settings.end(), settings_.begin(), settings_.end());
    for (const std::string& setting : settings) command.insert(command.end(), {"--set", setting});
    const auto ready = [health = LoopbackServer{.port = ports.health(i)}] {
      return health.Call({.path = "/readyz"}).ok();
    };
    if (auto started = Start(cluster_.Operator(i), command, "become ready", ready); !started) return started;
  }
  goals_.push_back(
      {cluster_.Operator(), "elect a leader", [this] { return IsLeaseHeld(manifests_.allot.ns, "allot"); }});
  // Any answer but an internal error shows that the API server reaches the webhook and trusts it.
  goals_.push_back({cluster_.Operator(), "answer the API server's webhook calls", [this] {
                      const ApiResponse reply = DryRun("/api/v1/namespaces/default/pods", R"({
                          "metadata": {"name": "probe", "annotations": {"gpu-fraction": "0.5"}},
                          "spec": {"containers": [{"name": "probe", "image": "probe"}]}})");
                      return reply.ok() || reply.refused();
                    }});
  return {};
}

Result<> ClusterLauncher::StartControllers() {
  return Start(
      Process("kube-controller-manager"),
      {FindTool("kube-controller-manager"),
       "--kubeconfig=" + WriteKubeconfig(State("controllers.kubeconfig"), controllers_token_),
       "--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000",
       "--feature-gates=WatchListClient=false",  // Debian's etcd is too old to serve it.
       "--root-ca-file=" + cluster_.api().ca_file,
       fmt::format("--controllers={}{}", kControllers, options_.real_nodes ? kRealNodeControllers : "")},
      "set up the default namespace", [this] {
        return cluster_.api().Call({.path = "/api/v1/namespaces/default/serviceaccounts/default"}).ok();
      });
}

Result<> ClusterLauncher::StartNodes() {
  if (!options_.install || (options_.nodes == 0 && options_.node_list.empty())) return {};
  const auto token = cluster_.Token(manifests_.reservation_ns, manifests_.reservation_account);
  if (!token) return Fail(token);
  const std::string ready_file = State("nodes.ready");
  Command command{BuildDirectory() / "allot-nodes"};
  const auto add = [&](const char* flag, const std::string& value) {
    command.insert(command.end(), {flag, value});
  };
  add("--kubeconfig", WriteKubeconfig(State("nodes.kubeconfig"), nodes_token_));
  add("--reserve-kubeconfig", WriteKubeconfig(State("reservation.kubeconfig"), *token));
  add("--allot", BuildDirectory() / "allot");
  add("--nodes", std::to_string(options_.nodes));
  add("--gpus", std::to_string(options_.gpus));
  add("--gpu-memory", std::to_string(options_.gpu_memory_mib));
  add("--backend", Join(options_.backends, ","));
  add("--ready-file", ready_file);
  if (!options_.node_list.empty()) add("--node-list", std::filesystem::absolute(options_.node_list));
  if (options_.instant_reservations) command.emplace_back("--instant-reservations");
  return Start(Process("nodes"), command, "register",
               [ready_file] { return std::filesystem::exists(ready_file); });
}

Result<> ClusterLauncher::StartDefaultScheduler() {
  if (!options_.default_scheduler) return {};
  const std::string kubeconfig = WriteKubeconfig(State("default-scheduler.kubeconfig"), scheduler_token_);
  return Start(Process("default-scheduler"),
               SchedulerCommand(
                   {"--kubeconfig=" + kubeconfig, "--kube-api-qps=1000", "--kube-api-burst=2000"}, options_),
               "take its lease", [this] { return IsLeaseHeld("kube-system", "kube-scheduler"); });
}

Result<> ClusterLauncher::StartAllotScheduler() {
  if (!RunsAllotScheduler()) return {};
  const Workload& scheduler = *manifests_.scheduler;
  const auto token = cluster_.Token(scheduler.ns, scheduler.service_account);
  if (!token) return Fail(token);
  const std::string kubeconfig = WriteKubeconfig(State("allot-scheduler.kubeconfig"), *token);
  for (const auto& [path, content] : scheduler.files) {
    const auto config = WithKubeconfig(content, kubeconfig);
    if (!config) return Fail(config);
    WriteFile(path, *config);
  }
  const auto mounted = [&] { return std::filesystem::exists(scheduler.secret_folder); };
  return cluster_.Await(cluster_.Operator(), "issue the scheduler's certificate", mounted).and_then([&] {
    return Start(Process("allot-scheduler"), SchedulerCommand(scheduler.args, options_), "take its lease",
                 [this, ns = scheduler.ns] { return IsLeaseHeld(ns, "allot-scheduler"); });
  });
}

Result<> ClusterLauncher::AwaitGoals() {
  for (const Goal& goal : std::exchange(goals_, {})) {
    if (auto reached = cluster_.Await(goal.daemon, goal.what, goal.reached); !reached) return reached;
  }
  return {};
}

Result<> ClusterLauncher::Start(const Daemon& daemon, const Command& command, std::string goal,
                                std::function<bool()> reached) {
  goals_.push_back({daemon, std::move(goal), std::move(reached)});
  return daemon.Start(command);
}

std::string ClusterLauncher::WriteKubeconfig(const std::string& path, const std::string& token,
                                             const std::string& server) const {
  WriteFile(path,
            fmt::format(R"(apiVersion: v1
kind: Config
current-context: local
contexts:
  - name: local
    context:
      cluster: local
      user: local
clusters:
  - name: local
    cluster:
      server: {}
      certificate-authority: {}
users:
  - name: local
    user:
      token: "{}"
)",
                        server.empty() ? cluster_.api().Url() : server, Dump(cluster_.api().ca_file), token));
  return path;
}

bool ClusterLauncher::RunsAllotScheduler() const {
  return options_.allot_scheduler && manifests_.scheduler && cluster_.ports().replicas > 0;
}

bool ClusterLauncher::IsLeaseHeld(const std::string& ns, const std::string& name) const {
  const ApiResponse lease = cluster_.api().Call(
      {.path = fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}", ns, name)});
  return !JsonDocument(lease.body)["spec"]["holderIdentity"].View().empty();
}

ApiResponse ClusterLauncher::DryRun(const std::string& path, std::string body) const {
  return cluster_.api().Call({.method = "POST", .path = path + "?dryRun=All", .body = std::move(body)});
}

}  // namespace allot::test
