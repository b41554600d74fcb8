// allot-nodes: the simulated nodes of the local cluster.
#include <spawn.h>
#include <unistd.h>

#include <sys/wait.h>
#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>

#include "operator/base/text.h"
#include "operator/runtime/async/event_loop.h"
#include "operator/runtime/kube/connection.h"
#include "operator/simulate/trace.h"
#include "test/harness/node/simulated_nodes.h"

namespace allot::test {
namespace {

struct NodeFlags {
  std::string kubeconfig;
  std::string reserve_kubeconfig;
  std::string allot;
  std::string backends = "reservation";
  std::string node_list;
  std::string ready_file;
  int nodes = 2;
  int gpus = 4;
  int gpu_memory = 24576;
  bool instant_reservations = false;
};

// Backends take turns, so that each has a pool.
Result<std::vector<NodeSpec>> NodesOf(const NodeFlags& flags) {
  const std::vector<std::string> backends = SplitList(flags.backends);
  std::vector<NodeSpec> nodes;
  if (flags.node_list.empty()) {
    for (int i = 0; i < flags.nodes; ++i)
      nodes.push_back(
          {fmt::format("node-{}", i), flags.gpus, backends[i % backends.size()], flags.gpu_memory});
    return nodes;
  }
  const auto trace = ReadTraceNodes(flags.node_list);
  if (!trace) return Fail(trace);
  for (const TraceNode& node : *trace) {
    nodes.push_back({node.name, static_cast<int>(node.gpus), backends.front(), flags.gpu_memory,
                     node.cpu_milli, node.memory_mib, node.model});
  }
  return nodes;
}

// The real `allot reserve`, with the environment that a kubelet and a device plugin would give it.
std::shared_ptr<void> SpawnReservation(const NodeFlags& flags, const Meta& pod, const std::string& uuid) {
  std::vector<std::string> args{flags.allot, "reserve", "--kubeconfig", flags.reserve_kubeconfig};
  std::vector<std::string> env{"POD_NAME=" + pod.name, "POD_NAMESPACE=" + pod.ns,
                               "NVIDIA_VISIBLE_DEVICES=" + uuid};
  const auto pointers = [](std::vector<std::string>& strings) {
    std::vector<char*> list(strings.size() + 1);
    std::ranges::transform(strings, list.begin(), [](std::string& text) { return text.data(); });
    return list;
  };
  pid_t pid = 0;
  if (posix_spawn(&pid, flags.allot.c_str(), nullptr, nullptr, pointers(args).data(), pointers(env).data()) !=
      0)
    return nullptr;
  return {nullptr, [pid](void*) {
            kill(pid, SIGKILL);
            waitpid(pid, nullptr, 0);
          }};
}

Result<> RunNodes(const NodeFlags& flags) {
  EventLoop loop;
  Result<std::vector<NodeSpec>> specs = NodesOf(flags);
  if (!specs) return Fail(specs);
  for (NodeSpec& node : *specs) node.mode = node.backend == "dra" ? "shared" : "";
  const auto transport = LoadConnection(flags.kubeconfig, "").and_then([&loop](Connection connection) {
    return Connect(loop, std::move(connection));
  });
  if (!transport) return Fail(transport);
  Api api(loop, **transport);
  SimulatedNodes::Hooks hooks;
  if (!flags.instant_reservations) hooks.run_reservation = std::bind_front(SpawnReservation, flags);
  SimulatedNodes nodes(api, *specs, hooks);
  if (Result<> registered = loop.Await(nodes.Register()); !registered) return registered;
  std::ofstream(flags.ready_file) << "ready\n";
  loop.OnTermination([&loop] { loop.Stop(); });
  loop.Run();
  return {};
}

}  // namespace
}  // namespace allot::test

int main(int argc, char** argv) {
  allot::test::NodeFlags flags;
  CLI::App app("Simulated kubelets and device plugins");
  app.add_option("--kubeconfig", flags.kubeconfig)->required();
  app.add_option("--reserve-kubeconfig", flags.reserve_kubeconfig, "The reservation account's")->required();
  app.add_option("--allot", flags.allot, "The program that reservation pods run")->required();
  app.add_option("--ready-file", flags.ready_file, "Written once the nodes are registered")->required();
  app.add_option("--nodes", flags.nodes);
  app.add_option("--gpus", flags.gpus);
  app.add_option("--gpu-memory", flags.gpu_memory);
  app.add_option("--backend", flags.backends);
  app.add_option("--node-list", flags.node_list, "A trace's CSV file, in place of --nodes and --gpus");
  app.add_flag("--instant-reservations", flags.instant_reservations,
               "Report UUIDs without running allot reserve");
  CLI11_PARSE(app, argc, argv);
  const allot::Result<> ran = allot::test::RunNodes(flags);
  if (!ran) fmt::print(stderr, "allot-nodes: {}\n", ran.error());
  return ran ? 0 : 1;
}
