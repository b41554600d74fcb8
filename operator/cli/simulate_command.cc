// The flags and help of `allot simulate`.
#include <CLI/CLI.hpp>

#include "operator/cli/commands.h"
#include "operator/simulate/simulation.h"

namespace allot {
namespace {

void AddSimulateFlags(CLI::App& command, SimulateOptions& options) {
  command.add_option("--nodes", options.nodes_csv, "A trace's nodes: sn, cpu_milli, memory_mib, gpu, model")
      ->type_name("CSV");
  command
      .add_option("--pods", options.pods_csv,
                  "Its pods: name, cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec")
      ->type_name("CSV");
  AddRepeatable(command, "-f,--filename", options.files, "FILE",
                "Replay saved nodes and pods instead; - is standard input");
  AddRepeatable(command, "--set", options.overrides, "KEY=VALUE",
                "Change one setting, such as defrag.enabled=true");
  command.add_flag("--timed", options.timed,
                   "Pods come and go by the trace's creation_time and deletion_time");
  command
      .add_option("--gpus", options.gpus, "With --timed: keep only random nodes, with this many GPUs in all")
      ->type_name("N");
  command
      .add_option("--queues", options.queues, "With --timed: the Queues that the trace's queue column names")
      ->type_name("FILE");
  command
      .add_option("--load", options.load, "Copy or remove pods until GPU demand is this many times capacity")
      ->type_name("RATIO");
  AddRepeatable(command, "--policy", options.policies, "NAME,...",
                "fragmentation (the default), binpack, spread or bestfit; a list compares them")
      ->delimiter(',');
  command.add_option("--seed", options.seed, "Decides the order of the pods, or with --timed the nodes")
      ->capture_default_str();
  command.add_option("--seeds", options.seeds, "Average this many runs, from --seed up")
      ->capture_default_str();
  command.add_option("--svg", options.svg, "Draw allocation against demand, or time")->type_name("FILE");
  command.add_option("-o,--output", options.output, "Output format")
      ->check(CLI::IsMember({"text", "json", "yaml"}));
}

}  // namespace

void AddSimulateCommand(Commands& commands) {
  const auto options = std::make_shared<SimulateOptions>();
  const auto run = [options] {
    return RunSimulation(*options).map([](const std::string& report) {
      fmt::print("{}", report);
      return 0;
    });
  };
  const char* about = "Replay a trace or a saved cluster through the placement code";
  AddSimulateFlags(commands.AddTool("simulate", about, run), *options);
}

}  // namespace allot
