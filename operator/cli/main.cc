#include <CLI/CLI.hpp>
#include <cstdio>

#include "operator/cli/commands.h"

int main(int argc, char** argv) {
  CLI::App app("Allot shares GPUs between Kubernetes pods.", "allot");
  app.set_version_flag("--version", "allot " ALLOT_VERSION);
  app.require_subcommand(1);
  allot::Action action;
  allot::AddOperatorCommands(app, action);
  allot::AddInstallCommands(app, action);
  allot::AddInspectCommands(app, action);
  allot::AddSimulateCommand(app, action);
  // Half-typed words must not meet the parser. kubectl finds a plugin's completer by its name.
  const bool for_kubectl = std::string_view(argv[0]).ends_with("kubectl_complete-allot");
  if (for_kubectl || (argc > 1 && std::string_view(argv[1]) == "__complete")) {
    allot::PrintCompletions(app, {argv + (for_kubectl ? 1 : 2), argv + argc});
    return 0;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const allot::Result<int> exit_code = action();
  if (!exit_code) fmt::print(stderr, "allot: {}\n", exit_code.error());
  return exit_code.value_or(2);
}
