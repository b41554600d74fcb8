// The inspection commands' names, flags and help.
#include <CLI/CLI.hpp>

#include "operator/base/log.h"
#include "operator/base/text.h"
#include "operator/cli/actions.h"
#include "operator/cli/commands.h"
#include "operator/cli/completion.h"
#include "operator/cli/terminal.h"

namespace allot {
namespace {

using inspect::Options;

// kubectl takes -o=json as it does -o json.
std::string WithoutEqualsSign(const std::string& value) {
  return value.starts_with('=') ? value.substr(1) : value;
}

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
    command_.add_option("--context", source.context, "The kubeconfig context to use")->type_name("CONTEXT");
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
        ->allow_extra_args(false)
        ->transform(WithoutEqualsSign);
    return OnCluster();
  }

  InspectCommand& WithOutput() {
    command_.add_option("-o,--output", options_->output, "Output format")
        ->check(CLI::IsMember({"wide", "json", "yaml"}))
        ->transform(WithoutEqualsSign);
    return *this;
  }

  InspectCommand& WithNamespace(const char* about) {
    command_.add_option("-n,--namespace", options_->ns, about)
        ->type_name("NAMESPACE")
        ->transform(WithoutEqualsSign);
    return *this;
  }

  InspectCommand& WithAllNamespaces(
      const char* about = "Accepted for habit's sake: the whole cluster is always read") {
    command_.add_flag("-A,--all-namespaces", options_->all_namespaces, about);
    return *this;
  }

  InspectCommand& WithPod() {
    command_.add_option("pod", options_->pod, "NAME, pod/NAME or NAMESPACE/NAME")
        ->type_name("POD")
        ->required();
    return *this;
  }

  InspectCommand& WithCanary() {
    CLI::Option* canary = command_.add_flag("--canary", options_->canary,
                                            "Also run a real sharing pod, and report the GPU that it sees");
    command_.add_option("--canary-seconds", options_->canary_seconds, "How long to wait for that pod")
        ->check(CLI::Range(1, 3600))
        ->capture_default_str()
        ->needs(canary);
    return *this;
  }

  InspectCommand& WithPort() {
    command_.add_option("--port", options_->port, "On 127.0.0.1; 0 for any free one")
        ->check(CLI::Range(0, 65535))
        ->capture_default_str();
    return *this;
  }

 private:
  CLI::App& command_;
  const std::shared_ptr<Options> options_ = std::make_shared<Options>();
};

// CLI11 shows the members of a set in the name of the type: "TEXT:{a,b}".
inspect::ValueSyntax ValueSyntaxOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t open = type.find('{');
  if (open == std::string::npos) return {type};
  return {type, SplitList(type.substr(open + 1, type.find('}') - open - 1))};
}

inspect::CommandSyntax SyntaxOf(const CLI::App& command) {
  inspect::CommandSyntax syntax{command.get_name()};
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional()) {
      syntax.argument = ValueSyntaxOf(*option);
      continue;
    }
    inspect::FlagSyntax flag{.takes_value = option->get_items_expected_max() > 0,
                             .value = ValueSyntaxOf(*option)};
    for (const std::string& name : option->get_snames()) flag.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) flag.names.push_back("--" + name);
    syntax.flags.push_back(std::move(flag));
  }
  return syntax;
}

void AddCompletionCommand(CLI::App& app, Action& action) {
  CLI::App* command = app.add_subcommand("completion", "Print a completion script for bash, zsh or fish");
  command->footer(
      "bash: source <(allot completion bash)\nzsh:  source <(allot completion zsh), after compinit\nfish: "
      "allot completion fish | source");
  const auto shell = std::make_shared<std::string>();
  command->add_option("shell", *shell)->required()->check(CLI::IsMember({"bash", "zsh", "fish"}));
  command->callback([&action, shell] {
    action = [shell] {
      fmt::print("{}", inspect::CompletionScript(*shell));
      return 0;
    };
  });
}

}  // namespace

void AddInspectCommands(CLI::App& app, Action& action) {
  InspectCommand(app, action, "gpus", "Show who is on which GPU", inspect::RunGpus)
      .OnClusterOrFiles()
      .WithOutput()
      .WithNamespace("Only the GPUs that pods of this namespace use")
      .WithAllNamespaces("Every GPU, which is the default");
  InspectCommand(app, action, "why", "Say why a pod waits, and what would help", inspect::RunWhy)
      .WithPod()
      .OnClusterOrFiles()
      .WithOutput()
      .WithNamespace("The pod's namespace")
      .WithAllNamespaces("Look for the pod in every namespace");
  InspectCommand(app, action, "queues", "Show each queue's quota and use", inspect::RunQueues)
      .OnClusterOrFiles()
      .WithOutput()
      .WithAllNamespaces();
  InspectCommand(app, action, "check", "Audit the books; exit 1 on a broken promise", inspect::RunCheck)
      .OnClusterOrFiles()
      .WithOutput()
      .WithAllNamespaces();
  InspectCommand(app, action, "doctor", "Test the installation; exit 1 on a failure", inspect::RunDoctor)
      .OnCluster()
      .WithOutput()
      .WithNamespace("Where to try a pod, if not in default")
      .WithCanary();
  InspectCommand(app, action, "import", "Print KAI's and Volcano's queues as Allot's", inspect::RunImport)
      .OnClusterOrFiles();
  InspectCommand(app, action, "dashboard", "Serve a live map of GPUs, queues and pods on loopback",
                 inspect::RunDashboard)
      .OnClusterOrFiles()
      .WithPort();
  AddCompletionCommand(app, action);
}

void PrintCompletions(const CLI::App& app, std::vector<std::string> words) {
  log::Configure(log::Level::kOff, log::Format::kText);
  std::vector<inspect::CommandSyntax> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    if (!command->get_group().empty()) commands.push_back(SyntaxOf(*command));
  }
  fmt::print("{}", inspect::Complete(commands, std::move(words)));
}

}  // namespace allot
