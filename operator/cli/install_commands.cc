// The flags and help of `allot install` and `allot uninstall`.
#include <CLI/CLI.hpp>

#include "operator/cli/commands.h"
#include "operator/cli/terminal.h"
#include "operator/install/installer.h"
#include "operator/install/values.h"
#include "operator/runtime/kube/connection.h"

namespace allot {
namespace {

struct Flags {
  std::string kubeconfig;
  std::string context;
  install::ValueFlags values;
  bool reset_values = false;
  bool dry_run = false;
};

Result<int> PrintManifests(const Json& values) {
  const auto release = install::RenderChart(install::WithDefaults(install::ChooseValues(values)), {});
  if (!release) return Fail(release);
  for (const install::Manifest& manifest : release->manifests) fmt::print("---\n{}", manifest.yaml);
  return 0;
}

void Say(const std::string& line) {
  fmt::print("{}\n", inspect::Printable(line));
  std::fflush(stdout);
}

Result<int> OnCluster(const Flags& flags, const std::function<Result<>(install::ObjectClient&)>& work) {
  const Result<Connection> connection = LoadConnection(flags.kubeconfig, flags.context);
  if (!connection) return Fail(connection);
  EventLoop loop;
  const Result<std::unique_ptr<Transport>> transport = Connect(loop, *connection);
  if (!transport) return Fail(transport);
  Say("Cluster: " + connection->server);
  install::ObjectClient client(loop, **transport);
  return work(client).map([] { return 0; });
}

Result<int> RunInstall(const Flags& flags) {
  const Result<Json> values = install::ReadValues(flags.values);
  if (!values) return Fail(values);
  if (flags.dry_run) return PrintManifests(*values);
  using enum install::EarlierValues;
  return OnCluster(flags, [&](install::ObjectClient& client) {
    return install::Install(client, *values, flags.reset_values ? kForget : kKeep, Say);
  });
}

Result<int> RunUninstall(const Flags& flags) {
  return OnCluster(flags, [](install::ObjectClient& client) { return install::Uninstall(client, Say); });
}

void AddInstallFlags(CLI::App& command, Flags& flags) {
  install::ValueFlags& values = flags.values;
  AddClusterFlags(command, flags.kubeconfig, flags.context);
  command
      .add_option_function<std::string>(
          "--image", [&values](const std::string& image) { values.image = image; },
          "Allot's image, where the nodes can pull it")
      ->type_name("IMAGE");
  AddRepeatable(command, "--set", values.assignments, "KEY=VALUE",
                "A value of the chart as for Helm, or a setting");
  AddRepeatable(command, "--set-string", values.text_assignments, "KEY=VALUE", "The same, but always text");
  AddRepeatable(command, "-f,--values", values.files, "FILE",
                "The chart's values in YAML; - is standard input");
  command.add_flag("--reset-values", flags.reset_values, "Drop the values of the last install");
  command.add_flag("--dry-run", flags.dry_run, "Only print the YAML; needs no cluster");
  command.footer(
      "Example:\n  allot install --image registry.example.com/allot:0.1.0 --set replicas=3 --set "
      "policy=spread");
}

}  // namespace

void AddInstallCommands(Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& install = commands.AddTool("install", "Install Allot in the cluster, or upgrade it",
                                       [flags] { return RunInstall(*flags); });
  AddInstallFlags(install, *flags);
  CLI::App& uninstall =
      commands.AddTool("uninstall", "Remove Allot, but keep Queues and shared GPUs' reservations",
                       [flags] { return RunUninstall(*flags); });
  AddClusterFlags(uninstall, flags->kubeconfig, flags->context);
}

}  // namespace allot
