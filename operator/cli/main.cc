#include <CLI/CLI.hpp>
#include <cstdio>

#include "operator/cli/commands.h"
#include "operator/cli/flag_order.h"

int main(int argc, char** argv) {
  CLI::App app("Allot shares GPUs between Kubernetes pods.", "allot");
  app.set_version_flag("--version", "allot " ALLOT_VERSION);
  app.require_subcommand(1);
  allot::Commands commands{app};
  allot::AddOperatorCommands(commands);
  allot::AddInstallCommands(commands);
  allot::AddInspectCommands(commands);
  allot::AddPreviewCommand(commands);
  allot::AddCompletionCommand(commands);
  allot::AddSimulateCommand(commands);
  // Half-typed words must not meet the parser. kubectl finds a plugin's completer by its name.
  const bool for_kubectl = std::string_view(argv[0]).ends_with("kubectl_complete-allot");
  if (for_kubectl || (argc > 1 && std::string_view(argv[1]) == "__complete")) {
    fmt::print("{}", allot::Complete(app, {argv + (for_kubectl ? 1 : 2), argv + argc}));
    return 0;
  }
  try {
    const std::vector<std::string> words = allot::WithSubcommandFirst(app, {argv + 1, argv + argc});
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const allot::Result<int> exit_code = commands.actions.at(app.get_subcommands().front())();
  if (!exit_code) fmt::print(stderr, "allot: {}\n", exit_code.error());
  return exit_code.value_or(2);
}
