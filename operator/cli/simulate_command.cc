// The flags and help of `allot simulate`.
#include <CLI/CLI.hpp>

#include "operator/base/log.h"
#include "operator/cli/commands.h"
#include "operator/cli/terminal.h"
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
  CLI::Option* const files = command
                                 .add_option("-f,--filename", options.files,
                                             "Replay saved nodes and pods instead; - is standard input")
                                 ->type_name("FILE")
                                 ->allow_extra_args(false);
  command.add_option("--set", options.overrides, "Change one setting that the saved objects are read with")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false)
      ->needs(files);
  command
      .add_option("--load", options.load, "Copy or remove pods until GPU demand is this many times capacity")
      ->type_name("RATIO");
  command
      .add_option("--policy", options.policies,
                  "fragmentation (the default), binpack, spread or bestfit; a list compares them")
      ->type_name("NAME,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--seed", options.seed, "Decides the order of the pods")->capture_default_str();
  command.add_option("--seeds", options.seeds, "Average this many runs, from --seed up")
      ->capture_default_str();
  command.add_option("--svg", options.svg, "Draw allocation against demand")->type_name("FILE");
  command.add_option("-o,--output", options.output, "Output format")
      ->check(CLI::IsMember({"text", "json", "yaml"}));
}

}  // namespace

void AddSimulateCommand(CLI::App& app, Action& action) {
  CLI::App& command =
      *app.add_subcommand("simulate", "Replay a trace or a saved cluster through the placement code");
  const auto options = std::make_shared<SimulateOptions>();
  AddSimulateFlags(command, *options);
  command.callback([&action, options] {
    action = [options]() -> Result<int> {
      log::Configure(log::Level::kWarning, log::Format::kText);
      const Result<std::string> report = RunSimulation(*options).map_error(inspect::Printable);
      if (!report) return Fail(report);
      fmt::print("{}", *report);
      return 0;
    };
  });
}

}  // namespace allot
