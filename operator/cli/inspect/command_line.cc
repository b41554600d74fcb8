// The inspection commands' names, flags and help.
#include <CLI/CLI.hpp>

#include "operator/cli/commands.h"
#include "operator/cli/inspect/actions.h"
#include "operator/cli/inspect/terminal.h"
#include "operator/runtime/log.h"

namespace allot {
namespace {

using inspect::Options;

// Declares one subcommand. Each call adds a group of flags.
class InspectCommand {
 public:
  InspectCommand(CLI::App& app, Action& action, const char* name, const char* about,
                 Result<int> (*run)(const Options&))
      : command_(*app.add_subcommand(name, about)) {
    command_.callback([&action, run, options = options_] {
      action = [run, options] {
        log::Configure(log::Level::kWarning, log::Format::kText);
        return run(*options).map_error(inspect::Printable);
      };
    });
  }

  InspectCommand& OnCluster() {
    inspect::SourceOptions& source = options_->source;
    command_.add_option("--kubeconfig", source.kubeconfig, "As for kubectl")->type_name("FILE");
    command_.add_option("--context", source.context, "The kubeconfig context to use")->type_name("NAME");
    command_.add_option("--settings", source.settings_file, "Allot's settings, in place of its ConfigMap")
        ->type_name("FILE");
    command_.add_option("--set", source.overrides, "Change one setting")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    return *this;
  }

  InspectCommand& OnClusterOrFiles() {
    command_
        .add_option("-f,--filename", options_->source.files,
                    "Read saved objects, not a cluster; - is standard input")
        ->type_name("FILE")
        ->allow_extra_args(false);
    return OnCluster();
  }

  InspectCommand& WithOutput() {
    command_.add_option("-o,--output", options_->output, "Output format")
        ->check(CLI::IsMember({"wide", "json", "yaml"}));
    return *this;
  }

  InspectCommand& WithNamespace(const char* about) {
    command_.add_option("-n,--namespace", options_->ns, about)->type_name("NAME");
    command_.add_flag("-A,--all-namespaces", options_->all_namespaces, "Look in every namespace");
    return *this;
  }

 private:
  CLI::App& command_;
  const std::shared_ptr<Options> options_ = std::make_shared<Options>();
};

}  // namespace

void AddInspectCommands(CLI::App& app, Action& action) {
  InspectCommand(app, action, "gpus", "Show who is on which GPU", inspect::RunGpus)
      .OnClusterOrFiles()
      .WithOutput()
      .WithNamespace("Only the GPUs that pods of this namespace use");
  InspectCommand(app, action, "check", "Audit the books; exit 1 on a broken promise", inspect::RunCheck)
      .OnClusterOrFiles()
      .WithOutput();
}

}  // namespace allot
