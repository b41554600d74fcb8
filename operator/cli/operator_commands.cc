#include <CLI/CLI.hpp>

#include "operator/agent/reserve.h"
#include "operator/base/log.h"
#include "operator/cli/commands.h"
#include "operator/codec/settings_file.h"
#include "operator/server/operator_server.h"

namespace allot {
namespace {

struct OperatorFlags {
  std::string kubeconfig;
  std::string context;
  std::string settings;
  std::vector<std::string> overrides;
  std::string report;
};

Result<int> RunWith(const OperatorFlags& flags) {
  const Result<Settings> settings = LoadSettings(flags.settings, flags.overrides);
  if (!settings) return Fail(settings);
  const std::map<std::string, log::Level> levels{{"debug", log::Level::kDebug},
                                                 {"info", log::Level::kInfo},
                                                 {"warning", log::Level::kWarning},
                                                 {"error", log::Level::kError}};
  log::Configure(levels.at(settings->log.level),
                 settings->log.format == "text" ? log::Format::kText : log::Format::kJson);
  return LoadConnection(flags.kubeconfig, flags.context)
      .and_then([&](Connection connection) { return RunOperator(*settings, std::move(connection)); })
      .map([] { return 0; });
}

}  // namespace

void AddOperatorCommands(CLI::App& app, Action& action) {
  const auto flags = std::make_shared<OperatorFlags>();
  CLI::App* run = app.add_subcommand("run", "Run the operator: webhooks, extender and reconcilers")
                      ->group("In the cluster");
  run->add_option("--settings", flags->settings, "A YAML settings file")->type_name("FILE");
  run->add_option("--set", flags->overrides, "Override one setting")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  run->callback([&action, flags] { action = [flags] { return RunWith(*flags); }; });

  CLI::App* reserve = app.add_subcommand("reserve", "Hold one GPU and report its UUID, as a reservation pod")
                          ->group("In the cluster");
  reserve->callback([&action, flags] {
    action = [flags] {
      return LoadConnection(flags->kubeconfig, flags->context).and_then(RunReservation).map([] { return 0; });
    };
  });
  for (CLI::App* command : {run, reserve}) {
    command->add_option("--kubeconfig", flags->kubeconfig, "Use this in place of the pod's service account")
        ->type_name("FILE");
    command->add_option("--context", flags->context, "The kubeconfig's context");
  }

  CLI::App* canary =
      app.add_subcommand("canary", "Print the GPUs that this container sees, for doctor --canary")
          ->group("In the cluster");
  canary->add_option("--report", flags->report, "Write that to this file too")->type_name("FILE");
  canary->callback([&action, flags] {
    action = [flags] {
      RunCanary(flags->report);
      return 0;
    };
  });

  app.add_subcommand("idle", "Do nothing, as an autoscaling placeholder")
      ->group("In the cluster")
      ->callback([&action] {
        action = [] {
          RunIdle();
          return 0;
        };
      });
}

}  // namespace allot
