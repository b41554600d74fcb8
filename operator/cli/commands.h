#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "operator/base/log.h"
#include "operator/base/result.h"
#include "operator/cli/terminal.h"

namespace allot {

// A subcommand's work. The result is the process's exit code; an error is printed, and exits with 2.
using Action = std::function<Result<int>()>;

struct Commands {
  CLI::App& app;
  std::map<const CLI::App*, Action> actions;

  CLI::App& Add(const char* name, const char* about, Action action) {
    CLI::App* command = app.add_subcommand(name, about);
    actions[command] = std::move(action);
    return *command;
  }

  // One that people run at a terminal: it logs only warnings, and its error is made printable.
  CLI::App& AddTool(const char* name, const char* about, Action action) {
    return Add(name, about, [action = std::move(action)] {
      log::Configure(log::Level::kWarning, log::Format::kText);
      return action().map_error(inspect::Printable);
    });
  }
};

// kubectl takes -o=json as it does -o json.
inline std::string WithoutEqualsSign(const std::string& value) {
  return value.starts_with('=') ? value.substr(1) : value;
}

// A flag that takes one value each time it is given.
inline CLI::Option* AddRepeatable(CLI::App& command, const char* name, std::vector<std::string>& values,
                                  const char* type, const char* about) {
  return command.add_option(name, values, about)->type_name(type)->allow_extra_args(false);
}

inline void AddClusterFlags(CLI::App& command, std::string& kubeconfig, std::string& context) {
  command.add_option("--kubeconfig", kubeconfig, "As for kubectl")->type_name("FILE");
  command.add_option("--context", context, "The kubeconfig context to use")->type_name("CONTEXT");
}

void AddOperatorCommands(Commands& commands);
void AddInstallCommands(Commands& commands);
void AddInspectCommands(Commands& commands);
void AddCompletionCommand(Commands& commands);
void AddPreviewCommand(Commands& commands);
void AddSimulateCommand(Commands& commands);

// What the last of the words, or the value in --flag=value, could become, as kubectl expects it from a
// plugin: one candidate a line, and then ":0" if the shell should offer files, or else ":4".
[[nodiscard]] std::string Complete(const CLI::App& app, std::vector<std::string> words);

}  // namespace allot
