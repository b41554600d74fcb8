#pragma once

#include <functional>
#include <vector>

#include "operator/base/result.h"

namespace CLI {
class App;
}

namespace allot {

// The subcommand that was chosen stores its work here while the command line is parsed. The result is the
// process's exit code; an error is printed, and exits with 2.
using Action = std::function<Result<int>()>;

void AddOperatorCommands(CLI::App& app, Action& action);
void AddInstallCommands(CLI::App& app, Action& action);
void AddInspectCommands(CLI::App& app, Action& action);
void AddSimulateCommand(CLI::App& app, Action& action);

// For a shell or kubectl: what the last of the words could become.
void PrintCompletions(const CLI::App& app, std::vector<std::string> words);

}  // namespace allot
