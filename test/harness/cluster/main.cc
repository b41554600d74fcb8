// allot-cluster: the program behind hack/cluster.

#include <CLI/CLI.hpp>

#include "test/harness/cluster/caretaker.h"
#include "test/harness/cluster/local_cluster.h"

namespace allot::test {
namespace {

Result<> BringUp(const ClusterOptions& options) {
  return LocalCluster::Up(options).map([](const auto& cluster) {
    fmt::print("The cluster is ready. To use it:\n  export KUBECONFIG={}\n", cluster->kubeconfig());
  });
}

// Starts the replicas that have ended; if none has, restarts each in turn.
Result<> Restart(const LocalCluster& cluster) {
  if (!cluster.api().Call({.path = "/livez"}).ok())
    return Fail("the cluster in {} is down", cluster.dir().string());
  std::vector<int> all, ended;
  for (int i = 0; i < cluster.ports().replicas; ++i) {
    all.push_back(i);
    if (!cluster.Operator(i).pid()) ended.push_back(i);
  }
  for (const int replica : ended.empty() ? all : ended) {
    if (auto restarted = cluster.RestartOperator(replica); !restarted) return restarted;
  }
  return {};
}

void AddUpOptions(CLI::App& up, ClusterOptions& options) {
  const CLI::Range positive(1, 1 << 30);
  up.option_defaults()->always_capture_default();
  up.add_option("--nodes", options.nodes, "Simulated nodes")->check(CLI::Range(0, 10000));
  up.add_option("--gpus", options.gpus, "GPUs on each node")->check(CLI::Range(0, 1024));
  up.add_option("--gpu-memory", options.gpu_memory_mib, "MiB on each GPU")->check(positive);
  up.add_option("--backend", options.backends, "One pool of nodes for each, comma-separated")
      ->delimiter(',')
      ->check(CLI::IsMember({"reservation", "hami", "volcano", "dra"}));
  up.add_option("--node-list", options.node_list, "A CSV file of node shapes")->check(CLI::ExistingFile);
  up.add_flag("--instant-reservations", options.instant_reservations,
              "Report GPUs without running `allot reserve`");
  up.add_option("--replicas", options.replicas, "Replicas of the operator")
      ->check(CLI::Range(0, Ports::kMaxReplicas));
  up.add_option("--set", options.settings, "One of the operator's settings")
      ->type_name("KEY=VALUE")
      ->default_str("");
  up.add_flag("--default-scheduler", options.default_scheduler, "Also run an unmodified kube-scheduler");
  up.add_flag("--audit", options.audit, "Log every API request to DIR/audit.log");
  up.callback([&up, &options] {
    if (up.count("--nodes") == 0)
      options.nodes = std::max(options.nodes, static_cast<int>(options.backends.size()));
  });
}

int Main(int argc, char** argv) {
  ClusterOptions options{.detached = true};
  CaretakerOptions care;
  std::string dir, mount;

  CLI::App app("Runs a real Kubernetes control plane, Allot and simulated GPU nodes on loopback.",
               "hack/cluster");
  app.require_subcommand(1);
  const auto command = [&](const char* name, const char* help) {
    CLI::App* added = app.add_subcommand(name, help);
    added->add_option("--dir", dir, "The folder for the kubeconfig, pid files and logs")
        ->required()
        ->type_name("DIR");
    return added;
  };
  CLI::App* up = command("up", "Start a cluster, and return when it is ready");
  AddUpOptions(*up, options);
  CLI::App* restart = command("restart", "Start the operator again");
  CLI::App* down = command("down", "Stop everything");
  CLI::App* caretaker = command("caretaker", "Started by `up`")->group("");
  caretaker->add_option("--owner", care.owner);
  caretaker->add_option("--secret", care.secret);
  caretaker->add_option("--mount", mount);
  CLI11_PARSE(app, argc, argv);
  options.dir = dir;
  care.mount = mount;

  const auto run = [&]() -> Result<> {
    if (dir.empty()) return Fail("--dir is empty");
    if (*up) return BringUp(options);
    const auto cluster = LocalCluster::Attach(dir);
    if (*down) {
      if (cluster) (*cluster)->Down();
      return {};
    }
    if (!cluster) return Fail(cluster);
    return *restart ? Restart(**cluster) : RunCaretaker(**cluster, care);
  };
  const Result<> result = run();
  if (!result) fmt::print(stderr, "error: {}\n", result.error());
  return result ? 0 : 1;
}

}  // namespace
}  // namespace allot::test

int main(int argc, char** argv) {
  try {
    return allot::test::Main(argc, argv);
  } catch (const std::filesystem::filesystem_error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
