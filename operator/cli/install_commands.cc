// The flags and help of `allot install` and `allot uninstall`.
#include <CLI/CLI.hpp>

#include "operator/base/log.h"
#include "operator/cli/commands.h"
#include "operator/cli/terminal.h"
#include "operator/install/installer.h"
#include "operator/install/values.h"
#include "operator/runtime/kube/connection.h"

namespace allot {
namespace install {
namespace {

struct Flags {
  std::string kubeconfig;
  std::string context;
  ValueFlags values;
  bool reset_values = false;
  bool dry_run = false;
};

Result<> PrintManifests(const Json& values) {
  return RenderChart(WithDefaults(ChooseValues(values)), {}).map([](const Release& release) {
    for (const Manifest& manifest : release.manifests) fmt::print("---\n{}", manifest.yaml);
  });
}

void Say(const std::string& line) {
  fmt::print("{}\n", inspect::Printable(line));
  std::fflush(stdout);
}

Result<> WithInstaller(const Flags& flags, const std::function<Result<>(Installer&)>& work) {
  log::Configure(log::Level::kWarning, log::Format::kText);
  const Result<Connection> connection = LoadConnection(flags.kubeconfig, flags.context);
  if (!connection) return Fail(connection);
  EventLoop loop;
  const Result<std::unique_ptr<Transport>> transport = Connect(loop, *connection);
  if (!transport) return Fail(transport);
  Say("Cluster: " + connection->server);
  ObjectClient client(loop, **transport);
  Installer installer(client, Say);
  return work(installer);
}

Result<> RunInstall(const Flags& flags) {
  const Result<Json> values = ReadValues(flags.values);
  if (!values) return Fail(values);
  if (flags.dry_run) return PrintManifests(*values);
  using enum Installer::EarlierValues;
  return WithInstaller(flags, [&](Installer& installer) {
    return installer.Install(*values, flags.reset_values ? kForget : kKeep);
  });
}

Result<> RunUninstall(const Flags& flags) { return WithInstaller(flags, &Installer::Uninstall); }

void AddValueOptions(CLI::App& command, Flags& flags) {
  const auto repeatable = [&command](const char* name, std::vector<std::string>& values, const char* type,
                                     const char* about) {
    command.add_option(name, values, about)->type_name(type)->allow_extra_args(false);
  };
  command
      .add_option_function<std::string>(
          "--image", [&flags](const std::string& image) { flags.values.image = image; },
          "Allot's image, where the nodes can pull it")
      ->type_name("IMAGE");
  repeatable("--set", flags.values.assignments, "KEY=VALUE",
             "A value of the chart as for Helm, or a setting");
  repeatable("--set-string", flags.values.text_assignments, "KEY=VALUE", "The same, but always text");
  repeatable("-f,--values", flags.values.files, "FILE", "The chart's values in YAML; - is standard input");
  command.add_flag("--reset-values", flags.reset_values, "Drop the values of the last install");
}

}  // namespace
}  // namespace install

void AddInstallCommands(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<install::Flags>();
  const auto add = [&](const char* name, const char* about, Result<> (*run)(const install::Flags&)) {
    CLI::App* command = app.add_subcommand(name, about)->callback([&action, flags, run] {
      action = [flags, run] { return run(*flags).map([] { return 0; }).map_error(inspect::Printable); };
    });
    command->add_option("--kubeconfig", flags->kubeconfig, "As for kubectl")->type_name("FILE");
    command->add_option("--context", flags->context, "The kubeconfig context to use")->type_name("CONTEXT");
    return command;
  };
  CLI::App* command = add("install", "Install Allot in the cluster, or upgrade it", install::RunInstall);
  install::AddValueOptions(*command, *flags);
  command->add_flag("--dry-run", flags->dry_run, "Only print the YAML; needs no cluster");
  command->footer(
      "Example:\n  allot install --image registry.example.com/allot:0.1.0 --set replicas=3 --set "
      "policy=spread");
  add("uninstall", "Remove Allot, but keep Queues and shared GPUs' reservations", install::RunUninstall);
}

}  // namespace allot
